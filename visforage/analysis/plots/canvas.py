"""What every figure shares: its size, colours and labels."""

import io
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from visforage.analysis.variables import UNITS

BLUE, ORANGE, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#6B6B6B"
WIDTH_INCHES = 10.0
DOTS_PER_INCH = 130


class Plot(Figure):
    """A figure that shows itself in a notebook, whatever the backend."""

    def png(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=DOTS_PER_INCH)
        return buffer.getvalue()

    _repr_png_ = png


def canvas(
    rows: int = 1, columns: int = 1, height: float = 3.4, **options: Any
) -> tuple[Plot, np.ndarray]:
    """A figure `height` inches high, and its axes as (rows, columns)."""
    figure = Plot((WIDTH_INCHES, height), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options)
    for each in axes.flat:
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def literal(text: object) -> str:
    """A user's name as Matplotlib must be given it, or dollar signs would start mathematics."""
    return str(text).replace("$", r"\$")


def words(name: object, unit: bool = False) -> str:
    """A column's name for a label: `poison_distance` becomes `poison distance (map units)`."""
    text = literal(name).replace("_", " ")
    return f"{text} ({UNITS[str(name)]})" if unit and name in UNITS else text


def name_rows(axes: Axes, names: Iterable[object], label: str) -> None:
    """Label positions 0, 1, ... of the vertical axis, from the top down."""
    labels = [literal(name) for name in names]
    axes.set_yticks(range(len(labels)), labels)
    axes.set(ylabel=label, ylim=(len(labels) - 0.5, -0.5))


def name_columns(axes: Axes, names: Iterable[object], label: str) -> None:
    labels = [literal(name) for name in names]
    axes.set_xticks(range(len(labels)), labels, rotation=30, ha="right", rotation_mode="anchor")
    axes.set(xlabel=label, xlim=(-0.5, len(labels) - 0.5))


def heatmap(table: pd.DataFrame, rows: str, columns: str, measure: str) -> Plot:
    """Scores from 0 to 1, each written in its cell."""
    figure, ((axes,),) = canvas(height=1.7 + 0.36 * len(table))
    image = axes.imshow(table.to_numpy(float), "Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), score in np.ndenumerate(table.to_numpy(float)):
        text = "n/a" if np.isnan(score) else f"{round(score, 2) + 0:.2f}".replace("-", "−")
        axes.text(column, row, text, ha="center", va="center", c="w" if score > 0.6 else "k")
    name_rows(axes, table.index, rows)
    name_columns(axes, table.columns, columns)
    figure.colorbar(image, label=measure)
    return figure
