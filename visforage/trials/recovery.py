"""Whether a task can tell models and their parameters apart: simulate subjects, then fit them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from visforage.trials.fitting import choice_model, fit
from visforage.trials.learners.choice_model import Parameter
from visforage.trials.simulation import simulate
from visforage.trials.tasks.base import Task


@dataclass(frozen=True)
class Recovery:
    """Tables of (model, subject, parameter, true, fitted) and of (model, subject, winner)."""

    parameters: pd.DataFrame
    winners: pd.DataFrame

    def correlations(self) -> pd.DataFrame:
        """Pearson's and Spearman's r between true and fitted values, by (model, parameter)."""
        groups = self.parameters.groupby(["model", "parameter"], sort=False)[["true", "fitted"]]
        methods = ("pearson", "spearman")
        return groups.apply(lambda rows: pd.Series({m: rows.corr(m).iloc[0, 1] for m in methods}))

    def confusion(self) -> pd.DataFrame:
        """Subjects by true model (rows) and the model of lowest BIC (columns)."""
        names = self.winners.model.unique()
        counts = pd.crosstab(self.winners.model, self.winners.winner)
        return counts.reindex(index=names, columns=names, fill_value=0)


def _plausible(parameter: Parameter) -> tuple[float, float]:
    """From half to twice a skewed default, a tenth of the range about a zero, else 10-90%."""
    low, high, width = parameter.low, parameter.high, parameter.high - parameter.low
    if parameter.skewed and low < parameter.default < high:
        return parameter.default / 2, min(2 * parameter.default, high)
    if low < 0 == parameter.default:
        return -0.1 * width, 0.1 * width
    return low + 0.1 * width, high - 0.1 * width


def recover(
    models: Sequence[str],
    task: str | Path | Task,
    subjects: int = 20,
    *,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    starts: int = 4,
    seed: int = 0,
) -> Recovery:
    """Simulate `subjects` from each model, and fit every model to each.

    True parameters are uniform over `ranges`, by default the plausible part of the fitted range.
    """
    rng, parameters, winners = np.random.default_rng(seed), [], []
    for name in models:
        free = {key: p for key, p in choice_model(name, task).parameters.items() if p.free}
        for subject in range(subjects):
            true = {k: rng.uniform(*(ranges or {}).get(k, _plausible(p))) for k, p in free.items()}
            run = simulate(task, name, seed=int(rng.integers(2**31)), overrides=true)
            fits = fit(models, run.trials, task=task, starts=starts)
            fitted = fits.fits[list(models).index(name)].parameters
            parameters += [(name, subject, key, value, fitted[key]) for key, value in true.items()]
            winners.append((name, subject, fits.comparison().index[0]))
    return Recovery(
        pd.DataFrame(parameters, columns=["model", "subject", "parameter", "true", "fitted"]),
        pd.DataFrame(winners, columns=["model", "subject", "winner"]),
    )
