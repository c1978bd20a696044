"""The report's sections on beliefs and efficient coding. Most apply only to some agents."""

from visforage import analysis
from visforage.analysis.report.document import Result, Sections
from visforage.analysis.report.subject import Subject

SECTIONS = Sections[Subject]()
section = SECTIONS.add


def _believes(subject: Subject) -> bool:
    return subject.agent.brain.belief is not None


@section(
    "Efficient coding",
    "Activity and sparseness",
    "Left, what a cost on activity counts. Right, 1 would mean that a frame drives one unit alone "
    "(population), or that a unit responds to one frame alone (lifetime).",
)
def _sparsity(subject: Subject) -> Result:
    table = analysis.sparsity(subject.sample)
    return Result(analysis.plot_sparsity(table), {"sparsity": table})


@section(
    "Efficient coding",
    "Reconstructions",
    "Fresh frames, and what the agent's decoder draws from its layer. What is missing below has "
    "been discarded, or is beyond this decoder. Errors are in pixel levels of 255.",
    lambda subject: "reconstruction" in subject.agent.auxiliary,
)
def _reconstructions(subject: Subject) -> Result:
    result = analysis.reconstructions(subject.sample)
    return Result(analysis.plot_reconstructions(result), {"reconstruction": result.table})


@section(
    "Belief",
    "Belief over one life",
    "Above, the latent means and their standard deviation. Below, what the decoder expects of the "
    "coming step, and what was eaten. A belief that tracks the rule jumps at a surprising bite.",
    _believes,
)
def _trace(subject: Subject) -> Result:
    return Result(analysis.plot_belief_trace(subject.recording))


@section(
    "Belief",
    "Decoding the rule",
    "How well the hidden rule can be read linearly from the belief in held-out lives. Before the "
    "first pickup nothing shows the rule, so a score well above the control would be a leak.",
    lambda subject: _believes(subject) and "rule" in subject.recording.steps,
)
def _rule(subject: Subject) -> Result:
    table = analysis.rule_decoding(subject.recording, seed=subject.seed)
    return Result(analysis.plot_rule_decoding(table), {"rule_decoding": table})


@section(
    "Belief",
    "Recovery after a switch",
    "The first pickup after the rule changes is usually poison, since nothing announces it. A "
    "forager that infers the rule recovers by the second or third. Bars are standard errors.",
    lambda subject: bool((rule := subject.niche.scenario.rule) and rule.block_tics),
)
def _recovery(subject: Subject) -> Result:
    table = analysis.pickups_around_switches(subject.recording)
    return Result(analysis.plot_recovery(table), {"recovery": table})
