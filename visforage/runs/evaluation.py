"""How long a forager lives in fresh worlds, and what it eats."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from visforage.errors import InputError
from visforage.runs.folder import RunFolder
from visforage.runs.planning import is_task, load_foraging
from visforage.runs.policies import Policy, ScriptedPolicy, choose_forager
from visforage.runs.rollout import rollout
from visforage.world.foragers import reference_foragers
from visforage.world.niche import Niche, ScenarioLike
from visforage.world.tally import Tally
lazy from visforage.runs.agent import Agent, load
lazy from visforage.runs.trial_runs import TrialEvaluation, evaluate_trials


@dataclass(frozen=True)
class Evaluation:
    """A summary of several lives. Lifespans are in tics; what cannot be measured is NaN."""

    lives: int
    exemplars: str
    lifespan_mean: float
    lifespan_sem: float
    timed_out: int
    """Lives that reached the time limit, which count as that long."""
    nourishment_share: float
    """Of all pickups, pooled over lives."""
    early_share: float
    """Under a hidden rule: of pickups 2-4, averaged over lives and then over the rules."""
    injuries_per_1000_tics: float
    costs: dict[str, float]
    """Satiety a tic lost to movement, injury and activity."""
    wasted_share: float
    """Of all nourishment eaten, the part that rose above the ceiling."""
    pickups: dict[str, int]
    """By class."""
    lifespans: list[int]
    """In order of life."""
    references: dict[str, Evaluation] = field(default_factory=dict)
    """The reference foragers in the same worlds, if they were asked for."""


def evaluate(
    run: str | Path | Agent | None = None,
    *,
    policy: str | None = None,
    scenario: ScenarioLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    lives: int = 300,
    seed: int = 0,
    exemplars: str | None = None,
    references: bool = False,
    trust_code: bool = False,
    on_life: Callable[[], None] | None = None,
) -> Evaluation | TrialEvaluation:
    """Run a trained agent, or the reference forager `policy`, for `lives` whole lives.

    Actions are sampled. Items show the held-out exemplars if the scenario has any. For a run that
    trained on a trial task, a life is an episode, and `scenario` can name another task.
    """
    folder = RunFolder.open(run, trust_code) if isinstance(run, str | Path) else run and run.run
    if folder and not policy and (task := folder.read_config().task):
        if scenario and not is_task(scenario):
            raise InputError(
                f"--scenario: {folder.path} has no retina. Name a task, such as blocks."
            )
        agent = run if isinstance(run, Agent) else load(folder.path)
        other: Any = scenario or task
        return evaluate_trials(agent, load_foraging(other, overrides), lives, seed, references)
    forager, niche = choose_forager(run, policy, scenario, overrides, trust_code)
    others = {
        name: evaluate_policy(ScriptedPolicy(each), niche, lives, seed, exemplars, on_life)
        for name, each in (reference_foragers(niche.scenario) if references else {}).items()
    }
    return replace(
        evaluate_policy(forager, niche, lives, seed, exemplars, on_life), references=others
    )


def evaluate_policy(
    policy: Policy,
    niche: Niche,
    lives: int = 300,
    seed: int = 0,
    exemplars: str | None = None,
    on_life: Callable[[], None] | None = None,
    **options: Any,
) -> Evaluation:
    """`evaluate`, for any policy. `options` go to `rollout`."""
    tally, lifespans = Tally(), {}
    for batch in rollout(policy, niche, lives, seed, exemplars=exemplars, **options):
        for step in batch.steps:
            if step.ecology.over:
                tally.add(step.ecology)
                lifespans[step.life] = step.ecology.tics
                if on_life:
                    on_life()
    lives = len(lifespans)
    tics = [lifespans[life] for life in range(lives)]
    return Evaluation(
        lives=lives,
        exemplars=niche.choose_exemplars(exemplars),
        lifespan_mean=tally.lifespan_mean,
        lifespan_sem=float(np.std(tics, ddof=1) / lives**0.5) if lives > 1 else np.nan,
        timed_out=tally.timed_out,
        nourishment_share=tally.nourishment_share,
        early_share=tally.early_share,
        injuries_per_1000_tics=tally.injuries_per_1000_tics,
        costs={cause: total / tally.tics for cause, total in tally.costs.items()},
        wasted_share=tally.wasted_share,
        pickups={kind.name: tally.pickups[kind] for kind in [*niche.classes, *tally.pickups]},
        lifespans=tics,
    )
