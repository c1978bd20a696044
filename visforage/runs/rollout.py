"""The one loop that runs a policy in fresh worlds. Evaluation, recording and watching use it."""

from collections.abc import Generator
from contextlib import ExitStack
from itertools import repeat
from typing import NamedTuple

import numpy as np

from visforage.engine.affinity import Together
from visforage.engine.process import Pose
from visforage.errors import InputError
from visforage.runs.policies import Decisions, Policy
from visforage.world.ecology import Life, Pickup
from visforage.world.niche import Niche
from visforage.world.world import Observations, Sighting, World, observe, open_worlds

MAX_LIVES = 1_000_000
_FRESH_WORLDS = 1  # a stream of random numbers that training never draws from
_LIVES_PER_WORLD = 4


class Step(NamedTuple):
    """One step of one life: what the agent met, what it chose, and what followed."""

    life: int
    tic: int
    pose: Pose
    satiety: float
    items_in_view: list[Sighting]
    variables: dict[str, float]
    """The niche's own, and with `items_in_view` the props in view."""
    action: int
    reward: float
    pickups: list[Pickup]
    ecology: Life
    """The life as it stands after the step. It changes as the rollout goes on."""


class Steps(NamedTuple):
    """One step of each life in progress. Row `i` of every array belongs to `steps[i]`."""

    steps: list[Step]
    observations: Observations
    decisions: Decisions


def rollout(
    policy: Policy,
    niche: Niche,
    lives: int,
    seed: int = 0,
    *,
    exemplars: str | None = None,
    worlds: int = 16,
    items_in_view: bool = False,
    enough_steps: int | None = None,
) -> Generator[Steps]:
    """Run lives 0 to `lives - 1`, each to its end, in up to `worlds` engines at a time.

    A life's arena and its sampled actions depend only on `seed` and its number. Items show the
    held-out exemplars if there are any. Close the generator to stop early. After `enough_steps`
    in all, no new life begins, and those in progress still run to their ends.
    """
    if not 1 <= lives <= MAX_LIVES:
        raise InputError(f"lives is {lives}. Use 1 to {MAX_LIVES:,}.")
    if seed < 0:
        raise InputError(f"seed is {seed}. Use 0 or more.")
    count = min(worlds, -(-lives // _LIVES_PER_WORLD))
    active = open_worlds(count, niche, policy.image_size, niche.choose_exemplars(exemplars))
    waiting, taken = iter(range(lives)), 0
    living: dict[World, tuple[int, np.random.Generator]] = {}

    def begin_next_life(world: World) -> bool:
        if (number := next(waiting, None)) is None:
            return False
        arena, choices = np.random.default_rng([_FRESH_WORLDS, seed, number]).spawn(2)
        world.reset(arena)
        living[world] = number, choices
        return True

    def advance(world: World, cumulative: np.ndarray, cost: float) -> Step:
        number, choices = living[world]
        life = world.life
        seen, props = (world.items_in_view(), world.props_in_view()) if items_in_view else ([], {})
        before = life.tics, world.pose, life.satiety, seen, life.variables | props
        action = int(cumulative.searchsorted(choices.random() * cumulative[-1], "right"))
        return Step(number, *before, action, world.step(action, cost), life.eaten, life)

    with ExitStack() as stack:
        for world in active:
            stack.callback(world.close)
            begin_next_life(world)
        together = Together(world.engine for world in active)
        state = np.zeros((len(active), policy.state_size), np.float32)
        while active:
            observations = observe(active)
            if size := policy.noise_size:
                noises = [living[world][1].standard_normal(size, np.float32) for world in active]
                observations["noise"] = np.stack(noises)
            decisions = policy.decide(active, observations, state)
            cumulative = decisions.probabilities.cumsum(1, np.float64)
            costs = repeat(0.0) if decisions.cost is None else decisions.cost.tolist()
            with together:
                steps = list(map(advance, active, cumulative, costs, strict=False))
            yield Steps(steps, observations, decisions)
            if enough_steps and (taken := taken + len(steps)) >= enough_steps:
                waiting = iter(())
            goes_on = np.array([not world.life.over for world in active])
            with together:
                kept = [i for i, world in enumerate(active) if goes_on[i] or begin_next_life(world)]
            state = (decisions.state * goes_on[:, None])[kept]
            active = [active[index] for index in kept]
