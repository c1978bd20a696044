"""Fit models to choices by maximum likelihood, and compare them."""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from visforage.errors import InputError, suggest
from visforage.trials.choices import ENCOUNTER_COLUMNS, Group, read_choices
from visforage.trials.learners.block_filter import FilterModel
from visforage.trials.learners.choice_model import ENDED, ChoiceModel
from visforage.trials.learners.encounters import ENCOUNTER_LEARNERS
from visforage.trials.likelihood import Likelihood, Space, held_out, maximise
from visforage.trials.models import MODELS
from visforage.trials.sheets import has_columns
from visforage.trials.tasks import load_task
from visforage.trials.tasks.base import Task

MAX_FOLDS = MAX_STARTS = 1000
_UNFITTABLE = {
    "rescorla-wagner-greedy": "one exploratory choice has no likelihood. Fit "
    "rescorla-wagner-epsilon, which includes it",
    "td0": "its choices are random, whatever its parameters. Fit q-learning or sarsa",
}


@dataclass(frozen=True)
class Fit:
    """One model's best parameters for one group. NLLs are in nats."""

    name: str
    model: ChoiceModel
    group: Group
    theta: np.ndarray
    free: list[str]
    nll: float
    cv_nll: float | None

    @property
    def parameters(self) -> dict[str, float]:
        """Every parameter, fitted or held."""
        return dict(zip(self.model.parameters, self.theta.tolist(), strict=True))

    @property
    def at_bounds(self) -> list[str]:
        """The parameters that ended on an edge of their range."""
        found = ((name, self.parameters[name], self.model.parameters[name]) for name in self.free)
        return [name for name, value, p in found if min(value - p.low, p.high - value) < 1e-6]

    def scores(self) -> dict[str, float]:
        """`trials`, `nll`, `aic`, `bic`, and `cv_nll` if it was cross-validated."""
        trials, count = len(self.group.trials), len(self.free)
        if self.model in ENCOUNTER_LEARNERS.values():
            trials = max(1, trials - int(self.group.trials[:, ENDED].sum()))  # the decided ones
        return {
            "trials": trials,
            "nll": self.nll,
            "aic": 2 * self.nll + 2 * count,
            "bic": 2 * self.nll + count * math.log(trials),
            **({} if self.cv_nll is None else {"cv_nll": self.cv_nll}),
        }

    def probabilities(self) -> list[np.ndarray]:
        """For each recording, what the model predicted by (trial, action)."""
        return [self.model.probabilities(self.theta, *part) for part in self.group.recordings]


@dataclass(frozen=True)
class Fits:
    """Every model's fit to every group."""

    fits: list[Fit]

    @property
    def criterion(self) -> str:
        """What ranks the models: held-out NLL if there is one, else BIC."""
        return "bic" if self.fits[0].cv_nll is None else "cv_nll"

    def table(self) -> pd.DataFrame:
        """One row for each group and model."""
        rows = []
        for fit in self.fits:
            own = {"model": fit.name, **fit.scores(), **fit.parameters}
            key = {f"{k}_group" if k in own else k: v for k, v in fit.group.key.items()}
            rows.append(key | own)
        return pd.DataFrame(rows)

    def comparison(self) -> pd.DataFrame:
        """Scores summed over groups, best model first, and the groups that each fits best."""
        scores = pd.DataFrame([{"model": fit.name, **fit.scores()} for fit in self.fits])
        totals = scores.groupby("model", sort=False).sum()
        by_group = scores[self.criterion].to_numpy().reshape(-1, len(totals))
        totals["groups_won"] = np.bincount(by_group.argmin(axis=1), minlength=len(totals))
        return totals.sort_values(self.criterion, kind="stable")

    def summary(self) -> dict[str, Any]:
        """The best model's totals and `parameters` (medians over groups), then every detail."""
        models = self.comparison().reset_index().to_dict("records")
        for model in models:
            own = [fit.parameters for fit in self.fits if fit.name == model["model"]]
            model["parameters"] = {
                name: float(np.median([p[name] for p in own])) for name in own[0]
            }
        fits = [
            {"model": fit.name, "group": fit.group.key, **fit.scores()}
            | {"parameters": fit.parameters, "free": fit.free, "at_bounds": fit.at_bounds}
            for fit in self.fits
        ]
        return {**models[0], "criterion": self.criterion, "models": models, "fits": fits}

    def __str__(self) -> str:
        def text(table: pd.DataFrame) -> str:
            return table.to_string(index=False, float_format="{:.3f}".format)

        comparison, parts = self.comparison(), []
        for name in comparison.index:
            own = Fits([fit for fit in self.fits if fit.name == name])
            parts.append(text(own.table()))
            if edges := sorted({parameter for fit in own.fits for parameter in fit.at_bounds}):
                parts[-1] += f"\nOn an edge of the fitted range in some fits: {', '.join(edges)}"
        if len(self.fits) > 1:
            parts.append(f"Totals, best {self.criterion} first:\n{text(comparison.reset_index())}")
        return "\n\n".join(parts)


