"""Figures of decoding, trajectories and the likeness of layers."""

import pandas as pd
from matplotlib.colors import Normalize

from visforage.analysis.checks import TooLittleData, require_columns
from visforage.analysis.plots.canvas import GREY, Plot, canvas, heatmap, literal, words
from visforage.analysis.population.geometry import Trajectories


def plot_decoding(decoding: pd.DataFrame) -> Plot:
    """`decode_layers`. A star marks p ≤ 0.05 against the permutations."""
    scores, p = (
        decoding.pivot(index="variable", columns="layer", values=name)
        .loc[decoding["variable"].unique(), decoding["layer"].unique()]
        .rename(index=lambda name: str(name).replace("_", " "))
        for name in ("score", "p")
    )
    measures = " or ".join(decoding["measure"].dropna().unique()).replace("r2", "R²")
    figure = heatmap(scores, "variable", "layer", f"held-out {measures} (0 to 1)")
    for text, above in zip(figure.axes[0].texts, (p <= 0.05).to_numpy().flat, strict=True):
        text.set_text(text.get_text() + "*" * bool(above))
    return figure


def plot_trajectories(
    trajectories: Trajectories, colours: tuple[str, ...] = ("satiety", "nourishment_bearing")
) -> Plot:
    """`pca_trajectories` in the first two components, once for each column in `colours`."""
    layer, table, explained = trajectories
    if len(explained) < 2:
        raise TooLittleData(f"{layer} has only one component, and a trajectory needs two.")
    require_columns(table, colours)
    figure, (panels,) = canvas(1, len(colours), 3.9, sharex=True, sharey=True)
    labels = [f"{layer} PC{n + 1} (activity; {explained[n]:.0%} of variance)" for n in (0, 1)]
    for axes, name in zip(panels, colours, strict=True):
        for _, life in table.groupby("life"):
            axes.plot(life["pc1"], life["pc2"], c=GREY, lw=0.3, alpha=0.5, zorder=0)
        signed = name.endswith("bearing")
        style = {"cmap": "coolwarm", "norm": Normalize(-45, 45)} if signed else {}
        dots = axes.scatter(table["pc1"], table["pc2"], 7, table[name], **style)
        figure.colorbar(dots, label=words(name, unit=True))
        axes.set_xlabel(labels[0])
    panels[0].set_ylabel(labels[1])
    return figure


def plot_cka(likeness: pd.DataFrame, rows: str = "layer", columns: str = "layer") -> Plot:
    """`cka`. `rows` and `columns` label the axes, for example with two agents' names."""
    return heatmap(likeness, literal(rows), literal(columns), "linear CKA (0 to 1)")
