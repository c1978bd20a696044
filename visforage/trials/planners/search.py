"""Bayes-adaptive Monte Carlo planning (BAMCP): one tree search, for every kind of belief.

A *world* is a named tuple of arrays that stands for a posterior. It implements the four
operations below. Each simulation follows one model drawn at the root; the tree's nodes are
histories, so it learns what later observations are worth without updating any belief.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator

from visforage.trials.agents import Step
from visforage.trials.compiled import in_place

_MIXER = 0x2545F4914F6CDD1D


def draw_model(world: Any, depth: int, rng: Generator) -> None:
    """Draw a model from the posterior, at once or as its parts are needed."""
    raise NotImplementedError("Only compiled code calls this.")


def restart(world: Any) -> None:
    """Forget the last simulation, but not the model."""
    raise NotImplementedError("Only compiled code calls this.")


def imagine(world: Any, state: int, action: int, rng: Generator) -> tuple[int, int, float, bool]:
    """One step in the model: next state, a number for what is observed, reward, termination."""
    raise NotImplementedError("Only compiled code calls this.")


def rollout_action(world: Any, state: int, rng: Generator) -> int:
    """What to do below the tree."""
    raise NotImplementedError("Only compiled code calls this.")


class Belief(ABC):
    """A posterior over how a task works, as planners use it."""

    exploration: ClassVar[float] = 3.0
    """The default weight of the tree's exploration bonus, on the scale of the returns."""
    simulations: ClassVar[int] = 1000
    """The default number of simulations for a decision."""
    paired: ClassVar[bool] = False
    """Whether to try every first action in each model, so that its luck cancels."""
    expand_after: ClassVar[int] = 1
    """Rollouts from a history before the tree makes choices there."""

    state: int = 0
    """Where simulations start."""
    refuted: bool = False
    """Whether something has happened that the last sampled model rules out."""

    @abstractmethod
    def observe(self, step: Step) -> None:
        """Condition on a real trial."""

    @abstractmethod
    def world(self, simulations: int) -> Any:
        """The posterior in the form that `search` takes."""

    @abstractmethod
    def solve(self, sampled: bool) -> np.ndarray:
        """Values by (state, action) if one sampled model, or else the mean model, were true."""


class Tree(NamedTuple):
    """A hash table of histories, and room for one simulation's path."""

    histories: np.ndarray
    arrivals: np.ndarray
    counts: np.ndarray
    values: np.ndarray
    path: np.ndarray
    rewards: np.ndarray

    @classmethod
    def empty(cls, simulations: int, actions: int, depth: int) -> Tree:
        slots = 2 ** (2 * simulations + 1).bit_length()
        histories, arrivals = np.zeros((2, slots), np.int64)
        counts, values = np.zeros((2, slots, actions))
        path = np.zeros((depth, 2), np.int64)
        return cls(histories, arrivals, counts, values, path, np.zeros(depth))


@in_place
def extend(history: int, event: int) -> int:
    """The 64-bit hash of a history with one more event. It is never zero."""
    mixed = (history + 2 * event + 2) * _MIXER
    return (mixed ^ (mixed >> 29)) | 1


@in_place
def _node(tree: Tree, history: int) -> int:
    mask = len(tree.histories) - 1
    slot = (history >> 1) & mask
    while tree.histories[slot] != history and tree.histories[slot] != 0:
        slot = (slot + 1) & mask
    tree.histories[slot] = history
    return slot


@in_place
def _upper_confidence_action(tree: Tree, node: int, exploration: float, rng: Generator) -> int:
    weight = exploration * exploration * np.log(tree.arrivals[node])
    best, highest, ties = 0, -np.inf, 0
    for action in range(tree.counts.shape[1]):
        count = tree.counts[node, action]
        bound = tree.values[node, action] + np.sqrt(weight / count) if count else np.inf
        if bound > highest:
            best, highest, ties = action, bound, 1
        elif bound == highest:
            ties += 1
            if rng.random() * ties < 1:
                best = action
    return best


@in_place
def search(
    world: Any,
    root: int,
    tree: Tree,
    simulations: int,
    discount: float,
    exploration: float,
    paired: bool,
    expand_after: int,
    rng: Generator,
) -> int:
    """Fill an empty tree with mean discounted returns, and return the root's node."""
    depth, actions = len(tree.rewards), tree.counts.shape[1]
    for simulation in range(simulations):
        if not paired or simulation % actions == 0:
            draw_model(world, depth, rng)
        restart(world)
        state, history, length, ended = root, 1, 0, False
        while length < depth and not ended:
            node = _node(tree, history)
            tree.arrivals[node] += 1
            if length > 0 and tree.arrivals[node] <= expand_after:
                break
            if paired and length == 0:
                action = simulation % actions
            else:
                action = _upper_confidence_action(tree, node, exploration, rng)
            state, seen, tree.rewards[length], ended = imagine(world, state, action, rng)
            tree.path[length, 0], tree.path[length, 1] = node, action
            history = extend(history, seen * actions + action)
            length += 1

        total, weight = 0.0, 1.0
        for _ in range(length, depth):
            if ended:
                break
            state, _, reward, ended = imagine(world, state, rollout_action(world, state, rng), rng)
            total += weight * reward
            weight *= discount

        for level in range(length - 1, -1, -1):
            node, action = tree.path[level, 0], tree.path[level, 1]
            total = tree.rewards[level] + discount * total
            tree.counts[node, action] += 1
            error = total - tree.values[node, action]
            tree.values[node, action] += error / tree.counts[node, action]
    return tree.path[0, 0]
