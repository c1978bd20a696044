"""What the report shows, in order. Each section is a sentence, a figure and its tables."""

from functools import partial

import numpy as np
import pandas as pd

from visforage import analysis
from visforage.analysis.checks import TooLittleData
from visforage.analysis.population.decoding import VARIABLES
from visforage.analysis.regression import PREDICTORS, TARGETS, predictors_of
from visforage.analysis.report.document import Result, Sections
from visforage.analysis.report.subject import CHANNELS_SHOWN, UNITS_SHOWN, Subject
from visforage.runs.replay import replay

SECTIONS = Sections[Subject]()
section = SECTIONS.add


@section(
    "Behaviour",
    "Survival",
    "The curve is the share of lives still going at each age, with a 95% band; time-outs are "
    "censored. Vertical lines are the reference foragers' mean lifespans. An agent recognises food "
    "only if it outlives the indiscriminate one and eats a larger share of nourishment.",
)
def _survival(subject: Subject) -> Result:
    curve = analysis.survival_curve(subject.recording)
    own = analysis.lifespan_summary({"agent": subject.recording})
    tables = {"lifespans": pd.concat([own, subject.references]), "survival": curve}
    return Result(analysis.plot_survival(curve, subject.references), tables)


@section(
    "Behaviour",
    "Pickups",
    "Left, each class's share of pickups beside its share of what stood in the arena. Right, "
    "their ratio: above 1 the class is sought, and below 1 it is avoided.",
)
def _pickups(subject: Subject) -> Result:
    table = analysis.pickup_frequency(subject.recording)
    return Result(analysis.plot_pickups(table), {"pickups": table})


@section(
    "Behaviour",
    "Wasted nourishment",
    "The part of each meal that rose above the ceiling of satiety. An agent that waits until it "
    "is hungry wastes little.",
)
def _waste(subject: Subject) -> Result:
    table = analysis.wasted_nourishment(subject.recording)
    return Result(analysis.plot_waste(table), {"wasted_nourishment": table})


@section(
    "Behaviour",
    "Standing still",
    "A rise to the right means that the agent rests when it is full. Bars are standard errors "
    "over lives. A random forager makes no move in a third of its steps.",
)
def _still(subject: Subject) -> Result:
    table = analysis.standing_still(subject.recording)
    return Result(analysis.plot_standing_still(table), {"standing_still": table})


@section(
    "Behaviour",
    "Paths",
    "The first lives from above, coloured by satiety, with every item that appeared in them.",
)
def _paths(subject: Subject) -> Result:
    return Result(analysis.plot_paths(subject.recording), {"lives": subject.recording.lives})


@section(
    "Behaviour",
    "Path efficiency",
    "A leg runs from birth or one nourishment to the next. At 1 it is a straight line.",
)
def _efficiency(subject: Subject) -> Result:
    table = analysis.path_efficiency(subject.recording)
    return Result(analysis.plot_path_efficiency(table), {"path_efficiency": table})


@section(
    "Value",
    "Value over one life",
    "Value is the agent's estimate of the realised return. The fasting return is what it would "
    "get by never eating again, so the gap above that is what it expects of future meals.",
)
def _trace(subject: Subject) -> Result:
    return Result(analysis.plot_value_trace(analysis.step_variables(subject.recording)))


@section(
    "Value",
    "Value regression",
    "Above, variance explained in held-out lives; a unique share is what is lost without that "
    "variable. Below, coefficients with 95% intervals over lives. Reward is satiety, so satiety "
    "predicts value by construction: compare the realised return, and the value above fasting.",
)
def _regression(subject: Subject) -> Result:
    predictors = predictors_of(subject.recording)
    usable = analysis.step_variables(subject.recording)[predictors].dropna()
    constant = [name for name in predictors if len(usable) > 1 and usable[name].nunique() == 1]
    varying = [name for name in predictors if name not in constant]
    notes = [f"{name} is constant in these lives, and was left out." for name in constant]
    regress = partial(
        analysis.value_regression, subject.recording, varying or PREDICTORS, seed=subject.seed
    )
    try:
        fit = regress()
    except TooLittleData as cause:  # time-outs censor the realised return, but not the value
        fit = regress([target for target in TARGETS if target != "realised_return"])
        notes.append(str(cause))
    tables = {"regression": fit.summary, "regression_coefficients": fit.coefficients}
    return Result(analysis.plot_regression(fit), tables, notes)


