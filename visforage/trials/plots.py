"""Figures of simulations, fits and comparisons."""

from itertools import groupby, islice

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from visforage.trials.fitting import Fit, Fits
from visforage.trials.learners.choice_model import CHOICE, REWARD
from visforage.trials.learners.features import STIMULI
from visforage.trials.learners.foragers import TWO_ARMS
from visforage.trials.recovery import Recovery
from visforage.trials.simulation import Simulation
from visforage.trials.tasks.field import RewardField
from visforage.trials.tasks.foraging import Foraging
from visforage.trials.tasks.stimulus import SIZES, BuildStimulus

MAX_PANELS = 12
WINDOW = 9
"""Trials in a running mean."""


def _panels(rows: int, columns: int = 1, width: float = 10) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(width, 0.4 + 2.7 * rows), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False).flat)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _legend(axes: Axes) -> None:
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


def _smooth(values: np.ndarray) -> np.ndarray:
    return pd.Series(values).rolling(WINDOW, center=True, min_periods=1).mean().to_numpy()


def choice_ticks(axes: Axes, choices: np.ndarray, rewards: np.ndarray) -> None:
    """Right choices above and left ones below; rewarded ones are long and dark."""
    for label, shown, length, colour in (
        ("rewarded", rewards > 0, 0.14, "black"),
        ("unrewarded", rewards <= 0, 0.07, "0.6"),
    ):
        outwards = 2 * choices[shown] - 1
        base = choices[shown] + 0.03 * outwards
        axes.vlines(shown.nonzero()[0], base, base + length * outwards, colour, lw=0.7, label=label)
    axes.set(xlabel="trial", yticks=[0, 0.5, 1], yticklabels=["left", "0.5", "right"])


def plot_simulation(run: Simulation) -> Figure:
    """Choices and probabilities on two arms, a path on a field, or else rewards over time."""
    trials, task = run.trials, run.task
    figure, (axes,) = _panels(1, width=5 if isinstance(task, RewardField) else 10)
    axes.set_title(run.title, parse_math=False)
    if isinstance(task, Foraging):
        choice_ticks(axes, trials.choice.to_numpy(), trials.reward.to_numpy())
        if "p_choice" in trials:
            right = np.where(trials.choice, trials.p_choice, 1 - trials.p_choice)
            axes.plot(right, color="0.4", lw=0.7, label="model's P(right)")
        for side in ("left", "right"):
            axes.plot(trials[f"p_{side}"], drawstyle="steps-mid", label=f"P(reward), {side}")
        _legend(axes)
    elif isinstance(task, RewardField):
        last = trials[trials.episode == trials.episode.max()]
        axes.plot(last.x, last.y, color="0.6", zorder=0)
        figure.colorbar(axes.scatter(last.x, last.y, 20, last.reward), label="reward")
        axes.set(xlim=(-1, task.size), ylim=(task.size, -1), xlabel="x", ylabel="y", aspect=1)
    elif isinstance(task, BuildStimulus):
        for size, games in trials.groupby("dimensions"):
            axes.plot(games.groupby("trial").p_reward.mean(), label=f"{size} relevant")
        axes.axhline(0.4, color="0.6", ls=":", label="chance")
        axes.set(xlabel="trial", ylabel="P(reward)")
        _legend(axes)
    elif trials.episode.max():
        totals = trials.groupby("episode").reward.sum().to_numpy()
        axes.plot(totals, color="0.8", label="each episode")
        axes.plot(_smooth(totals), label=f"mean of {WINDOW}")
        axes.set(xlabel="episode", ylabel="total reward", yscale="symlog")
        _legend(axes)
    else:
        axes.plot(trials.reward.cumsum())
        axes.set(xlabel="trial", ylabel="total reward so far")
    return figure


def _plot_group(axes: Axes, fits: list[Fit]) -> None:
    group, family = fits[0].group, fits[0].model.family
    lengths = [len(recording.trials) for recording in group.recordings]
    choices, rewards = group.trials[:, CHOICE].astype(int), group.trials[:, REWARD]
    predicted = {fit.name: np.concatenate(fit.probabilities()) for fit in fits}
    if family is TWO_ARMS:
        choice_ticks(axes, choices, rewards)
        axes.plot(_smooth(choices), color="black", lw=1, label=f"choices, mean of {WINDOW}")
        for edge in np.cumsum(lengths)[:-1]:
            axes.axvline(edge - 0.5, color="0.6", ls=":")
        curves = {name: _smooth(chances[:, 1]) for name, chances in predicted.items()}
    elif family is STIMULI:
        trial = np.concatenate([np.arange(length) for length in lengths])
        games = np.bincount(trial)
        axes.plot(np.bincount(trial, SIZES[choices]) / games, "k.", label="choices")
        curves = {name: np.bincount(trial, p @ SIZES) / games for name, p in predicted.items()}
        axes.set(xlabel="trial of the game", ylabel="features selected", ylim=(-0.1, 3.1))
    else:
        rows = np.arange(len(choices))
        curves = {name: _smooth(chances[rows, choices]) for name, chances in predicted.items()}
        axes.set(xlabel="trial", ylabel="P(the choice made)", ylim=(0, 1))
    for name, curve in curves.items():
        axes.plot(curve, lw=1.2, alpha=0.85, label=name)
    axes.set_title(str(group)[:100], parse_math=False)
    _legend(axes)


def plot_fits(fits: Fits) -> Figure:
    """Choices against each model's one-step predictions, with a panel for each group."""
    groups = [list(same) for _, same in groupby(fits.fits, lambda fit: id(fit.group))]
    figure, panels = _panels(min(len(groups), MAX_PANELS))
    for axes, same in zip(panels, islice(groups, MAX_PANELS), strict=True):
        _plot_group(axes, same)
    if len(groups) > MAX_PANELS:
        figure.suptitle(f"The first {MAX_PANELS} of {len(groups)} groups")
    return figure


def plot_recovery(recovery: Recovery, model: str) -> Figure:
    """Fitted against true values, with a panel for each of a model's parameters."""
    groups = recovery.parameters[recovery.parameters.model == model].groupby(
        "parameter", sort=False
    )
    figure, panels = _panels(1, len(groups), width=2.6 * len(groups))
    for axes, (name, rows) in zip(panels, groups, strict=True):
        axes.plot(rows.true, rows.fitted, "o", ms=4)
        axes.axline((rows.true.mean(),) * 2, slope=1, color="0.6", ls=":")
        axes.set(title=name, xlabel="true")
    panels[0].set_ylabel("fitted")
    return figure


def plot_returns(returns: dict[str, pd.DataFrame]) -> Figure:
    """Mean ± SEM of each model's discounted return, with a panel for each titled table."""
    figure, panels = _panels(1, len(returns), width=4 * len(returns))
    for axes, (title, table) in zip(panels, returns.items(), strict=True):
        axes.barh(table.columns, table.mean(), xerr=table.sem())
        axes.axvline(0, color="black", lw=0.8)
        axes.invert_yaxis()
        axes.set(title=title, xlabel="discounted return")
    return figure
