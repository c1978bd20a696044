"""What a study measures in each run, as flat names and numbers."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

import visforage
from visforage import analysis
from visforage.runs.agent import Agent
from visforage.runs.policies import choose_forager
from visforage.runs.recording import Recording
from visforage.runs.replay import Replay
from visforage.studies.spec import Analysis, Test

Measures = dict[str, float]
_SAMPLED_STEPS = 1000
_MOST_FIELDS = 32
_MOST_REFERENCE_LIVES = 100


def evaluation(agent: Agent, test: Test) -> Measures:
    """Every number that `evaluate` gives, and `reference/NAME` for each reference forager."""
    result = asdict(
        visforage.evaluate(
            agent,
            scenario=test.scenario,
            overrides=test.set,
            lives=test.lives,
            exemplars=test.exemplars,
            references=bool(agent.config.task),
        )
    )
    references = {name: each["reward_mean"] for name, each in result["references"].items()}
    if agent.config.scenario:
        table = analysis.reference_lifespans(
            choose_forager(agent, None, test.scenario, test.set)[1],
            min(test.lives, _MOST_REFERENCE_LIVES),
        )
        references = dict(zip(table["forager"], table["lifespan_mean"], strict=True))
    return {
        **{name: value for name, value in result.items() if isinstance(value, int | float)},
        **{f"cost/{cause}": cost for cause, cost in result.get("costs", {}).items()},
        **{f"reference/{name}": value for name, value in references.items()},
    }


@dataclass
class Specimen:
    """An agent, with the data that its analyses share."""

    agent: Agent
    lives: int
    scratch: Path

    @cached_property
    def recording(self) -> Recording:
        return visforage.record(self.agent, self.scratch / "lives", lives=self.lives)

    @cached_property
    def sample(self) -> Replay:
        filmed = visforage.record(
            self.agent, self.scratch / "frames", lives=8, steps=_SAMPLED_STEPS, frames=True
        )
        rows = filmed.steps.sample(min(len(filmed.steps), _SAMPLED_STEPS), random_state=0).index
        return analysis.replay(self.agent, filmed, rows=rows)

    @cached_property
    def trials(self) -> pd.DataFrame:
        return analysis.agent_trials(self.agent, episodes=self.lives)


def _flat(table: pd.DataFrame, key: str, *columns: str) -> Measures:
    return {
        f"{name}/{level}": value
        for name in columns
        for level, value in zip(table[key], table[name], strict=True)
    }


def _value_regression(specimen: Specimen) -> Measures:
    summary, coefficients = analysis.value_regression(specimen.recording)
    of_value = coefficients.query("target == 'value'")
    return _flat(summary, "target", "r2", "noise_ceiling") | _flat(
        of_value, "variable", "unique_r2", "alone_r2"
    )


def _standing_still(specimen: Specimen) -> Measures:
    table = analysis.standing_still(specimen.recording, bins=2).assign(half=["hungry", "full"])
    return _flat(table, "half", "still")


def _field_shapes(specimen: Specimen) -> Measures:
    layers = specimen.agent.brain.spec.retina
    table = analysis.field_shapes(
        analysis.receptive_fields(specimen.agent, name, units=_MOST_FIELDS) for name in layers
    )
    names = ["orientation_index", "dog_r2", "dog_balance", "gabor_r2"]
    return _flat(table.groupby("layer", as_index=False)[names].median(), "layer", *names)


def _sparsity(specimen: Specimen) -> Measures:
    return _flat(
        analysis.sparsity(specimen.sample), "layer", "mean_activity", "population_sparseness"
    )


def _reconstruction(specimen: Specimen) -> Measures:
    row = analysis.reconstructions(specimen.sample).table.iloc[0]
    return {"reconstruction_error": row["error"], "reconstruction_explained": row["explained"]}


def _posterior_readout(specimen: Specimen) -> Measures:
    agents = {"trained": specimen.agent, "untrained": analysis.untrained(specimen.agent)}
    return _flat(analysis.posterior_readout(agents, specimen.trials), "agent", "r2")


def _report(specimen: Specimen) -> Measures:
    visforage.analyze(specimen.agent)
    return {}


ANALYSES: dict[Analysis, Callable[[Specimen], Measures]] = {
    "value_regression": _value_regression,
    "standing_still": _standing_still,
    "field_shapes": _field_shapes,
    "sparsity": _sparsity,
    "reconstruction": _reconstruction,
    "rule_decoding": lambda s: _flat(analysis.rule_decoding(s.recording), "pickups", "accuracy"),
    "recovery": lambda s: _flat(
        analysis.pickups_around_switches(s.recording), "pickup", "nourishment_share"
    ),
    "posterior_readout": _posterior_readout,
    "block_age": lambda s: _flat(analysis.errors_by_block_age(s.trials), "age", "chose_poorer"),
    "report": _report,
}
