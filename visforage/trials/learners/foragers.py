"""Value learners for two arms: Rescorla-Wagner, and the foragers that extend it."""

import math

import numpy as np

from visforage.trials.compiled import in_place
from visforage.trials.learners.choice_model import (
    CHOICE,
    REWARD,
    ChoiceModel,
    Family,
    Parameter,
    held,
    inverse_temperature,
)
from visforage.trials.tasks.foraging import Foraging
from visforage.trials.values import towards

TWO_ARMS = Family("two-armed", Foraging)
BIAS = Parameter(0, -5, 5)
"""Added to the log-odds of choosing left."""
_LARGEST_LOGIT = 700.0
_RULE_DEFAULTS = {
    "alpha_reward": 0,
    "alpha_omission": 0,
    "forgetting": 0,
    "beta": math.inf,
    "bias": 0,
    "epsilon": 0,
    "perseveration": 0,
    "initial_value": 0,
}


@in_place
def choose_side(
    advantage: float, beta: float, bias: float, epsilon: float, out: np.ndarray
) -> None:
    """Write P(left) and P(right), given how much better left is. An infinite `beta` is greedy."""
    logit = bias + (beta * advantage if advantage else 0.0)
    odds = np.exp(min(max(logit, -_LARGEST_LOGIT), _LARGEST_LOGIT))
    right = (1 - epsilon) / (1 + odds)
    out[0], out[1] = epsilon / 2 + odds * right, epsilon / 2 + right


@in_place
def _forage(theta: tuple, memory: np.ndarray, trials: np.ndarray, out: np.ndarray) -> None:
    """`memory` is each arm's value less the initial one, then the last choice (left is +1)."""
    alpha_reward, alpha_omission, forgetting, beta, bias, epsilon, perseveration, initial = theta
    for trial in range(len(trials)):
        advantage = memory[0] - memory[1] + perseveration * memory[2]
        choose_side(advantage, beta, bias, epsilon, out[trial])
        choice, reward = int(trials[trial, CHOICE]), trials[trial, REWARD]
        if choice >= 0:
            alpha = alpha_reward if reward > 0 else alpha_omission
            memory[choice] = towards(memory[choice], reward - initial, alpha)
            memory[1 - choice] = towards(memory[1 - choice], -initial, forgetting)
            memory[2] = 1 - 2 * choice


def _forager(**parameters: Parameter) -> ChoiceModel:
    """A special case of `_forage`. `alpha` is the learning rate after either outcome."""

    def rule(theta: np.ndarray, memory: np.ndarray, trials: np.ndarray, out: np.ndarray) -> None:
        given = dict(zip(parameters, theta.tolist(), strict=True))
        if "alpha" in given:
            given["alpha_reward"] = given["alpha_omission"] = given["alpha"]
        values = tuple(float(given.get(name, usual)) for name, usual in _RULE_DEFAULTS.items())
        _forage(values, memory, trials, out)

    return ChoiceModel(TWO_ARMS, parameters, rule, lambda _: np.zeros(3))


def _rescorla_wagner(**policy: Parameter) -> ChoiceModel:
    return _forager(alpha=Parameter(0.3), **policy, initial_value=held(0.5))


FORAGERS = {
    "rescorla-wagner": _rescorla_wagner(
        beta=inverse_temperature(5), bias=BIAS._replace(free=False)
    ),
    "rescorla-wagner-epsilon": _rescorla_wagner(epsilon=Parameter(0.1)),
    "rescorla-wagner-greedy": _rescorla_wagner(),
    "hattori2019": _forager(
        alpha_reward=Parameter(0.6),
        alpha_omission=Parameter(0.2),
        forgetting=Parameter(0.3),
        beta=inverse_temperature(5),
        bias=BIAS,
    ),
    "bari2019": _forager(
        alpha=Parameter(0.5),
        forgetting=Parameter(0.2),
        perseveration=Parameter(0.1, skewed=True),
        beta=inverse_temperature(5),
        bias=BIAS,
    ),
}
