"""Serial hypothesis testing (SHT): the learner holds one rule at a time, and stays or switches.

Which rule it holds is hidden, so choice probabilities come from an exact forward filter over
(the trial on which the current run began, the rule). Drawing choices from that filter gives the
same distribution of behaviour as drawing the hidden rule.
"""

from typing import NamedTuple

import numpy as np

from visforage.trials.compiled import in_place, kernel
from visforage.trials.learners.choice_model import (
    AFTER,
    BEFORE,
    CHOICE,
    REWARD,
    ChoiceModel,
    Parameter,
    Shape,
)
from visforage.trials.learners.features import (
    COST,
    FEATURE_RL_PARAMETERS,
    STIMULI,
    feature_rl,
    rule_prior,
    update_values,
    value_softmax,
)
from visforage.trials.tasks.stimulus import PATTERNS, SIZES

RULES = len(PATTERNS)
EMPTY = 0
"""The rule that names no feature: testing nothing."""
_WITHIN = ((PATTERNS[:, None] == 0) | (PATTERNS[:, None] == PATTERNS)).all(axis=2)
_PARTS, _WHOLES = (indices.copy() for indices in _WITHIN.nonzero())
"""Every pair of patterns in which the first lies within the second."""
_SATISFIED = np.array([np.resize(np.flatnonzero(column), 8) for column in _WITHIN.T])
"""The eight rules that each full stimulus satisfies."""
_TINY = 1e-300


class Testing(NamedTuple):
    """Every parameter of the family. The defaults turn a mechanism off."""

    beta_stay: float
    theta_stay: float
    epsilon: float
    smaller: float
    larger: float
    eta: float = 0.0
    decay_switch: float = 1.0
    beta_switch: float = 0.0
    cost: float = 0.0
    reset: float = 0.0
    beta_test: float = 1.0
    theta_test: float = -np.inf
    extra: float = -np.inf
    sht_weight: float = 1.0


class Runs(NamedTuple):
    """The filter's state. The first axis of each array but `trial` is the start of the run."""

    trial: np.ndarray
    joint: np.ndarray
    """The chance of each (start, rule)."""
    tests: np.ndarray
    wins: np.ndarray
    """Trials of the run that satisfied the rule, and how many of them paid."""
    stay: np.ndarray
    values: np.ndarray
    """Feature values. Without reset, only the first set is used."""

    @classmethod
    def empty(cls, shape: Shape) -> Runs:
        size = (shape.trials + 1, RULES)
        joint, stay = np.zeros((2, *size))
        tests, wins = np.zeros((2, *size), np.int32)
        return cls(np.zeros(1, np.int64), joint, tests, wins, stay, np.zeros((size[0], 3, 3)))


@in_place
def _logistic(x: float) -> float:
    return 1 / (1 + np.exp(-x))


