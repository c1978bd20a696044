"""How long a forager lives in fresh worlds, and what it eats."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from visforage.runs.policies import Policy, choose_forager
from visforage.runs.rollout import rollout
from visforage.world.niche import Niche, ScenarioLike
from visforage.world.tally import Tally

if TYPE_CHECKING:
    from visforage.runs.agent import Agent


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
    wasted_share: float
    """Of all nourishment eaten, the part that rose above the ceiling."""
    pickups: dict[str, int]
    """By class."""
    lifespans: list[int]
    """In order of life."""


def evaluate(
    run: "str | Path | Agent | None" = None,
    *,
    policy: str | None = None,
    scenario: ScenarioLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    lives: int = 300,
    seed: int = 0,
    exemplars: str | None = None,
    on_life: Callable[[], None] | None = None,
) -> Evaluation:
    """Run a trained agent, or the reference forager `policy`, for `lives` whole lives.

    Actions are sampled. Items show the held-out exemplars if the scenario has any.
    """
    forager, niche = choose_forager(run, policy, scenario, overrides)
    return evaluate_policy(forager, niche, lives, seed, exemplars, on_life)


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
        wasted_share=tally.wasted_share,
        pickups={kind.name: tally.pickups[kind] for kind in niche.classes},
        lifespans=tics,
    )
