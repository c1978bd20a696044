"""The interface that every learner and planner shares."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from visforage.trials.tasks.base import Task, TaskEnv


class Step(NamedTuple):
    """What an agent experienced in one trial."""

    observation: Any
    action: int
    reward: float
    next_observation: Any
    terminated: bool


class Agent(ABC):
    """A model at work in one environment. It never reads the environment's hidden state."""

    def begin(self, observation: Any) -> None:  # noqa: B027
        """Start an episode."""

    @abstractmethod
    def act(self, observation: Any) -> int:
        """Choose an action."""

    def learn(self, step: Step) -> None:  # noqa: B027
        """Take in the outcome."""

    def report(self) -> dict[str, float]:
        """The agent's own columns of the trial table, for the choice that it has just made."""
        return {}


class Model(Protocol):
    """Makes agents."""

    def suits(self, task: Task) -> bool:
        """Whether the model can do `task`."""

    def agent(self, env: TaskEnv, settings: Mapping[str, Any], rng: np.random.Generator) -> Agent:
        """A naive agent, with `settings` in place of the defaults."""


def best_action(values: np.ndarray, rng: np.random.Generator) -> int:
    """The action of highest value, with ties broken at random."""
    best = np.flatnonzero(values >= values.max() - 1e-12)
    return int(best[int(rng.random() * len(best))])