@in_place
def _switch(
    settings: Testing,
    values: np.ndarray,
    prior: np.ndarray,
    leaving: np.ndarray,
    scratch: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add to `out` the rules that are taken up by the mass `leaving` each rule."""
    weights, others = work[0], work[1]
    best = value_softmax(values, settings.beta_switch, settings.cost, scratch, weights)
    testing = _logistic(settings.beta_test * (best - settings.theta_test))
    # Sums over "all but one" are built from both ends: a subtraction would lose the small terms.
    below, above, total = 0.0, 0.0, 0.0
    for rule in range(RULES):
        weights[rule] = prior[rule] * max(weights[rule], 1e-250)
        others[rule] = below
        below += weights[rule]
        total += leaving[rule]
    for rule in range(RULES - 1, -1, -1):
        others[rule] = testing * leaving[rule] / max(others[rule] + above, _TINY)
        above += weights[rule]
    below, above = 0.0, 0.0
    for rule in range(RULES):
        mirrored = RULES - 1 - rule
        out[rule] += weights[rule] * below
        out[mirrored] += weights[mirrored] * above
        below, above = below + others[rule], above + others[mirrored]
    out[EMPTY] += (1 - testing) * total


@in_place
def _record_test(settings: Testing, runs: Runs, trial: np.ndarray, known: np.ndarray) -> None:
    """Count an outcome for the rules that it tests. `known` keeps stay chances for small counts."""
    now, paid = runs.trial[0], trial[REWARD] > 0
    for start in range(now + 1):
        for rule in _SATISFIED[int(trial[AFTER])]:
            tests, wins = runs.tests[start, rule] + 1, runs.wins[start, rule] + paid
            runs.tests[start, rule], runs.wins[start, rule] = tests, wins
            if tests < len(known) and known[tests, wins]:
                runs.stay[start, rule] = known[tests, wins]
                continue
            stay = _logistic(settings.beta_stay * ((wins + 1) / (tests + 2) - settings.theta_stay))
            runs.stay[start, rule] = stay
            if tests < len(known):
                known[tests, wins] = stay


@kernel
def _choice_given_rule(settings: Testing) -> np.ndarray:
    """The chance of each pair of `_PARTS` and `_WHOLES`, apart from lapses."""
    chances, totals, odds = np.empty(len(_PARTS)), np.zeros(RULES), np.exp(settings.extra)
    powers = (1.0, odds, odds * odds, odds * odds * odds)
    for pair, rule in enumerate(_PARTS):
        chances[pair] = powers[SIZES[_WHOLES[pair]] - SIZES[rule]]
        totals[rule] += chances[pair]
    for pair, rule in enumerate(_PARTS):
        chances[pair] *= (1 - settings.epsilon) / totals[rule]
    return chances


@kernel
def _test_hypotheses(settings: Testing, runs: Runs, trials: np.ndarray, out: np.ndarray) -> None:
    """`out` comes in holding the other strategy of a mixture, and is blended with it."""
    prior, holding, leaving, likelihood = np.zeros((4, RULES))
    scratch, work, known = np.empty((4, 4)), np.empty((2, RULES)), np.zeros((32, 32))
    rule_prior(int(trials[0, BEFORE]), settings.smaller, settings.larger, prior)
    given_rule, weight = _choice_given_rule(settings), settings.sht_weight
    untested = _logistic(settings.beta_stay * (0.5 - settings.theta_stay))
    if runs.trial[0] == 0:
        runs.joint[0], leaving[EMPTY] = 0, 1
        _switch(settings, runs.values[0], prior, leaving, scratch, work, runs.joint[0])

    for number, trial in enumerate(trials):
        now, choice, chances = runs.trial[0], int(trial[CHOICE]), out[number]
        for rule in range(RULES):
            chances[rule] = (1 - weight) * chances[rule] + weight * settings.epsilon / RULES
            holding[rule], leaving[rule], runs.stay[now, rule] = 0, 0, untested
        likelihood[:] = max(chances[choice], _TINY)
        for start in range(now + 1):
            for rule in range(RULES):
                holding[rule] += runs.joint[start, rule]
        for pair, rule in enumerate(_PARTS):
            chances[_WHOLES[pair]] += weight * holding[rule] * given_rule[pair]
            if _WHOLES[pair] == choice:
                likelihood[rule] += weight * given_rule[pair]
        if choice < 0:
            continue

        _record_test(settings, runs, trial, known)
        for rule in range(RULES):
            likelihood[rule] /= max(chances[choice], _TINY)
        for start in range(now + 1):
            joint, stay = runs.joint[start], runs.stay[start]
            for rule in range(RULES):
                posterior = joint[rule] * likelihood[rule]
                leaving[rule] += posterior * (1 - stay[rule])
                joint[rule] = posterior * stay[rule]
            if settings.reset or start == now:
                values = runs.values[start if settings.reset else 0]
                update_values(values, trial, settings.eta, settings.eta, settings.decay_switch)
                _switch(settings, values, prior, leaving, scratch, work, runs.joint[now + 1])
                leaving[:] = 0
        runs.trial[0] += 1


def _model(**parameters: Parameter) -> ChoiceModel:
    def rule(theta: np.ndarray, memory: tuple, trials: np.ndarray, out: np.ndarray) -> None:
        given = dict(zip(parameters, theta.tolist(), strict=True))
        if "sht_weight" in given:
            own = [*map(given.pop, FEATURE_RL_PARAMETERS), given["cost"]]
            feature_rl(np.array(own), memory[1], trials, out)
        else:
            out.fill(0)
        _test_hypotheses(Testing(**given), memory[0], trials, out)

    return ChoiceModel(STIMULI, parameters, rule, lambda s: (Runs.empty(s), np.zeros((3, 3))))


def _sharpness(default: float) -> Parameter:
    return Parameter(default, 0, 100, skewed=True, limits=(0, 1e6))


def _prior_weight(default: float) -> Parameter:
    return Parameter(default, 0, 20, skewed=True, limits=(0, 1e12))


_RANDOM = {
    "beta_stay": _sharpness(11),
    "theta_stay": Parameter(0.48, limits=(-1e6, 1e6)),
    "epsilon": Parameter(0.04, 1e-6, 1, skewed=True, limits=(0, 1)),
    "smaller": _prior_weight(0.3),
    "larger": _prior_weight(0.3),
}
_VALUES = {
    **_RANDOM,
    "eta": Parameter(0.08, skewed=True),
    "decay_switch": Parameter(0.6),
    "beta_switch": _sharpness(23),
    "cost": COST,
    "reset": Parameter(0, free=False, switch=True),
}

HYPOTHESIS_TESTERS = {
    "random-sht": _model(**_RANDOM),
    "value-sht": _model(**_VALUES),
    "full-sht": _model(
        **_VALUES,
        beta_test=Parameter(10, 1e-6, 100, skewed=True, limits=(0, 1e6)),
        theta_test=Parameter(0, -1, 1, limits=(-1e6, 1e6)),
        extra=Parameter(-3, -10, 5, limits=(-np.inf, 200)),
    ),
    "mixture": _model(sht_weight=Parameter(0.5), **_VALUES, **FEATURE_RL_PARAMETERS),
}
