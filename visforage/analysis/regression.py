"""Linear regression over lives. Steps of one life are not independent, so lives are the unit."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from visforage.analysis.checks import (
    TooLittleData,
    require_at_least,
    require_columns,
    require_lives,
)
from visforage.analysis.variables import UNITS, step_variables
from visforage.errors import InputError
from visforage.runs.recording import Recording

PREDICTORS = (
    "satiety",
    "tics_to_nourishment",
    "tics_since_nourishment",
    "nourishment_distance",
    "nourishment_in_view",
    "poison_distance",
    "poison_in_view",
)
BELIEF_TERMS = ("belief_uncertainty", "predicted_nourishment", "predicted_poison")
TARGETS = ("value", "realised_return", "value_above_fasting")
MAX_PREDICTORS = 64
_NOISE_WINDOW_TICS = 20
_SAMPLES_AT_ONCE = 50
_NO_ESTIMATE = "a reference forager estimates no value"
_WHY_MISSING = {
    "tics_to_nourishment": "no nourishment was eaten",
    "realised_return": "every life was cut short too soon",
    "value": _NO_ESTIMATE,
    "value_above_fasting": _NO_ESTIMATE,
}


class Regression(NamedTuple):
    """Two tables. Every R² is measured on lives that the fit did not see."""

    summary: pd.DataFrame
    """A row for each target: `r2`, `noise_ceiling`, the time-shifted null, and the counts."""
    coefficients: pd.DataFrame
    """A row for each target and variable: `coefficient` with its 95% interval from `low` to `high`,
    the same in standard deviations, `unique_r2` (lost without it) and `alone_r2`."""


def predictors_of(recording: Recording) -> list[str]:
    """`PREDICTORS`, and those of `BELIEF_TERMS` that the recorded agent has."""
    return [*PREDICTORS, *(name for name in BELIEF_TERMS if name in recording.steps)]


def value_regression(
    recording: Recording,
    predictors: Sequence[str] | None = None,
    targets: Sequence[str] = TARGETS,
    **options: Any,
) -> Regression:
    """`regress` each target on columns of `step_variables`, or any added to `recording.steps`."""
    table = step_variables(recording)
    predictors = predictors_of(recording) if predictors is None else predictors
    window = max(2, round(_NOISE_WINDOW_TICS / recording.about.scenario.step_tics))
    options = {"smoothing_steps": window, **options}
    fits = [regress(table, target, predictors, **options) for target in _listed(targets)]
    return Regression(*(pd.concat(each, ignore_index=True) for each in zip(*fits, strict=True)))


def regress(
    table: pd.DataFrame,
    target: str = "value",
    predictors: Sequence[str] = PREDICTORS,
    *,
    folds: int = 10,
    bootstraps: int = 1000,
    shifts: int = 99,
    smoothing_steps: int = 5,
    seed: int = 0,
) -> Regression:
    """Ordinary least squares of one column on others. `table` also needs a `life` column.

    Rows are ordered by `step` if there is one, and otherwise taken to be in order of time. A row
    with a NaN is censored: it is left out, and counted. Intervals resample whole lives. The null
    turns each life's target in time by a random amount, `shifts` times. The noise ceiling counts
    as noise whatever departs from a centred moving average over `smoothing_steps`.
    """
    require_at_least(2, folds=folds, smoothing_steps=smoothing_steps)
    require_at_least(1, bootstraps=bootstraps, shifts=shifts)
    predictors = _listed(predictors)
    names = [*predictors, target]
    data, lives = _in_order(table, names)
    smooth = data[target].groupby(lives).rolling(smoothing_steps, 1, center=True).mean()
    usable = data.notna().all(axis=1).to_numpy()
    noise = (data[target].to_numpy() - smooth.to_numpy())[usable]
    lives = pd.factorize(lives[usable])[0]
    life_count = lives.max(initial=-1) + 1
    missing = data.isna().mean()
    censored = f" with {missing.idxmax()}, which is censored at {missing.max():.0%} of steps,"
    require_lives(life_count, "A regression" + censored * bool(missing.any()))

    rng = np.random.default_rng(seed)
    lives = rng.permutation(life_count)[lives]  # a fold is then a run of neighbouring lives
    order = np.argsort(lives, kind="stable")
    values = np.ascontiguousarray(data.to_numpy()[usable][order].T)
    _require_variation(values, names)
    mean, spread = values.mean(1), values.std(1)
    design = np.vstack([np.ones(len(order)), (values - mean[:, None]) / spread[:, None]])
    life_starts = np.searchsorted(lives[order], np.arange(life_count))
    fold_starts = np.linspace(0, life_count, min(folds, life_count), endpoint=False).astype(int)

    # Every fit below needs only sums of products: (constant, predictors, target) by the same.
    by_life = np.stack([np.add.reduceat(design * row, life_starts, axis=1).T for row in design], 1)
    by_fold = np.add.reduceat(by_life, fold_starts)
    _require_independence(by_fold.sum(0)[1:-1, 1:-1] / len(order), predictors)
    everything = list(range(len(names)))
    r2 = _held_out_r2(by_fold, everything)
    null = _shifted_r2(design, by_fold, life_starts, life_starts[fold_starts], shifts, rng)
    slopes = _solve(by_fold.sum(0), everything)[1:]
    resampled = _solve(_resample_lives(by_life, bootstraps, rng), everything)
    low, high = np.percentile(resampled[:, 1:], [2.5, 97.5], axis=0)
    scale = spread[-1] / spread[:-1]
    summary = {
        "target": target,
        "r2": r2,
        "noise_ceiling": 1 - np.mean(noise**2) / spread[-1] ** 2,
        "null_r2": null.mean(),
        "null_r2_95": np.percentile(null, 95),
        "p": (1 + np.sum(null >= r2)) / (1 + shifts),
        "intercept": mean[-1] - (slopes * scale) @ mean[:-1],
        "lives": life_count,
        "steps": len(order),
        "censored_steps": len(table) - len(order),
    }
    without = [_held_out_r2(by_fold, [c for c in everything if c != n]) for n in everything[1:]]
    coefficients = {
        "target": target,
        "variable": predictors,
        "unit": [UNITS.get(name, "") for name in predictors],
        "coefficient": slopes * scale,
        "low": low * scale,
        "high": high * scale,
        "unique_r2": r2 - np.array(without),
        "alone_r2": [_held_out_r2(by_fold, [0, n]) for n in everything[1:]],
        "standardised": slopes,
        "standardised_low": low,
        "standardised_high": high,
    }
    return Regression(pd.DataFrame([summary]), pd.DataFrame(coefficients))


def _listed(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _in_order(table: pd.DataFrame, names: list[str]) -> tuple[pd.DataFrame, np.ndarray]:
    """The named columns as floats in order of life and time, and each row's life from 0."""
    if not 1 < len(names) <= MAX_PREDICTORS + 1 or len(set(names)) < len(names):
        raise InputError(
            f"predictors: name 1 to {MAX_PREDICTORS} different columns other than the target."
        )
    require_columns(table, ["life", *names])
    for name in names:
        if not pd.api.types.is_numeric_dtype(table[name]):
            raise InputError(f"{name} is not numeric. Code it as 0 and 1 with pandas.get_dummies.")
        if table[name].isna().all():
            why = _WHY_MISSING.get(name, "it holds no numbers")
            raise TooLittleData(f"{name} is missing at every step: {why}.")
        if np.isinf(table[name].astype(float)).any():
            raise InputError(f"{name} has infinite values. Set them to NaN to leave them out.")
    lives = pd.factorize(table["life"])[0]
    if lives.min() < 0:
        raise InputError("life is missing in some rows. Fill it in, or drop those rows.")
    order = np.lexsort([table["step"], lives] if "step" in table else [lives])
    return table[names].iloc[order].astype(float), lives[order]


