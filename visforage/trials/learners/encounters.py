"""Learners for encounters in the 3-D world: eat the item met, or pass it by and learn nothing.

In these trials, `BEFORE` numbers the look, `AFTER` is its pattern if it has features, and `ENDED`
marks a row that shows no decision.
"""

import numpy as np

from visforage.trials.compiled import in_place, kernel
from visforage.trials.learners.choice_model import (
    AFTER,
    BEFORE,
    CHOICE,
    ENDED,
    REWARD,
    ChoiceModel,
    Family,
    Parameter,
    inverse_temperature,
)
from visforage.trials.learners.features import rule_prior, update_posterior, update_values
from visforage.trials.learners.foragers import BIAS, choose_side
from visforage.trials.tasks.stimulus import PATTERNS, REWARD_CHANCES
from visforage.trials.values import towards

LOOKS = Family("encounters", type(None))
FEATURED_LOOKS = Family("encounters with features", type(None))
_POLICY = {"beta": inverse_temperature(5), "bias": BIAS, "lapse": Parameter(0.1)}


@in_place
def _decide(theta: np.ndarray, chance: float, trial: np.ndarray, out: np.ndarray) -> None:
    """Write P(pass) and P(eat), given the believed chance of nourishment."""
    choose_side(0.5 - chance, theta[0], -theta[1], theta[2], out)
    if trial[ENDED]:
        out[0] = out[1] = 1.0


@kernel
def _by_look(theta: np.ndarray, values: np.ndarray, trials: np.ndarray, out: np.ndarray) -> None:
    for number, trial in enumerate(trials):
        look = int(trial[BEFORE])
        _decide(theta, values[look], trial, out[number])
        if trial[CHOICE]:
            values[look] = towards(values[look], trial[REWARD], theta[3])


@kernel
def _by_feature(theta: np.ndarray, values: np.ndarray, trials: np.ndarray, out: np.ndarray) -> None:
    taught = np.empty(trials.shape[1])
    for number, trial in enumerate(trials):
        chance = 0.5
        for dimension in range(3):
            chance += values[dimension, PATTERNS[int(trial[AFTER]), dimension] - 1]
        _decide(theta, chance, trial, out[number])
        if trial[CHOICE]:
            taught[CHOICE] = taught[AFTER] = trial[AFTER]
            taught[REWARD] = trial[REWARD] - 0.5
            update_values(values, taught, theta[3], theta[3], theta[4])


@kernel
def _by_rule(theta: np.ndarray, posterior: np.ndarray, trials: np.ndarray, out: np.ndarray) -> None:
    rule_prior(0, 0.0, 0.0, posterior)
    for number, trial in enumerate(trials):
        pattern, chance = int(trial[AFTER]), 0.0
        for rule in range(len(posterior)):
            chance += posterior[rule] * REWARD_CHANCES[pattern, rule]
        _decide(theta, chance, trial, out[number])
        if trial[CHOICE]:
            update_posterior(posterior, pattern, trial[REWARD])


ENCOUNTER_LEARNERS = {
    "rescorla-wagner": ChoiceModel(
        LOOKS,
        {**_POLICY, "alpha": Parameter(0.3)},
        _by_look,
        lambda shape: np.full(shape.states, 0.5),
    ),
    "feature-rl": ChoiceModel(
        FEATURED_LOOKS,
        {**_POLICY, "eta": Parameter(0.1, high=0.5, skewed=True), "decay": Parameter(0.9)},
        _by_feature,
        lambda _: np.zeros((3, 3)),
    ),
    "bayesian-rules": ChoiceModel(
        FEATURED_LOOKS, _POLICY, _by_rule, lambda _: np.zeros(len(PATTERNS))
    ),
}
