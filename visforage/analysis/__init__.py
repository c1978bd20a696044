"""From recordings to tables, and from tables to figures."""

from visforage.analysis.behaviour import (
    path_efficiency,
    pickup_frequency,
    standing_still,
    wasted_nourishment,
)
from visforage.analysis.beliefs import (
    agent_trials,
    around_switches,
    errors_by_block_age,
    pickups_around_switches,
    posterior_readout,
    rule_decoding,
    untrained,
)
from visforage.analysis.checks import TooLittleData
from visforage.analysis.coding import reconstructions, sparsity
from visforage.analysis.encounters import encounter_table
from visforage.analysis.lifespans import lifespan_summary, reference_lifespans, survival_curve
from visforage.analysis.plots.behaviour import (
    plot_lifespans,
    plot_path_efficiency,
    plot_paths,
    plot_pickups,
    plot_standing_still,
    plot_survival,
    plot_waste,
)
from visforage.analysis.plots.beliefs import (
    plot_belief_trace,
    plot_episode,
    plot_posterior,
    plot_recovery,
    plot_rule_decoding,
    plot_switches,
)
from visforage.analysis.plots.coding import plot_reconstructions, plot_sparsity
from visforage.analysis.plots.population import plot_cka, plot_decoding, plot_trajectories
from visforage.analysis.plots.value import plot_regression, plot_value_trace
from visforage.analysis.plots.vision import (
    plot_attribution,
    plot_field_shapes,
    plot_fields,
    plot_linearity,
    plot_psychometrics,
    plot_separability,
    plot_tuning,
)
from visforage.analysis.population.decoding import decode, decode_layers
from visforage.analysis.population.geometry import cka, pca_trajectories
from visforage.analysis.population.lesions import lesion_lifespans, silence, silence_memory
from visforage.analysis.regression import PREDICTORS, Regression, regress, value_regression
from visforage.analysis.variables import fasting_return, step_variables
from visforage.analysis.vision.attribution import integrated_gradients
from visforage.analysis.vision.fields import Fields, receptive_fields, triggered_averages
from visforage.analysis.vision.layers import class_separability, linearity, separability
from visforage.analysis.vision.psychometrics import psychometric_curves
from visforage.analysis.vision.shapes import (
    field_shapes,
    fit_centre_surround,
    fit_gabor,
    orientation_index,
)
from visforage.analysis.vision.tuning import tuning_curves
from visforage.runs.replay import replay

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
