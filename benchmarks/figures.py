"""Draw the figures of docs/results.md.

python benchmarks/figures.py            # from the tables in docs/results
python benchmarks/figures.py studies    # also the receptive fields, from the runs in this folder
"""

import sys
from pathlib import Path

import visforage
from visforage import analysis
from visforage.analysis.plots.canvas import canvas
from visforage.studies.results import draw_cells

RESULTS = Path(__file__).parent.parent / "docs" / "results"
MEASURES = {
    "recurrence": ["lifespan_mean", "nourishment_share"],
    "complexity": ["lifespan_mean", "nourishment_share"],
    "diversity": ["lifespan_mean", "nourishment_share"],
    "satiety": ["lifespan_mean", "wasted_share", "still/full"],
    "representations": ["r2/value", "alone_r2/satiety", "alone_r2/tics_to_nourishment"],
    "bottleneck": ["orientation_index/ganglion", "dog_r2/ganglion", "orientation_index/v1"],
}
FIELDS_A_SEED = 4


def draw_table(file: Path) -> None:
    table, measures = visforage.load_study(file), MEASURES[file.stem.partition("-")[0]]
    figure, (panels,) = canvas(1, len(measures), sharey=True)
    # The panels share their labels, so each must have every cell.
    (cells,) = {
        len(draw_cells(axes, table, measure))
        for axes, measure in zip(panels, measures, strict=True)
    }
    for axes in panels:
        axes.label_outer()
    panels[0].set_ylabel("")
    if "lifespan_mean" in measures:
        figure.legend(loc="outside upper center", ncols=6, frameon=False)
    figure.set_figheight(1.2 + 0.32 * cells)
    file.with_suffix(".png").write_bytes(figure.png())


def draw_fields(file: Path, runs: Path) -> None:
    """The first ganglion cells of each seed that respond, each on its own colour scale."""
    table = visforage.load_study(file).drop_duplicates("run")
    cells = table.groupby(["brain.retina.ganglion.channels", "history"], sort=False)
    figure, rows = canvas(len(cells), FIELDS_A_SEED * table["seed"].nunique(), 0.8 * len(cells))
    for axes in rows.flat:
        axes.axis("off")
    for row, (cell, seeds) in zip(rows, cells, strict=True):
        row[0].text(-0.2, 0.5, ", ".join(cell), ha="right", transform=row[0].transAxes)
        for number, run in enumerate(seeds["run"]):
            fields = analysis.receptive_fields(visforage.load(runs / run), "ganglion").values
            responsive = [field.sum(-1) for field in fields if field.any()]
            print(*cell, run, f"{len(responsive)} of {len(fields)} respond")
            panels = row[number * FIELDS_A_SEED :][:FIELDS_A_SEED]
            for axes, field in zip(panels, responsive, strict=False):
                axes.imshow(field / abs(field).max(), "RdBu_r", vmin=-1, vmax=1)
    for axes, seed in zip(rows[0, ::FIELDS_A_SEED], table["seed"].unique(), strict=True):
        axes.set_title(f"seed {seed}", size=10)
    file.with_name(f"{file.stem}-fields.png").write_bytes(figure.png())


if __name__ == "__main__":
    for file in RESULTS.glob("*.csv"):
        if file.stem.partition("-")[0] in MEASURES:
            draw_table(file)
        if file.stem.startswith("bottleneck") and sys.argv[1:]:
            draw_fields(file, Path(sys.argv[1]) / "runs")
