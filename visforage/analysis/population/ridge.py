"""Ridge regression for many targets at once, scored and tuned on held-out lives."""

from itertools import combinations

import numpy as np
from sklearn.utils.extmath import randomized_svd

from visforage.analysis.checks import require_at_least, require_lives

_FOLDS = 5
_PENALTIES = (1e-6, 1e-3, 1e-2, 1e-1, 1, 10, 1e3)  # times the mean variance of a feature


def components_of(activity: np.ndarray, most: int) -> np.ndarray:
    """(steps, features): the centred units, or their first principal components if too many."""
    require_at_least(1, components=most)
    flat = np.array(activity, np.float32).reshape(len(activity), -1)
    flat -= flat[0].copy()  # a constant unit becomes exactly zero
    flat -= flat.mean(0)
    if flat.shape[1] <= most:
        return flat
    scores, sizes, _ = randomized_svd(flat, min(most, len(flat)), n_iter=1, random_state=0)
    return scores * sizes


def folds_of(lives: np.ndarray, purpose: str) -> np.ndarray:
    """Each step's fold, numbered from 0. All the steps of a life share one."""
    names, life = np.unique(lives, return_inverse=True)
    require_lives(len(names), purpose)
    return life % _FOLDS


def held_out_predictions(
    features: np.ndarray, targets: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    """Predict each fold from the rest, with each target's penalty chosen within that rest."""
    x, y = features.astype(float), (targets - targets.mean(0)).astype(np.float32)
    scale, count = x.var(0).mean() * len(x), folds.max() + 1

    def predict(test: np.ndarray) -> np.ndarray:
        centre, level = x[~test].mean(0), y[~test].mean(0)
        train = x[~test] - centre
        variances, axes = np.linalg.eigh(train.T @ train)
        crossed = (axes.T @ (train.T @ y[~test])).astype(np.float32)
        rotated = (x[test] - centre) @ axes
        shrunk = np.array([rotated / (variances + p * scale) for p in _PENALTIES], np.float32)
        return shrunk @ crossed + level

    errors = np.zeros((count, len(_PENALTIES), y.shape[1]))
    for pair in combinations(range(count), 2):  # with both left out, each tunes the other's fit
        test = np.isin(folds, pair)
        squared = (predict(test) - y[test]) ** 2
        for outer, inner in (pair, pair[::-1]):
            errors[outer] += (folds[test] == inner).astype(np.float32) @ squared
    predictions = np.empty(y.shape)
    for fold, best in enumerate(errors.argmin(1)):
        test = folds == fold
        predictions[test] = np.take_along_axis(predict(test), best[None, None], 0)[0]
    return predictions + targets.mean(0)
