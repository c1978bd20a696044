"""Learners for tasks with states: TD(0), Q-learning, SARSA, and one that builds a model."""

import math
from collections.abc import Callable

import numpy as np

from visforage.trials.compiled import in_place
from visforage.trials.learners.choice_model import (
    AFTER,
    BEFORE,
    CHOICE,
    ENDED,
    REWARD,
    ChoiceModel,
    Family,
    Parameter,
    Shape,
    inverse_temperature,
)
from visforage.trials.tasks.tabular import TabularTask
from visforage.trials.values import choice_probabilities, towards, value_iteration

STATES = Family("tabular", TabularTask, before=int, after=int)
_POLICY = {"beta": inverse_temperature(math.inf), "epsilon": Parameter(0.1)}
_LEARNING = {"alpha": Parameter(0.5), "gamma": Parameter(0.95)}


@in_place
def _td0(theta: np.ndarray, values: np.ndarray, trials: np.ndarray, out: np.ndarray) -> None:
    """Acts at random, and learns what each state is worth under that policy."""
    alpha, gamma = theta[0], theta[1]
    for number, trial in enumerate(trials):
        for action in range(out.shape[1]):
            out[number, action] = 1 / out.shape[1]
        if trial[CHOICE] >= 0:
            state, future = int(trial[BEFORE]), (1 - trial[ENDED]) * values[int(trial[AFTER])]
            values[state] = towards(values[state], trial[REWARD] + gamma * future, alpha)


@in_place
def _back_up(theta: np.ndarray, values: np.ndarray, trial: np.ndarray, future: float) -> None:
    alpha, gamma, state, action = theta[0], theta[1], int(trial[BEFORE]), int(trial[CHOICE])
    target = trial[REWARD] + gamma * (1 - trial[ENDED]) * future
    values[state, action] = towards(values[state, action], target, alpha)


@in_place
def _q_learning(theta: np.ndarray, values: np.ndarray, trials: np.ndarray, out: np.ndarray) -> None:
    for number, trial in enumerate(trials):
        choice_probabilities(values[int(trial[BEFORE])], theta[2], theta[3], out[number])
        if trial[CHOICE] >= 0:
            best = -np.inf
            for value in values[int(trial[AFTER])]:
                best = max(best, value)
            _back_up(theta, values, trial, best)


@in_place
def _sarsa(theta: np.ndarray, memory: tuple, trials: np.ndarray, out: np.ndarray) -> None:
    """A trial waits in `pending` until the next choice, on which its target depends."""
    values, pending = memory
    for number, trial in enumerate(trials):
        state, choice = int(trial[BEFORE]), int(trial[CHOICE])
        choice_probabilities(values[state], theta[2], theta[3], out[number])
        if choice < 0:
            continue
        if pending[AFTER] == state:  # not so at first, or after a time limit
            _back_up(theta, values, pending, values[state, choice])
        for column in range(len(pending)):
            pending[column] = trial[column]
        if trial[ENDED]:
            _back_up(theta, values, trial, 0.0)
            pending[AFTER] = -1


class _Counts:
    """What has followed each (state, action). An untried pair is taken to be worth zero."""

    def __init__(self, shape: Shape) -> None:
        self.transitions = np.zeros((shape.states, shape.actions, shape.states))
        self.rewards = np.zeros_like(self.transitions)
        self.terminal = np.zeros(shape.states, bool)
        self.values = _action_values(shape)

    def add(self, trial: np.ndarray, gamma: float) -> None:
        """Count a trial. Plan again if its outcome is new, or its pair's visits have doubled."""
        at = int(trial[BEFORE]), int(trial[CHOICE]), int(trial[AFTER])
        self.transitions[at] += 1
        self.rewards[at] = towards(self.rewards[at], trial[REWARD], 1 / self.transitions[at])
        self.terminal[at[2]] = trial[ENDED]
        if self.transitions[at] == 1 or int(self.transitions[at[:2]].sum()).bit_count() == 1:
            chances = self.transitions / self.transitions.sum(axis=2, keepdims=True).clip(1)
            self.values = value_iteration(chances, self.rewards, self.terminal, gamma, 1e-6)


def _model_based(theta: np.ndarray, counts: _Counts, trials: np.ndarray, out: np.ndarray) -> None:
    gamma, beta, epsilon = theta
    for trial, chances in zip(trials, out, strict=True):
        choice_probabilities(counts.values[int(trial[BEFORE])], beta, epsilon, chances)
        if trial[CHOICE] >= 0:
            counts.add(trial, gamma)


def _action_values(shape: Shape) -> np.ndarray:
    return np.zeros((shape.states, shape.actions))


def _model(rule: Callable, memory: Callable, **parameters: Parameter) -> ChoiceModel:
    return ChoiceModel(STATES, parameters, rule, memory)


TABULAR_LEARNERS = {
    "td0": _model(_td0, lambda s: np.zeros(s.states), alpha=Parameter(0.1), gamma=Parameter(0.95)),
    "q-learning": _model(_q_learning, _action_values, **_LEARNING, **_POLICY),
    "sarsa": _model(
        _sarsa, lambda s: (_action_values(s), np.full(ENDED + 1, -1.0)), **_LEARNING, **_POLICY
    ),
    "model-based": _model(_model_based, _Counts, gamma=Parameter(0.95), **_POLICY),
}
