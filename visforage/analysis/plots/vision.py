"""Figures of receptive fields, tuning, attribution and psychometric curves."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from visforage.analysis.plots.canvas import (
    BLUE,
    GREY,
    WIDTH_INCHES,
    Plot,
    canvas,
    name_columns,
)
from visforage.analysis.vision.attribution import Attribution
from visforage.analysis.vision.fields import Fields

_FEATURE_LABELS = {
    "orientation": "orientation (degrees)",
    "spatial frequency": "frequency (cycles/degree)",
    "contrast": "contrast (Michelson)",
    "hue": "hue (degrees)",
}


def plot_fields(layers: Fields | Sequence[Fields]) -> Plot:
    """A mosaic for each layer. Each field is scaled to its own peak, and mid-grey is zero."""
    layers = [layers] if isinstance(layers, Fields) else layers
    shapes = [fields.values.shape[:3] for fields in layers]
    across = [16 if width <= 1.2 * height else 8 for _, height, width in shapes]
    down = [math.ceil(units / n) for (units, _, _), n in zip(shapes, across, strict=True)]
    inches = [
        (WIDTH_INCHES - 0.8) / n * height / width * rows
        for (_, height, width), n, rows in zip(shapes, across, down, strict=True)
    ]
    figure, panels = canvas(len(layers), 1, sum(inches) + 0.75 * len(layers), height_ratios=inches)
    for axes, fields, columns, rows in zip(panels.flat, layers, across, down, strict=True):
        _, height, width, _ = fields.values.shape
        for unit, field in enumerate(fields.values):
            row, column = divmod(unit, columns)
            if not field.any():
                axes.text(column, row, "silent", ha="center", va="center", c=GREY, size=8)
                continue
            box = (column - 0.47, column + 0.47, row + 0.47, row - 0.47)
            axes.imshow(0.5 + field / abs(field).max() / 2, extent=box, interpolation="nearest")
        axes.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5), aspect="auto")
        axes.set(xticks=range(columns), xlabel="unit (add the row's number)", ylabel="row")
        axes.set_yticks(range(rows), [str(row * columns) for row in range(rows)])
        axes.set_title(f"{fields.layer}: tiles of {width} × {height} pixels", loc="left", size=11)
        axes.spines[:].set_visible(False)
    return figure


def plot_field_shapes(shapes: pd.DataFrame) -> Plot:
    """`field_shapes`: a dot for each unit, and a bar at each layer's median."""
    figure, (panels,) = canvas(1, 4, 3.3)
    labels = {
        "orientation_index": "orientation index (0 to 1)",
        "gabor_r2": "Gabor fit (adjusted R²)",
        "dog_r2": "centre-surround fit (adjusted R²)",
        "variability": "variability (share of power)",
    }
    layers = shapes.groupby("layer", sort=False)
    for axes, (column, label) in zip(panels, labels.items(), strict=True):
        for place, (_, units) in enumerate(layers):
            scores = units[column].dropna().clip(lower=0)
            spread = place + np.linspace(-0.25, 0.25, len(scores))
            axes.plot(spread, scores, ".", c=BLUE, alpha=0.6, clip_on=False)
            axes.plot([place - 0.35, place + 0.35], [scores.median()] * 2, c="k")
        name_columns(axes, shapes["layer"].unique(), "layer")
        axes.set(ylabel=label, ylim=(0, 1))
    return figure


def plot_tuning(curves: pd.DataFrame) -> Plot:
    """`tuning_curves`: a line of pixels for each unit, scaled to its peak and sorted by it."""
    layers = curves["layer"].unique()
    figure, panels = canvas(len(layers), 4, 0.9 + 1.05 * len(layers), sharex="col", sharey="row")
    for row, layer in zip(panels, layers, strict=True):
        for axes, feature in zip(row, _FEATURE_LABELS, strict=True):
            chosen = curves[(curves["layer"] == layer) & (curves["feature"] == feature)]
            table = chosen.pivot(index="unit", columns="level", values="response")
            peak = table.abs().max(axis=1)
            scaled = table.div(peak.where(peak > 1e-6), axis=0).to_numpy()
            order = np.argsort(np.where(peak > 1e-6, table.to_numpy().argmax(1), np.inf))
            colours = colormaps["RdBu_r"].with_extremes(bad="0.8")
            style = {"vmin": -1, "vmax": 1, "aspect": "auto", "interpolation": "nearest"}
            image = axes.imshow(scaled[order], colours, **style)
            every = 3 if table.shape[1] > 6 else 2
            levels = [f"{level:.{3 if level > 1 else 2}g}" for level in table.columns[::every]]
            axes.set_xticks(range(0, table.shape[1], every), levels)
        row[0].set_ylabel(f"{layer}\n(unit rank)")
        row[0].set_yticks([0, len(table) - 1])
    for axes, label in zip(panels[-1], _FEATURE_LABELS.values(), strict=True):
        axes.set_xlabel(label)
    label = "response less that to grey\n(share of the curve's peak)"
    figure.colorbar(image, ax=panels, label=label, aspect=40)
    return figure


