"""The likelihood of a group's choices under a model, and its maximum."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize

from visforage.errors import InputError, suggest
from visforage.trials.choices import Group
from visforage.trials.learners.choice_model import CHOICE, ChoiceModel

_LEAST_PROBABILITY = 1e-300
_SKEW = 4.0
_NUDGE = 1e-7
_SCREENED_PER_START = 16


class Likelihood:
    """A model's NLL, in nats, of the `scored` trials. It learns from the others too."""

    def __init__(self, model: ChoiceModel, group: Group, scored: np.ndarray | None = None) -> None:
        edges = np.cumsum([len(recording.trials) for recording in group.recordings])
        masks = np.split(np.ones(edges[-1], bool) if scored is None else scored, edges[:-1])
        self.model, self.parts = model, []
        for recording, mask in zip(group.recordings, masks, strict=True):
            if len(rows := np.flatnonzero(mask)):
                chosen = rows * recording.shape.actions + recording.trials[rows, CHOICE].astype(int)
                self.parts.append((recording, chosen))

    def __call__(self, theta: np.ndarray) -> float:
        chances = [self.model.probabilities(theta, *part).take(at) for part, at in self.parts]
        # fmax also replaces the NaN of a learner whose values have overflowed.
        return float(-np.log(np.fmax(np.concatenate(chances), _LEAST_PROBABILITY)).sum())


class Space:
    """The free parameters as a unit cube, which gives more room to small values of skewed ones."""

    def __init__(self, model: ChoiceModel, fixed: Mapping[str, Any], free: Sequence[str]) -> None:
        for name in free:
            if name not in model.parameters or model.parameters[name].switch or name in fixed:
                can = [n for n, p in model.parameters.items() if not (p.switch or n in fixed)]
                raise InputError(f"--free {name}: that cannot be fitted. {suggest(name, can)}")
        self.default = model.theta(fixed)
        chosen = {
            name: parameter
            for name, parameter in model.parameters.items()
            if name in free or (parameter.free and name not in fixed)
        }
        self.names = list(chosen)
        self.where = np.array([name in chosen for name in model.parameters])
        self.low = np.array([parameter.low for parameter in chosen.values()], float)
        self.width = np.array([parameter.high for parameter in chosen.values()]) - self.low
        self.skewed = np.array([parameter.skewed for parameter in chosen.values()], bool)

    def theta(self, point: np.ndarray) -> np.ndarray:
        """The whole parameter vector at a point of the cube."""
        share = np.where(self.skewed, np.expm1(_SKEW * point) / np.expm1(_SKEW), point)
        theta = self.default.copy()
        theta[self.where] = self.low + self.width * share
        return theta

    def default_point(self) -> np.ndarray:
        """The point nearest to the defaults."""
        share = ((self.default[self.where] - self.low) / self.width).clip(0, 1)
        return np.where(self.skewed, np.log1p(share * np.expm1(_SKEW)) / _SKEW, share)


def maximise(nll: Likelihood, space: Space, starts: int, rng: np.random.Generator) -> np.ndarray:
    """The best parameters that L-BFGS-B finds from the defaults and the best of many draws."""
    size = len(space.names)
    if not size:
        return space.default

    def cost(point: np.ndarray) -> float:
        return nll(space.theta(point))

    def cost_and_slope(point: np.ndarray) -> tuple[float, np.ndarray]:
        here, nudges = cost(point), np.where(point < 0.5, _NUDGE, -_NUDGE)
        slope = (np.array([cost(point + nudge) for nudge in np.diag(nudges)]) - here) / nudges
        return here / scale, slope / scale

    drawn = sorted(rng.random((_SCREENED_PER_START * (starts - 1), size)), key=cost)
    results = []
    for point in [space.default_point(), *drawn[: starts - 1]]:
        scale = max(cost(point), 1)  # so that the first step does not leap to a corner
        found = minimize(
            cost_and_slope,
            point,
            jac=True,
            method="L-BFGS-B",
            bounds=[(0, 1)] * size,
            options={"maxiter": 300, "maxcor": 20, "ftol": 1e-9, "gtol": 1e-7},
        )
        results.append(found.x)
    return space.theta(min(results, key=cost))


def held_out(group: Group, folds: int) -> list[np.ndarray]:
    """Masks that split the trials: by whole recordings if there are enough, else into stretches."""
    lengths = [len(recording.trials) for recording in group.recordings]
    if sum(lengths) < folds:
        raise InputError(f"--folds {folds}: {group} has only {sum(lengths)} trials. Use fewer.")
    if len(lengths) >= folds:
        fold = np.repeat(np.arange(len(lengths)) % folds, lengths)
    else:
        fold = np.arange(sum(lengths)) * folds // sum(lengths)
    return [fold == n for n in range(folds)]
