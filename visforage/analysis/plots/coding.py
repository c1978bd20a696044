"""Figures of efficient coding."""

import numpy as np
import pandas as pd

from visforage.analysis.coding import Reconstructions
from visforage.analysis.plots.canvas import BLUE, ORANGE, Plot, canvas, name_columns


def plot_sparsity(table: pd.DataFrame) -> Plot:
    """`sparsity`."""
    figure, ((level, sparse),) = canvas(1, 2, 3)
    level.bar(range(len(table)), table["mean_activity"], color=BLUE)
    for name, colour in [("population", BLUE), ("lifetime", ORANGE)]:
        sparse.plot(table[f"{name}_sparseness"], "o-", c=colour, label=name)
    level.set_ylabel("mean absolute activity")
    sparse.set(ylabel="sparseness (0 to 1)", ylim=(0, 1))
    sparse.legend(frameon=False)
    for axes in (level, sparse):
        name_columns(axes, table["layer"], "layer")
    return figure


def plot_reconstructions(result: Reconstructions, count: int = 6) -> Plot:
    """Frames from the plainest to the most unusual, above what the decoder drew."""
    frames = result.frames
    oddness = np.square(frames - frames.mean(0, np.float32)).mean((1, 2, 3)).argsort()
    chosen = oddness[(np.linspace(0.2, 0.99, count) * len(frames)).astype(int)]
    figure, panels = canvas(2, count, 0.3 + 15 / count)
    for row, label, images in zip(
        panels, ("seen", "redrawn"), (frames, result.redrawn), strict=True
    ):
        for axes, index in zip(row, chosen, strict=True):
            axes.imshow(images[index])
            axes.set(xticks=[], yticks=[])
        row[0].set_ylabel(label)
    return figure
