"""Linear decoding of the environment from a layer."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from visforage.analysis.checks import (
    TooLittleData,
    require_at_least,
    require_columns,
    require_lives,
)
from visforage.analysis.population.ridge import components_of, folds_of, held_out_predictions
from visforage.analysis.variables import step_variables
from visforage.errors import InputError
from visforage.runs.recording import Recording
from visforage.runs.replay import Replay

VARIABLES = (
    "satiety",
    "tics_to_nourishment",
    "nourishment_distance",
    "nourishment_bearing",
    "nourishment_in_view",
    "poison_distance",
    "poison_bearing",
)
MAX_CLASSES = 100
_MIN_CLASS_STEPS = 10
_COLUMNS = ["layer", "variable", "measure", "score", "null", "null_95", "p", "steps", "note"]


def decode_layers(
    source: Recording | Replay, variables: Sequence[str] = VARIABLES, **options: Any
) -> pd.DataFrame:
    """`decode` columns of `step_variables` from every layer that a recording or replay holds."""
    recording = source if isinstance(source, Recording) else source.recording
    rows = source.steps.index.sort_values() if source is recording else source.steps.index
    return decode(source.activity, step_variables(recording).loc[rows], variables, **options)


def decode(
    activity: Mapping[str, np.ndarray],
    table: pd.DataFrame,
    variables: Sequence[str] = VARIABLES,
    *,
    permutations: int = 49,
    components: int = 128,
    seed: int = 0,
) -> pd.DataFrame:
    """A row for each layer and variable. Row `i` of `table` belongs to row `i` of each array.

    Ridge regression reads a layer's first principal `components`, and is scored on held-out
    values of `table["life"]`: by R² for numbers, and by accuracy for text, categories and
    booleans, whose classes are first thinned to equal size. The control permutes the lives' labels
    and turns them in time, which keeps their autocorrelation.
    What cannot be decoded has a `note` that says why, and no score.
    """
    variables = [variables] if isinstance(variables, str) else variables
    require_at_least(1, permutations=permutations)
    require_columns(table, ["life", *variables])
    if not activity:
        raise InputError("There is no activity to decode. Record with --layer, or use `replay`.")
    require_lives(table["life"].nunique(), "Decoding")
    rows, usable = [], {name: _usable_rows(table[name], seed) for name in variables}
    for layer, values in activity.items():
        if len(values) != len(table):
            raise InputError(f"{layer} has {len(values):,} rows for {len(table):,} steps.")
        features = components_of(values, components)
        for name, used in usable.items():
            row = {"layer": layer, "variable": name, "steps": len(used), "note": ""}
            try:
                column, lives = table[name].iloc[used], table["life"].to_numpy()[used]
                rows.append(row | _decode(features[used], column, lives, permutations, seed))
            except TooLittleData as cause:
                rows.append(row | {"note": str(cause)})
    return pd.DataFrame(rows, columns=_COLUMNS)


def _is_number(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def _usable_rows(column: pd.Series, seed: int) -> np.ndarray:
    """The rows with a label; of classes, as many of each as the rarest has."""
    known = column.reset_index(drop=True).dropna()
    if not _is_number(column) and len(known):
        classes = known.groupby(known, observed=True)
        if classes.ngroups > MAX_CLASSES:
            raise InputError(
                f"{column.name} has {classes.ngroups:,} classes. Use at most {MAX_CLASSES}."
            )
        known = classes.sample(classes.size().min(), random_state=seed)
    return np.sort(known.index)


def _decode(
    features: np.ndarray, column: pd.Series, lives: np.ndarray, permutations: int, seed: int
) -> dict[str, Any]:
    folds = folds_of(lives, f"Decoding {column.name}")
    if column.nunique() < 2:
        raise TooLittleData(f"{column.name} is constant.")
    if not np.ptp(features, axis=0).any():
        raise TooLittleData("The layer's activity is constant.")
    orders = _permutations(lives, permutations, seed)
    if _is_number(column):
        if np.isinf(targets := column.to_numpy(float)[orders]).any():
            raise InputError(f"{column.name} has infinite values. Set them to NaN.")
        errors = held_out_predictions(features, targets, folds) - targets
        measure, scores = "r2", 1 - np.mean(errors**2, 0) / targets.var(0)
    else:
        measure, scores = "accuracy", _classify(features, column, orders, folds)
    score, null = scores[0], scores[1:]
    control = {"null": null.mean(), "null_95": np.percentile(null, 95)}
    return {"measure": measure, "score": score, **control, "p": np.mean(scores >= score)}


def _permutations(lives: np.ndarray, count: int, seed: int) -> np.ndarray:
    """(steps, 1 + count): where each step takes its label from, at first from itself."""
    rng, life = np.random.default_rng(seed), pd.factorize(lives)[0]
    in_order = np.argsort(life, kind="stable")
    orders = np.tile(np.arange(len(life))[:, None], 1 + count)
    for order in orders.T[1:]:
        shuffled = np.argsort(rng.permutation(life.max() + 1)[life], kind="stable")
        order[in_order] = np.roll(shuffled, rng.integers(len(life)))
    return orders


def _classify(
    features: np.ndarray, column: pd.Series, orders: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    codes, classes = pd.factorize(column)
    if len(codes) < _MIN_CLASS_STEPS * len(classes):
        raise TooLittleData(
            f"The rarest class of {column.name} has under {_MIN_CLASS_STEPS} steps."
        )
    scores = []
    for labels in np.array_split(codes[orders], -(-orders.shape[1] * len(classes) // 256), axis=1):
        one_hot = (labels[..., None] == np.arange(len(classes))).astype(np.float32)
        predicted = held_out_predictions(features, one_hot.reshape(len(codes), -1), folds)
        for fold in np.unique(folds):  # a class that is common in the rest is rare in this fold
            predicted[folds == fold] -= one_hot[folds != fold].mean(0).ravel()
        scores.append(np.mean(predicted.reshape(one_hot.shape).argmax(2) == labels, 0))
    return np.concatenate(scores)
