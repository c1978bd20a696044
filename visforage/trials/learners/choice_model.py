"""Learners whose one compiled rule both makes choices and gives the likelihood of recorded ones."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from visforage.errors import InputError, suggest
from visforage.trials.agents import Agent, Step
from visforage.trials.compiled import pick
from visforage.trials.tasks.base import Task, TaskEnv

CHOICE, REWARD, BEFORE, AFTER, ENDED = range(5)
"""The columns of the trials that a rule reads. `BEFORE` and `AFTER` are what was observed on
either side of the choice, as one number. A choice of -1 asks only for a prediction."""


class Parameter(NamedTuple):
    """A default, and the range that fitting searches."""

    default: float
    low: float = 0
    high: float = 1
    free: bool = True
    """Whether it is fitted unless the user says otherwise."""
    skewed: bool = False
    """Whether small values need a finer search than large ones."""
    limits: tuple[float, float] | None = None
    """The values that can be set, where these go beyond the fitted range."""
    switch: bool = False
    """Whether it is just off (0) or on (1)."""


def held(value: float, low: float = 0, high: float = 1) -> Parameter:
    """A parameter that is fitted only on request."""
    return Parameter(value, low, high, free=False)


def inverse_temperature(default: float, free: bool = True) -> Parameter:
    """A softmax's weight. It can be set to infinity, which is greedy."""
    return Parameter(default, 0, 100, free, skewed=True, limits=(0, math.inf))


class Shape(NamedTuple):
    """How much a learner has to remember."""

    actions: int
    states: int
    trials: int


@dataclass(frozen=True)
class Family:
    """The tasks and choice tables that a group of learners understand."""

    name: str
    task: type
    before: Callable[[Any], int] = lambda _: 0
    after: Callable[[Any], int] = lambda _: 0


@dataclass(frozen=True)
class ChoiceModel:
    """A learning rule with its parameters.

    `rule(theta, memory, trials, out)` goes through `trials`. For each it writes the probability
    of every action to a row of `out`, then learns from the outcome by changing `memory`.
    """

    family: Family
    parameters: Mapping[str, Parameter]
    rule: Callable[[np.ndarray, Any, np.ndarray, np.ndarray], None]
    memory: Callable[[Shape], Any]

    def suits(self, task: Task) -> bool:
        return isinstance(task, self.family.task)

    def theta(self, values: Mapping[str, Any]) -> np.ndarray:
        """The parameter vector, with `values` in place of the defaults."""
        theta = {name: parameter.default for name, parameter in self.parameters.items()}
        for name, given in values.items():
            if name not in theta:
                raise InputError(f"{name}: unknown parameter. {suggest(name, theta)}")
            parameter = self.parameters[name]
            low, high = parameter.limits or (parameter.low, parameter.high)
            try:
                theta[name] = float(given)
            except TypeError, ValueError:
                theta[name] = math.nan
            if parameter.switch and theta[name] not in (0, 1):
                raise InputError(f"{name}: {given!r} is impossible. Use true or false.")
            if not low <= theta[name] <= high:
                raise InputError(f"{name}: {given!r} is impossible. Use {low:g} to {high:g}.")
        return np.array(list(theta.values()), float)

    def probabilities(self, theta: np.ndarray, trials: np.ndarray, shape: Shape) -> np.ndarray:
        """By (trial, action), for one recording that starts naive."""
        out = np.empty((len(trials), shape.actions))
        self.rule(theta, self.memory(shape), trials, out)
        return out

    def agent(
        self, env: TaskEnv, settings: Mapping[str, Any], rng: np.random.Generator
    ) -> ChoiceAgent:
        discount = {"gamma": env.task.discount} if "gamma" in self.parameters else {}
        return ChoiceAgent(self, self.theta({**discount, **settings}), env, rng)


class ChoiceAgent(Agent):
    """Feeds a rule its own choices."""

    def __init__(
        self, model: ChoiceModel, theta: np.ndarray, env: TaskEnv, rng: np.random.Generator
    ) -> None:
        self.model, self.theta, self.rng, self.redrawn = model, theta, rng, env.task.redrawn
        self.shape = Shape(env.actions, getattr(env, "states", 1), env.task.steps)
        self.memory = model.memory(self.shape)
        self.chances = np.zeros((1, env.actions))

    def begin(self, observation: Any) -> None:
        if self.redrawn:
            self.memory = self.model.memory(self.shape)

    def _apply(self, *trial: float) -> None:
        self.model.rule(self.theta, self.memory, np.array([trial], float), self.chances)

    def act(self, observation: Any) -> int:
        self._apply(-1, 0, self.model.family.before(observation), 0, 0)
        self.choice = pick(self.chances[0], self.rng.random())
        return self.choice

    def learn(self, step: Step) -> None:
        family = self.model.family
        seen = family.before(step.observation), family.after(step.next_observation)
        self._apply(step.action, step.reward, *seen, step.terminated)

    def report(self) -> dict[str, float]:
        return {"p_choice": self.chances[0, self.choice]}
