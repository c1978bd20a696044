"""Policies for the rollout loop: trained agents, reference foragers, or any function of a world."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from visforage.errors import InputError, suggest
from visforage.runs.folder import RunFolder
from visforage.world.foragers import FORAGERS, Forager
from visforage.world.niche import Niche, ScenarioLike, build_niche
from visforage.world.world import DEFAULT_IMAGE_SIZE, Observations, World

if TYPE_CHECKING:
    from visforage.runs.agent import Agent


class Decisions(NamedTuple):
    """A policy's response in several worlds, one row each."""

    probabilities: np.ndarray
    value: np.ndarray
    """The expected discounted sum of rewards; NaN for a policy that has no estimate."""
    state: np.ndarray
    """Memory for the next step."""
    activity: dict[str, np.ndarray]


class Policy(Protocol):
    image_size: tuple[int, int]
    state_size: int

    def decide(
        self, worlds: Sequence[World], observations: Observations, state: np.ndarray
    ) -> Decisions:
        """`state` is all zeros for an agent that has just been born."""


class ScriptedPolicy:
    """A function from a world to the probabilities of the actions."""

    state_size = 0

    def __init__(self, forager: Forager, image_size: tuple[int, int] = DEFAULT_IMAGE_SIZE) -> None:
        self.forager = forager
        self.image_size = image_size

    def decide(
        self, worlds: Sequence[World], observations: Observations, state: np.ndarray
    ) -> Decisions:
        probabilities = np.array([self.forager(world) for world in worlds])
        return Decisions(probabilities, np.full(len(worlds), np.nan), state, {})


class AgentPolicy:
    """A trained agent, which also reports the activity of `layers`."""

    def __init__(self, agent: "Agent", layers: Collection[str] = ()) -> None:
        agent.brain.check_layers(layers)
        self.agent = agent
        self.layers = layers
        self.image_size = agent.brain.spec.image_size
        self.state_size = agent.brain.core.state_size

    def decide(
        self, worlds: Sequence[World], observations: Observations, state: np.ndarray
    ) -> Decisions:
        thought = self.agent.think(observations, state, self.layers)
        activity = {name: values.numpy() for name, values in thought.activity.items()}
        logits = thought.logits.numpy()  # PyTorch's softmax would wake its threads
        odds = np.exp(logits - logits.max(1, keepdims=True))
        probabilities = odds / odds.sum(1, keepdims=True)
        return Decisions(probabilities, thought.value.numpy(), thought.state.numpy(), activity)


def choose_forager(
    run: "str | Path | Agent | None",
    policy: str | None = None,
    scenario: ScenarioLike | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> tuple[Policy, Niche]:
    """Who forages where: a run (by default in its own niche), or a reference forager."""
    if (run is None) == (policy is None):
        raise InputError("Give either a run folder or --policy, and not both.")
    if run is None:
        if policy not in FORAGERS:
            raise InputError(f"--policy: {policy!r} is unknown. {suggest(policy, FORAGERS)}")
        return ScriptedPolicy(FORAGERS[policy]), build_niche(scenario or "apples", overrides)
    folder = RunFolder.open(run) if isinstance(run, str | Path) else run.run
    niche = build_niche(scenario, overrides) if scenario else folder.niche(overrides)
    from visforage.runs.agent import load  # PyTorch takes seconds to import

    return AgentPolicy(load(run) if isinstance(run, str | Path) else run), niche
