"""Figures of the estimated value, and of what explains it."""

import numpy as np
import pandas as pd

from visforage.analysis.plots.canvas import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    Plot,
    canvas,
    name_rows,
    words,
)
from visforage.analysis.regression import Regression
from visforage.errors import InputError


def plot_value_trace(variables: pd.DataFrame, life: int = 0, tics: int = 2000) -> Plot:
    """Value and satiety over the first `tics` of one life in `step_variables`."""
    steps = variables[(variables["life"] == life) & (variables["tic"] < tics)]
    if steps.empty:
        raise InputError(f"life is {life}. Use 0 to {variables['life'].max()}.")
    figure, ((above,), (below,)) = canvas(2, 1, 4.2, sharex=True, height_ratios=[2, 1])
    for name, colour, style in [
        ("value", BLUE, "-"),
        ("realised_return", "k", "--"),
        ("fasting_return", GREY, ":"),
    ]:
        above.plot(steps["tic"], steps[name], style, c=colour, label=words(name))
    below.plot(steps["tic"], steps["satiety"], c=GREY)
    for name, colour, marker in [("nourishment", GREEN, "o"), ("poison", ORANGE, "X")]:
        ate = steps[steps[f"{name}_eaten"] > 0]
        below.plot(ate["tic"], ate["satiety"], marker, c=colour, label=f"{name} eaten")
    above.set_ylabel("return (reward units)")
    below.set(xlabel="age (tics)", ylabel="satiety (points)", ylim=(0, None))
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    return figure


def plot_regression(regression: Regression) -> Plot:
    """A column for each target: the variance explained, and the standardised coefficients."""
    summary, coefficients = regression
    count = len(coefficients) // len(summary)
    figure, panels = canvas(2, len(summary), 2.8 + 0.5 * count, sharex="row", sharey="row")
    for (shares, slopes), fit in zip(panels.T, summary.itertuples(), strict=True):
        rows = coefficients[coefficients["target"] == fit.target]
        names, place = list(map(words, rows["variable"])), np.arange(len(rows))
        shares.barh(0, fit.r2, color="k")
        shares.barh(place + 0.8, rows["unique_r2"], 0.4, color=BLUE, label="unique share")
        shares.barh(place + 1.2, rows["alone_r2"], 0.4, color="#A9CDE6", label="alone")
        shares.axvline(fit.noise_ceiling, c=GREEN, ls="--", label="noise ceiling")
        shares.axvline(fit.null_r2_95, c=ORANGE, ls=":", label="time-shifted null, 95th centile")
        shares.set_title(f"{words(fit.target)}: R² = {fit.r2:.2f}", size=10)
        shares.set_xlim(-0.05, 1.03)
        shares.set_xlabel("held-out R² (share of variance)")
        name_rows(shares, ["all together", *names], "variable")
        slopes.axvline(0, c=GREY, lw=0.8)
        slopes.hlines(place, rows["standardised_low"], rows["standardised_high"], BLUE)
        slopes.plot(rows["standardised"], place, "o", c=BLUE, ms=4)
        slopes.set_xlabel("coefficient (SD per SD)")
        name_rows(slopes, names, "variable")
    for axes in panels[:, 1:].flat:
        axes.set_ylabel("")
    entries = panels[0, 0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside upper center", ncols=4, frameon=False)
    return figure
