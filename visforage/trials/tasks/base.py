"""The interface that every trial-based task shares."""

from abc import abstractmethod
from typing import Any, ClassVar

import gymnasium
from pydantic import ConfigDict, Field

from visforage.settings import Settings

MAX_STEPS = 1_000_000


class Task(Settings):
    """The rules of a task. `make` gives a Gymnasium environment that follows them."""

    model_config = ConfigDict(defer_build=True)  # a command uses one task, or none

    episodic: ClassVar[bool] = False
    """Whether a run is a series of short episodes, and not one long one."""
    redrawn: ClassVar[bool] = True
    """Whether each episode has a hidden state of its own, so that what was learned is void."""

    kind: str
    """Which family of tasks this is."""
    steps: int = Field(1000, ge=1, le=MAX_STEPS)
    """The most trials in an episode."""
    episodes: int = Field(1, ge=1, le=MAX_STEPS)
    """Episodes in a simulation."""
    discount: float = Field(0.95, gt=0, le=1)
    """The weight of the next trial's reward against this one's."""

    @abstractmethod
    def make(self) -> TaskEnv:
        """A new environment."""


class TaskEnv[T: Task](gymnasium.Env):
    """An environment that is truncated after `task.steps` trials.

    A step's `info` holds the task's own columns of the trial table, hidden state included.
    """

    action_space: gymnasium.spaces.Discrete

    def __init__(self, task: T, observation_space: gymnasium.Space, actions: int) -> None:
        self.task = task
        self.observation_space = observation_space
        self.action_space = gymnasium.spaces.Discrete(actions)
        self.actions = actions
        self.trial = 0

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.trial = 0
        return self._begin(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not (0 <= action < self.actions and action == int(action)):
            raise ValueError(f"{action!r} is not an action. Use 0 to {self.actions - 1}.")
        observation, reward, terminated, info = self._play(int(action))
        self.trial += 1
        return observation, float(reward), terminated, self.trial >= self.task.steps, info

    @abstractmethod
    def _begin(self) -> Any:
        """Draw the hidden state and return the first observation."""

    @abstractmethod
    def _play(self, action: int) -> tuple[Any, float, bool, dict[str, Any]]:
        """The observation, reward, termination and info of one trial."""
