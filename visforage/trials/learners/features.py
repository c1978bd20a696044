"""Two learners for build-your-own-stimulus: Bayesian rule learning, and feature RL with decay."""

import numpy as np

from visforage.trials.compiled import in_place, kernel
from visforage.trials.learners.choice_model import (
    AFTER,
    BEFORE,
    CHOICE,
    REWARD,
    ChoiceModel,
    Family,
    Parameter,
    held,
    inverse_temperature,
)
from visforage.trials.tasks.stimulus import PATTERNS, REWARD_CHANCES, SIZES, BuildStimulus
from visforage.trials.values import choice_probabilities

STIMULI = Family(
    "build-stimulus", BuildStimulus, before=lambda seen: seen[1], after=lambda seen: seen[0]
)
COST = held(0, 0, 1)
"""Taken from a choice's expected reward for each feature that it selects."""
FEATURE_RL_PARAMETERS = {
    "beta": inverse_temperature(26),
    "eta_selected": Parameter(0.09, skewed=True),
    "eta_random": Parameter(0.03, skewed=True),
    "decay": Parameter(0.33),
}
_RULES_OF_SIZE = np.bincount(SIZES)


@in_place
def rule_prior(announced: int, smaller: float, larger: float, out: np.ndarray) -> None:
    """The prior over rules. Rules of other sizes than the announced one have these weights.

    With nothing announced (0), it is the mean of the priors for each announcement.
    """
    one, two, three = 0.0, 0.0, 0.0
    for size in range(1, 4):
        if announced in (0, size):
            a = 1.0 if size == 1 else smaller
            b = 1.0 if size == 2 else (larger if size < 2 else smaller)
            c = 1.0 if size == 3 else larger
            total = a * _RULES_OF_SIZE[1] + b * _RULES_OF_SIZE[2] + c * _RULES_OF_SIZE[3]
            total *= 1 if announced else 3
            one, two, three = one + a / total, two + b / total, three + c / total
    by_size = (0.0, one, two, three)
    for rule in range(len(out)):
        out[rule] = by_size[SIZES[rule]]


@in_place
def update_posterior(posterior: np.ndarray, stimulus: int, reward: float) -> None:
    """Condition the chance of each rule on one outcome."""
    total = 0.0
    for rule in range(len(posterior)):
        chance = REWARD_CHANCES[stimulus, rule]
        posterior[rule] *= chance if reward > 0 else 1 - chance
        total += posterior[rule]
    for rule in range(len(posterior)):
        posterior[rule] /= total


@kernel
def _bayesian(
    theta: np.ndarray, posterior: np.ndarray, trials: np.ndarray, out: np.ndarray
) -> None:
    beta, cost, expected = theta[0], theta[1], np.empty(len(PATTERNS))
    if not posterior.any():
        rule_prior(int(trials[0, BEFORE]), 0.0, 0.0, posterior)
    for number, trial in enumerate(trials):
        for choice in range(len(expected)):
            total = -cost * SIZES[choice]
            for rule in range(len(posterior)):
                total += posterior[rule] * REWARD_CHANCES[choice, rule]
            expected[choice] = total
        choice_probabilities(expected, beta, 0.0, out[number])
        if trial[CHOICE] >= 0:
            update_posterior(posterior, int(trial[AFTER]), trial[REWARD])


@in_place
def update_values(
    values: np.ndarray, trial: np.ndarray, eta_selected: float, eta_random: float, decay: float
) -> None:
    """Move the values, by (dimension, feature), of what was shown; decay the rest."""
    selected, built, error = (
        PATTERNS[int(trial[CHOICE])],
        PATTERNS[int(trial[AFTER])],
        trial[REWARD],
    )
    for dimension in range(3):
        error -= values[dimension, built[dimension] - 1]
    for dimension in range(3):
        rate = eta_selected if selected[dimension] else eta_random
        for feature in range(3):
            if feature == built[dimension] - 1:
                values[dimension, feature] += rate * error
            else:
                values[dimension, feature] *= decay


@in_place
def value_softmax(
    values: np.ndarray, beta: float, cost: float, scratch: np.ndarray, out: np.ndarray
) -> float:
    """Write the softmax over patterns of their summed values, and return the best sum.

    A dimension that is left open is worth its mean. The softmax is a product over dimensions.
    """
    best, options = 0.0, scratch[3]
    for dimension in range(3):
        options[0] = (values[dimension, 0] + values[dimension, 1] + values[dimension, 2]) / 3
        for feature in range(3):
            options[feature + 1] = values[dimension, feature] - cost
        best += max(options[0], options[1], options[2], options[3])
        choice_probabilities(options, beta, 0.0, scratch[dimension])
    for first in range(4):
        for second in range(4):
            both = scratch[0, first] * scratch[1, second]
            for third in range(4):
                out[16 * first + 4 * second + third] = both * scratch[2, third]
    return best


@kernel
def feature_rl(theta: np.ndarray, values: np.ndarray, trials: np.ndarray, out: np.ndarray) -> None:
    """`theta` is `FEATURE_RL_PARAMETERS`, then the cost."""
    scratch = np.empty((4, 4))
    for number, trial in enumerate(trials):
        value_softmax(values, theta[0], theta[4], scratch, out[number])
        if trial[CHOICE] >= 0:
            update_values(values, trial, theta[1], theta[2], theta[3])


FEATURE_LEARNERS = {
    "bayesian-rules": ChoiceModel(
        STIMULI,
        {"beta": inverse_temperature(10), "cost": COST},
        _bayesian,
        lambda _: np.zeros(len(PATTERNS)),
    ),
    "feature-rl": ChoiceModel(
        STIMULI, {**FEATURE_RL_PARAMETERS, "cost": COST}, feature_rl, lambda _: np.zeros((3, 3))
    ),
}