def plot_linearity(linearity: pd.DataFrame) -> Plot:
    """`linearity`: the median unit of each layer, and the quartiles."""
    figure, ((axes,),) = canvas(height=3)
    _by_layer(axes, linearity, "r2", "lower_quartile", "upper_quartile")
    axes.set(ylabel="linearity (held-out R²)", ylim=(min(0, axes.get_ylim()[0]), 1.03))
    return figure


def plot_separability(separability: pd.DataFrame) -> Plot:
    """`class_separability`: the mean over pairs of looks, and their range."""
    figure, ((axes,),) = canvas(height=3)
    _by_layer(axes, separability, "accuracy", "worst_pair", "best_pair")
    axes.axhline(0.5, c=GREY, ls="--", label="chance")
    axes.set(ylabel="accuracy (share correct)", ylim=(0.3, 1.03))
    axes.legend(frameon=False, loc="lower right")
    return figure


def _by_layer(axes: Axes, table: pd.DataFrame, middle: str, low: str, high: str) -> None:
    axes.vlines(range(len(table)), table[low], table[high], BLUE, alpha=0.4, lw=4)
    axes.plot(range(len(table)), table[middle], "o-", c=BLUE)
    name_columns(axes, table["layer"], "layer")


def plot_attribution(attribution: Attribution) -> Plot:
    """`integrated_gradients`: each frame above its pixels' parts of the value."""
    table, frames, pixels = attribution
    height = min(6.0, 0.9 + 12 / len(frames))
    figure, panels = canvas(2, len(frames), height, sharex=True, sharey=True)
    maps = pixels.sum(-1)
    limit = np.percentile(abs(maps), 99.8) or 1
    for (above, below), frame, parts, step in zip(
        panels.T, frames, maps, table.itertuples(), strict=True
    ):
        above.imshow(frame)
        above.set_title(f"value {step.value:.1f}, baseline {step.baseline_value:.1f}", size=10)
        image = below.imshow(parts, "RdBu_r", vmin=-limit, vmax=limit)
        below.set_xlabel("x (pixels)")
    for axes in panels[:, 0]:
        axes.set_ylabel("y (pixels)")
    figure.colorbar(image, ax=panels, label="part of value (reward units per pixel)", extend="both")
    return figure


def plot_psychometrics(curves: pd.DataFrame) -> Plot:
    """`psychometric_curves`, averaged over the looks that nourish and over those that poison."""
    valences = curves.groupby(np.where(curves["item_value"] > 0, "nourishment", "poison"))
    figure, panels = canvas(2, len(valences), 5.2, sharex=True, sharey="row")
    for (turning, valuing), (valence, rows) in zip(panels.T, valences, strict=True):
        for contrast, same in rows.groupby("contrast"):
            at = same.groupby("distance")
            style = {"c": colormaps["viridis_r"](0.1 + 0.9 * contrast**0.5), "fmt": "o-", "ms": 4}
            for axes, name in [(turning, "towards"), (valuing, "value_change")]:
                mean, error = at[name].mean(), at[f"{name}_sem"].agg(np.linalg.norm) / at.size()
                axes.errorbar(mean.index, mean, error, label=f"{contrast:g}", **style)
        turning.set(title=valence, ylim=(-0.03, 1.03))
        valuing.set(xlabel="distance (map units)", xscale="log")
        valuing.set_xticks(mean.index, [f"{distance:g}" for distance in mean.index])
        valuing.minorticks_off()
        valuing.yaxis.set_major_locator(MaxNLocator(5))
    panels[0, 0].set_ylabel("turns towards it (share)")
    panels[1, 0].set_ylabel("value change (reward units)")
    entries = panels[0, 0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside right center", title="contrast\n(0 to 1)", frameon=False)
    return figure
