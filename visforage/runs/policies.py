"""Policies for the rollout loop: trained agents, reference foragers, or any function of a world."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from visforage.errors import InputError, suggest
from visforage.runs.folder import RunFolder
from visforage.world.foragers import FORAGERS, Forager
from visforage.world.niche import Niche, ScenarioLike, build_niche
from visforage.world.world import DEFAULT_IMAGE_SIZE, Observations, World
lazy from visforage.runs.agent import Agent, load


class BeliefReport(NamedTuple):
    """What some agents believe, one row each."""

    mean: np.ndarray
    variance: np.ndarray
    outcomes: np.ndarray | None
    """The chances of poison, nothing and nourishment by (agent, action), if a decoder learned."""

    def variables(self, row: int, action: int) -> dict[str, float]:
        """One agent's columns of a recording."""
        found = {f"belief_{n}": mean for n, mean in enumerate(self.mean[row].tolist(), 1)}
        found["belief_uncertainty"] = float(self.variance[row].mean() ** 0.5)
        if self.outcomes is not None:
            poison, _, nourishment = self.outcomes[row, action].tolist()
            found |= {"predicted_nourishment": nourishment, "predicted_poison": poison}
        return found


class Decisions(NamedTuple):
    """A policy's response in several worlds, one row each."""

    probabilities: np.ndarray
    value: np.ndarray
    """The expected discounted sum of rewards; NaN for a policy that has no estimate."""
    state: np.ndarray
    """Memory for the next step."""
    activity: dict[str, np.ndarray]
    cost: np.ndarray | None = None
    """The satiety that thinking takes each tic."""
    belief: BeliefReport | None = None


class Policy(Protocol):
    image_size: tuple[int, int]
    state_size: int
    noise_size: int
    """It is given this many standard normal numbers a step, as the observation `noise`."""

    def decide(
        self, worlds: Sequence[World], observations: Observations, state: np.ndarray
    ) -> Decisions:
        """`state` is all zeros for an agent that has just been born."""


class ScriptedPolicy:
    """A function from a world to the probabilities of the actions."""

    state_size = noise_size = 0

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

    def __init__(self, agent: Agent, layers: Collection[str] = ()) -> None:
        agent.brain.check_layers(layers)
        self.agent = agent
        self.layers = layers
        self.image_size = agent.brain.spec.image_size
        self.state_size, self.noise_size = agent.brain.state_size, agent.brain.spec.noise_size

    def decide(
        self, worlds: Sequence[World], observations: Observations, state: np.ndarray
    ) -> Decisions:
        spec, belief = self.agent.brain.spec.belief, None
        thought = self.agent.think(observations, state, [*self.layers, *["belief"] * bool(spec)])
        activity = {name: thought.activity[name].numpy() for name in self.layers}
        if spec and thought.outcomes is not None:
            mean, variance = np.split(thought.activity["belief"].numpy(), 2, axis=1)
            outcomes = thought.outcomes.numpy() if spec.outcome_weight else None
            belief = BeliefReport(mean, variance, outcomes)
        cost = None if thought.cost is None else thought.cost.numpy()
        logits = thought.logits.numpy()  # PyTorch's softmax would wake its threads
        odds = np.exp(logits - logits.max(1, keepdims=True))
        probabilities = odds / odds.sum(1, keepdims=True)
        return Decisions(
            probabilities, thought.value.numpy(), thought.state.numpy(), activity, cost, belief
        )


def choose_forager(
    run: str | Path | Agent | None,
    policy: str | None = None,
    scenario: ScenarioLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    trust_code: bool = False,
) -> tuple[Policy, Niche]:
    """Who forages where: a run (by default in its own niche), or a reference forager."""
    if (run is None) == (policy is None):
        raise InputError("Give either a run folder or --policy, and not both.")
    if run is None:
        if policy not in FORAGERS:
            raise InputError(f"--policy: {policy!r} is unknown. {suggest(policy, FORAGERS)}")
        return ScriptedPolicy(FORAGERS[policy]), build_niche(scenario or "apples", overrides)
    folder = RunFolder.open(run, trust_code) if isinstance(run, str | Path) else run.run
    own = not scenario or folder.read_config().task  # which refuses a run that has no retina
    niche = folder.niche(overrides) if own else build_niche(scenario or "", overrides)
    return AgentPolicy(load(run, trust_code) if isinstance(run, str | Path) else run), niche