@section(
    "Vision",
    "Gradient receptive fields",
    "Each tile is the change of image that most excites a unit, with mid-grey for none. Retinal "
    f"layers show the central unit of up to {CHANNELS_SHOWN} channels, averaged over recorded "
    f"scenes and noise. Later layers show their first {UNITS_SHOWN} units, in scenes alone. A "
    "silent unit was off in all of these.",
)
def _fields(subject: Subject) -> Result:
    return Result(analysis.plot_fields(subject.fields))


@section(
    "Vision",
    "Activation-triggered averages",
    "How the recorded frames differ from their mean when the same units are active. Unlike a "
    "gradient, this also shows whatever tends to occur together with a unit's stimulus.",
)
def _averages(subject: Subject) -> Result:
    frames, activity = subject.sample.senses["image"], subject.sample.activity
    averages = [
        analysis.triggered_averages(subject.agent, name, frames, activity[name], units=units)
        for name, units in subject.units_shown.items()
    ]
    return Result(analysis.plot_fields(averages))


@section(
    "Vision",
    "Shapes of retinal fields",
    "A dot is a channel and a bar the median. An oriented field has a high index and a better "
    "Gabor than centre-surround fit. Variability is 0 for a linear unit, and near 1 if the "
    "gradient depends wholly on the image.",
)
def _shapes(subject: Subject) -> Result:
    table = analysis.field_shapes(subject.fields[: len(subject.agent.brain.spec.retina)])
    if table["orientation_index"].isna().all():
        raise TooLittleData("Every retinal unit is silent.")
    return Result(analysis.plot_field_shapes(table), {"field_shapes": table})


@section(
    "Vision",
    "Tuning",
    "Each line of a panel is one unit's response to gratings or colours that fill the view, "
    "sorted by its peak. A diagonal band means that the layer covers the whole range; grey lines "
    "do not respond. Hue is red at 0, green at 120 and blue at 240.",
)
def _tuning(subject: Subject) -> Result:
    table = analysis.tuning_curves(subject.agent)
    return Result(analysis.plot_tuning(table), {"tuning": table})


@section(
    "Vision",
    "Linearity",
    "How well a linear filter on the pixels predicts each unit in held-out lives: the median "
    "unit and the quartiles. A fall marks where the layer becomes nonlinear, or draws on more "
    "than the frame.",
)
def _linearity(subject: Subject) -> Result:
    table = _scored(analysis.linearity(subject.sample), "r2")
    return Result(analysis.plot_linearity(table), {"linearity": table}, _notes(table))


@section(
    "Vision",
    "Class separability",
    "How well a linear classifier tells two looks apart when one item stands nearby: the mean "
    "over pairs of looks, and their range. A rise from the image shows what the brain untangles.",
)
def _separability(subject: Subject) -> Result:
    table = analysis.class_separability(subject.agent, **subject.worlds)
    return Result(analysis.plot_separability(table), {"separability": table})


@section(
    "Vision",
    "Pixels behind the value",
    "Integrated gradients from the mean frame, at steps with nourishment and then poison "
    "nearby. Red pixels raise the value and blue ones lower it; they sum to value less baseline.",
)
def _attribution(subject: Subject) -> Result:
    steps, rows = subject.sample.steps, []
    for name in ("nourishment_distance", "poison_distance"):
        central = steps[name].where(steps[name.replace("distance", "bearing")].abs() < 30)
        for distance in (120, 300):
            rows += list((central - distance).abs().fillna(np.inf).nsmallest(1).index)
    chosen = replay(subject.agent, subject.recording, (), list(dict.fromkeys(rows)))
    attribution = analysis.integrated_gradients(chosen, subject.sample.senses["image"].mean(0))
    return Result(analysis.plot_attribution(attribution), {"attribution": attribution.table})


