"""From recordings to tables, and from tables to figures."""

lazy from visforage.analysis.behaviour import (
    path_efficiency,
    pickup_frequency,
    standing_still,
    wasted_nourishment,
)
lazy from visforage.analysis.beliefs import (
    agent_trials,
    around_switches,
    errors_by_block_age,
    pickups_around_switches,
    posterior_readout,
    rule_decoding,
    untrained,
)
lazy from visforage.analysis.checks import TooLittleData
lazy from visforage.analysis.coding import reconstructions, sparsity
lazy from visforage.analysis.encounters import encounter_table
lazy from visforage.analysis.lifespans import lifespan_summary, reference_lifespans, survival_curve
lazy from visforage.analysis.plots.behaviour import (
    plot_lifespans,
    plot_path_efficiency,
    plot_paths,
    plot_pickups,
    plot_standing_still,
    plot_survival,
    plot_waste,
)
lazy from visforage.analysis.plots.beliefs import (
    plot_belief_trace,
    plot_episode,
    plot_posterior,
    plot_recovery,
    plot_rule_decoding,
    plot_switches,
)
lazy from visforage.analysis.plots.coding import plot_reconstructions, plot_sparsity
lazy from visforage.analysis.plots.population import plot_cka, plot_decoding, plot_trajectories
lazy from visforage.analysis.plots.value import plot_regression, plot_value_trace
lazy from visforage.analysis.plots.vision import (
    plot_attribution,
    plot_field_shapes,
    plot_fields,
    plot_linearity,
    plot_psychometrics,
    plot_separability,
    plot_tuning,
)
lazy from visforage.analysis.population.decoding import decode, decode_layers
lazy from visforage.analysis.population.geometry import cka, pca_trajectories
lazy from visforage.analysis.population.lesions import lesion_lifespans, silence, silence_memory
lazy from visforage.analysis.regression import PREDICTORS, Regression, regress, value_regression
lazy from visforage.analysis.variables import fasting_return, step_variables
lazy from visforage.analysis.vision.attribution import integrated_gradients
lazy from visforage.analysis.vision.fields import Fields, receptive_fields, triggered_averages
lazy from visforage.analysis.vision.layers import class_separability, linearity, separability
lazy from visforage.analysis.vision.psychometrics import psychometric_curves
lazy from visforage.analysis.vision.shapes import (
    field_shapes,
    fit_centre_surround,
    fit_gabor,
    orientation_index,
)
lazy from visforage.analysis.vision.tuning import tuning_curves
lazy from visforage.runs.replay import replay

__all__ = [
    "PREDICTORS",
    "Fields",
    "Regression",
    "TooLittleData",
    "agent_trials",
    "around_switches",
    "cka",
    "class_separability",
    "decode",
    "decode_layers",
    "encounter_table",
    "errors_by_block_age",
    "fasting_return",
    "field_shapes",
    "fit_centre_surround",
    "fit_gabor",
    "integrated_gradients",
    "lesion_lifespans",
    "lifespan_summary",
    "linearity",
    "orientation_index",
    "path_efficiency",
    "pca_trajectories",
    "pickup_frequency",
    "pickups_around_switches",
    "plot_attribution",
    "plot_belief_trace",
    "plot_cka",
    "plot_decoding",
    "plot_episode",
    "plot_field_shapes",
    "plot_fields",
    "plot_lifespans",
    "plot_linearity",
    "plot_path_efficiency",
    "plot_paths",
    "plot_pickups",
    "plot_posterior",
    "plot_psychometrics",
    "plot_reconstructions",
    "plot_recovery",
    "plot_regression",
    "plot_rule_decoding",
    "plot_separability",
    "plot_sparsity",
    "plot_standing_still",
    "plot_survival",
    "plot_switches",
    "plot_trajectories",
    "plot_tuning",
    "plot_value_trace",
    "plot_waste",
    "posterior_readout",
    "psychometric_curves",
    "receptive_fields",
    "reconstructions",
    "reference_lifespans",
    "regress",
    "replay",
    "rule_decoding",
    "separability",
    "silence",
    "silence_memory",
    "sparsity",
    "standing_still",
    "step_variables",
    "survival_curve",
    "triggered_averages",
    "tuning_curves",
    "untrained",
    "value_regression",
    "wasted_nourishment",
]
