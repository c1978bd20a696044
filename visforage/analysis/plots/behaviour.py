"""Figures of lifespans, diet, rest and paths."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from visforage.analysis.plots.canvas import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    Plot,
    canvas,
    literal,
    name_rows,
)
from visforage.errors import InputError
from visforage.runs.recording import Recording

REFERENCE_STYLES = [
    (GREY, ":"),
    ("#CC79A7", "--"),
    (ORANGE, "-."),
    (GREEN, "--"),
    ("#E69F00", ":"),
    ("k", "-."),
]
_MOST_CLASSES = 40


def plot_survival(
    curves: pd.DataFrame | Mapping[str, pd.DataFrame], references: pd.DataFrame
) -> Plot:
    """One `survival_curve` or several named ones, with the `reference_lifespans`."""
    figure, ((axes,),) = canvas()
    named = {"agent": curves} if isinstance(curves, pd.DataFrame) else curves
    for (name, curve), colour in zip(
        named.items(), [BLUE, "k", *[None] * len(named)], strict=False
    ):
        label = f" {literal(name)}"  # the space keeps a name that starts with _ in the legend
        (line,) = axes.step(curve["tic"], curve["alive"], where="post", c=colour, label=label)
        band = curve["tic"], curve["low"], curve["high"]
        axes.fill_between(*band, step="post", color=line.get_color(), alpha=0.15, lw=0)
    _draw_references(axes, references)
    axes.set(xlabel="age (tics)", ylabel="alive (share of lives)", ylim=(0, 1.02))
    return figure


def plot_lifespans(lifespans: pd.DataFrame, references: pd.DataFrame) -> Plot:
    """`lesion_lifespans` or a `lifespan_summary`, with the `reference_lifespans`."""
    figure, ((axes,),) = canvas(height=max(2.2, 1 + 0.45 * len(lifespans)))
    means, errors = lifespans["lifespan_mean"], lifespans["lifespan_sem"]
    axes.errorbar(means, range(len(means)), xerr=errors, fmt="o", c=BLUE, capsize=4, zorder=3)
    name_rows(axes, lifespans["forager"], "agent")
    _draw_references(axes, references)
    axes.set_xlabel("lifespan (tics, mean ± standard error)")
    return figure


def _draw_references(axes: Axes, references: pd.DataFrame) -> None:
    for row, (colour, style) in zip(references.itertuples(), REFERENCE_STYLES, strict=False):
        mean, error = row.lifespan_mean, row.lifespan_sem
        axes.axvline(mean, c=colour, ls=style, label=f" {row.forager}: {mean:,.0f} ± {error:.0f}")
        axes.axvspan(mean - error, mean + error, color=colour, alpha=0.1, lw=0)
    axes.set_xlim(left=0)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def plot_pickups(frequency: pd.DataFrame) -> Plot:
    """`pickup_frequency`, raw and relative to availability; of many classes, the 40 commonest."""
    shown = frequency.nlargest(_MOST_CLASSES, "appeared").sort_index()
    figure, ((raw, relative),) = canvas(1, 2, 1.4 + 0.24 * len(shown), sharey=True)
    place = np.arange(len(shown))
    for label, colour, sign in [("nourishment", GREEN, 1), ("poison", ORANGE, -1)]:
        chosen = np.sign(shown["item_value"]) == sign
        raw.barh(place[chosen], shown["share"][chosen], color=colour, label=label)
        relative.barh(place[chosen], shown["preference"][chosen], color=colour)
    raw.plot(shown["available_share"], place, "k|", ms=12, mew=2, label="available")
    relative.axvline(1, c="k", ls="--")
    name_rows(raw, shown["class"], "class (look, satiety points)")
    raw.set_xlabel("pickups (share of all)")
    relative.set_xlabel("preference (share eaten ÷ share available)")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def plot_waste(waste: pd.DataFrame) -> Plot:
    """`wasted_nourishment`, pooled over classes of equal value."""
    pooled = waste.groupby("item_value")[["eaten", "wasted"]].sum()
    figure, ((axes,),) = canvas(height=2.8)
    axes.bar([f"{value:+g}" for value in pooled.index], pooled.eval("wasted / eaten"), color=GREEN)
    overall = waste["wasted"].sum() / waste["eaten"].sum()
    axes.axhline(overall, c="k", ls="--", label=f"all nourishment: {overall:.0%}")
    axes.set(xlabel="item value (satiety points)", ylabel="wasted (share eaten)", ylim=(0, 1))
    axes.legend(frameon=False)
    return figure


def plot_standing_still(still: pd.DataFrame) -> Plot:
    """`standing_still`."""
    figure, ((axes,),) = canvas(height=2.8)
    line = still["satiety"], still["still"], still["still_sem"]
    axes.errorbar(*line, fmt="o-", c=BLUE, capsize=3, label="no move, with or without a turn")
    axes.plot(still["satiety"], still["motionless"], "s--", c=GREY, label="no move and no turn")
    axes.set(xlabel="satiety (points)", ylabel="still (share of steps)", ylim=(0, None))
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def plot_paths(recording: Recording, lives: Sequence[int] | None = None) -> Plot:
    """The paths of some lives (by default the first three) from above, coloured by satiety."""
    known = list(recording.lives["life"])
    lives = known[:3] if lives is None else lives
    if not len(lives) or not set(lives) <= set(known):
        raise InputError(f"lives: choose among the recording's, 0 to {len(known) - 1}.")
    figure, (panels,) = canvas(1, len(lives), 3.7, sharex=True, sharey=True)
    ceiling = recording.about.scenario.satiety.ceiling
    for axes, life in zip(panels, lives, strict=True):
        steps, items, eaten = (
            table[table["life"] == life]
            for table in (recording.steps, recording.items, recording.pickups)
        )
        axes.plot(steps["x"], steps["y"], c=GREY, lw=0.5, zorder=0)
        dots = axes.scatter(steps["x"], steps["y"], 4, steps["satiety"], vmin=0, vmax=ceiling)
        for name, colour, marker, sign in [
            ("nourishment", GREEN, "o", 1),
            ("poison", ORANGE, "X", -1),
        ]:
            for table, size, label in [(items, 2.5, name), (eaten, 6, f"{name} eaten")]:
                places = table[np.sign(table["item_value"]) == sign]
                style = {"c": colour, "ms": size, "mew": 0.5, "mec": "k" if size > 3 else colour}
                axes.plot(places["x"], places["y"], marker, label=label, **style)
        title = f"life {life}: {recording.lives['lifespan_tics'][known.index(life)]:,} tics"
        axes.set(xlabel="x (map units)", title=title, aspect="equal")
    panels[0].set_ylabel("y (map units)")
    figure.colorbar(dots, ax=panels, label="satiety (points)", shrink=0.8)
    entries = panels[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside upper center", ncols=4, frameon=False)
    return figure


def plot_path_efficiency(legs: pd.DataFrame) -> Plot:
    """`path_efficiency`."""
    figure, ((axes,),) = canvas(height=2.6)
    axes.hist(legs["efficiency"].clip(upper=1), np.linspace(0, 1, 26), color=BLUE)
    median = legs["efficiency"].median()
    axes.axvline(median, c="k", ls="--", label=f"median: {median:.2f}")
    axes.set(xlabel="efficiency (straight distance ÷ distance travelled)", ylabel="legs (count)")
    axes.legend(frameon=False)
    return figure