@section(
    "Vision",
    "Psychometric curves",
    "A half-full agent meets one item, 20° to one side, in an empty arena. Above 0.5 it turns "
    "towards the item and below 0.5 away. At contrast 0 the item is invisible.",
)
def _psychometrics(subject: Subject) -> Result:
    table = analysis.psychometric_curves(subject.agent, **subject.worlds)
    return Result(analysis.plot_psychometrics(table), {"psychometrics": table})


@section(
    "Population",
    "Decoding",
    "How well each variable can be read linearly from each layer in held-out lives. A star marks "
    "a score above all 19 permuted controls. Distances and bearings are of the nearest in view.",
)
def _decoding(subject: Subject) -> Result:
    props = [
        f"{role}_{what}" for role in subject.niche.scenario.props for what in ("in_view", "bearing")
    ]
    variables = [*VARIABLES, *(name for name in props if name in subject.recording.steps)]
    table = _scored(
        analysis.decode_layers(subject.sample, variables, permutations=19, seed=subject.seed),
        "score",
    )
    return Result(analysis.plot_decoding(table), {"decoding": table}, _notes(table))


@section(
    "Population",
    "Trajectories",
    "The core's activity in its first two principal components, early in the first lives. A "
    "smooth gradient of colour means that the variable is among its main axes.",
)
def _trajectories(subject: Subject) -> Result:
    rows = subject.recording.steps.query("life < 4 and step < 250").index
    paths = analysis.pca_trajectories(replay(subject.agent, subject.recording, ["core"], rows))
    table = paths.table.filter(regex=r"^(life|tic|satiety|nourishment_bearing|pc\d)$")
    return Result(analysis.plot_trajectories(paths), {"trajectories": table})


@section(
    "Population",
    "Likeness of layers",
    "Centred kernel alignment is 1 if two layers hold the same geometry of frames, and 0 if they "
    "are unrelated. A drop between neighbours marks where the representation changes.",
)
def _cka(subject: Subject) -> Result:
    table = analysis.cka(subject.sample)
    notes = [f"The activity of {name} is constant." for name in table if table[name].isna().all()]
    return Result(analysis.plot_cka(table), {"cka": table.reset_index()}, notes)


@section(
    "Population",
    "Lesions",
    "The first of the same worlds, lived with memory cleared at each step or with channels of the "
    "narrowest retinal layer silenced. With all of them silenced the agent is blind.",
)
def _lesions(subject: Subject) -> Result:
    agent, recording, lesioned = subject.agent, subject.recording, {}
    if agent.brain.spec.remembers:
        lesioned["no memory"] = analysis.silence_memory(agent)
    channels, layer = min((s[0], name) for name, s in agent.brain.spec.retina_shapes().items())
    if half := channels // 2:
        lesioned[f"{layer}: first {half} of {channels} channels"] = analysis.silence(
            agent, layer, range(half)
        )
    lesioned[f"{layer}: all channels"] = analysis.silence(agent, layer)
    lives = max(min(recording.about.lives, 4), recording.about.lives // 4)
    measured = analysis.lesion_lifespans(lesioned, lives=lives, **subject.worlds)
    table = pd.concat([analysis.lifespan_summary({"intact": recording}), measured])
    return Result(analysis.plot_lifespans(table, subject.references), {"lesions": table})


def _notes(table: pd.DataFrame) -> list[str]:
    noted = table[table["note"] != ""].groupby("note", sort=False)["layer"]
    return [f"{', '.join(layers.unique())}: {note}" for note, layers in noted]


def _scored(table: pd.DataFrame, column: str) -> pd.DataFrame:
    if table[column].isna().all():
        raise TooLittleData(" ".join(table["note"].unique()))
    return table