def _require_variation(values: np.ndarray, names: list[str]) -> None:
    for name, row in zip(names, values, strict=True):
        if np.ptp(row) <= 1e-12 * abs(row[0]):
            raise TooLittleData(
                f"{name} is constant ({row[0]:g}) over the usable steps. Leave it out, or record "
                "lives in which it varies."
            )


def _require_independence(correlations: np.ndarray, predictors: list[str]) -> None:
    variances, directions = np.linalg.eigh(correlations)
    if variances[0] < 1e-10:
        tied = [name for name, w in zip(predictors, directions[:, 0], strict=True) if abs(w) > 1e-4]
        raise TooLittleData(
            f"{' and '.join(tied)} are collinear: each follows exactly from the rest. Leave one "
            "out, or record more lives."
        )


def _solve(products: np.ndarray, columns: list[int]) -> np.ndarray:
    """Least-squares weights, for one matrix of sums of products or a stack of them."""
    inverse = np.linalg.pinv(products[..., columns, :][..., columns], 1e-12, hermitian=True)
    return np.einsum("...ij,...j->...i", inverse, products[..., columns, -1])


def _held_out_r2(by_fold: np.ndarray, columns: list[int]) -> float:
    total = by_fold.sum(0)
    to_residual = np.zeros(by_fold.shape[:2])
    to_residual[:, columns], to_residual[:, -1] = -_solve(total - by_fold, columns), 1
    return 1 - np.einsum("fi,fij,fj", to_residual, by_fold, to_residual) / total[-1, -1]


def _resample_lives(by_life: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The sums of products of `count` bootstrap samples."""
    lives, sums = len(by_life), []
    for start in range(0, count, _SAMPLES_AT_ONCE):
        draws = rng.integers(lives, size=(min(_SAMPLES_AT_ONCE, count - start), lives))
        times_drawn = np.array([np.bincount(draw, minlength=lives) for draw in draws], float)
        sums.append(np.tensordot(times_drawn, by_life, 1))
    return np.concatenate(sums)


def _shifted_r2(
    design: np.ndarray,
    by_fold: np.ndarray,
    life_starts: np.ndarray,
    fold_starts: np.ndarray,
    shifts: int,
    rng: np.random.Generator,
) -> np.ndarray:
    lengths = np.diff(life_starts, append=design.shape[1])
    twice = np.concatenate(
        [part for life in np.split(design[-1], life_starts) for part in [life] * 2]
    )
    unshifted = np.arange(design.shape[1]) + life_starts.repeat(lengths)
    folds = np.split(design[:-1], fold_starts[1:], axis=1)
    products, scores = by_fold.copy(), []
    for _ in range(shifts):
        shifted = np.split(
            twice[unshifted + rng.integers(lengths).repeat(lengths)], fold_starts[1:]
        )
        crossed = [fold @ target for fold, target in zip(folds, shifted, strict=True)]
        products[:, :-1, -1] = products[:, -1, :-1] = crossed
        scores.append(_held_out_r2(products, list(range(len(design) - 1))))
    return np.array(scores)