def choice_model(name: str, task: str | Path | Task = "blocks") -> ChoiceModel:
    """A model that has a likelihood. `task` is what the Bayesian filter assumes."""
    model = MODELS.get(name)
    if name in _UNFITTABLE:
        raise InputError(f"{name} cannot be fitted: {_UNFITTABLE[name]}.")
    if isinstance(model, FilterModel):
        return model.assuming(load_task(task))
    if not isinstance(model, ChoiceModel):
        known = [other for other, m in MODELS.items() if isinstance(m, ChoiceModel | FilterModel)]
        hint = suggest(name, [other for other in known if other not in _UNFITTABLE])
        raise InputError(f"{name!r} is not a model that can be fitted. {hint}")
    return model


def _encounter_model(name: str) -> ChoiceModel:
    if name not in ENCOUNTER_LEARNERS:
        raise InputError(
            f"{name!r} cannot be fitted to encounters. {suggest(name, ENCOUNTER_LEARNERS)}"
        )
    return ENCOUNTER_LEARNERS[name]


def _spaces(
    models: Mapping[str, ChoiceModel], fixed: Mapping[str, Any], free: Sequence[str]
) -> dict[str, Space]:
    """A parameter that is held or freed applies to every model that has it."""
    known = dict.fromkeys(name for model in models.values() for name in model.parameters)
    for name in (*fixed, *free):
        if name not in known:
            raise InputError(f"{name}: unknown parameter. {suggest(name, known)}")
    return {
        name: Space(
            model,
            {key: value for key, value in fixed.items() if key in model.parameters},
            [key for key in free if key in model.parameters],
        )
        for name, model in models.items()
    }


def _fit_group(
    name: str, model: ChoiceModel, space: Space, group: Group, folds: int, starts: int, seed: int
) -> Fit:
    def best(scored: np.ndarray | None) -> np.ndarray:
        return maximise(
            Likelihood(model, group, scored), space, starts, np.random.default_rng(seed)
        )

    masks = held_out(group, folds) if folds else []
    cv_nll = sum(Likelihood(model, group, mask)(best(~mask)) for mask in masks) if folds else None
    theta = best(None)
    return Fit(name, model, group, theta, space.names, Likelihood(model, group)(theta), cv_nll)


def fit(
    models: str | Sequence[str],
    table: str | Path | pd.DataFrame,
    *,
    fixed: Mapping[str, Any] | None = None,
    free: Sequence[str] = (),
    task: str | Path | Task = "blocks",
    folds: int = 0,
    starts: int = 8,
    seed: int = 0,
    progress: bool = False,
    **columns: Any,
) -> Fits:
    """Fit each model to each subject or recording of a CSV file or DataFrame.

    `fixed` holds parameters at values, and `free` names those to fit that are normally held.
    `folds` turns on cross-validation. `columns` go to `read_choices`.
    """
    if folds and not 2 <= folds <= MAX_FOLDS:
        raise InputError(f"--folds {folds} is impossible. Use 2 to {MAX_FOLDS}.")
    if not 1 <= starts <= MAX_STARTS:
        raise InputError(f"--starts {starts} is impossible. Use 1 to {MAX_STARTS}.")
    names = [models] if isinstance(models, str) else [name.strip() for name in models]
    embodied = has_columns(table, ENCOUNTER_COLUMNS)
    chosen = {
        name: _encounter_model(name) if embodied else choice_model(name, task) for name in names
    }
    # The family of looks with features reads all that the family of plain looks does.
    family, *others = sorted(
        {m.family for m in chosen.values()}, key=lambda f: f.name, reverse=True
    )
    if others and not embodied:
        kinds = ", ".join(f"{name} ({model.family.name})" for name, model in chosen.items())
        raise InputError(f"These models read different tables: {kinds}. Fit them apart.")
    spaces = _spaces(chosen, fixed or {}, free)
    jobs = list(product(read_choices(table, family, **columns), chosen.items()))
    fits = []
    for done, (group, (name, model)) in enumerate(jobs):
        if progress and len(jobs) > 1:
            print(f"{done + 1}/{len(jobs)}: {name}, {group}", file=sys.stderr)
        fits.append(_fit_group(name, model, spaces[name], group, folds, starts, seed))
    return Fits(fits)
