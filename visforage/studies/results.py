"""A study's tidy table, and its report."""

import fcntl
import json
import os
import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter
from scipy.special import stdtrit

from visforage.analysis.checks import TooLittleData
from visforage.analysis.plots.behaviour import REFERENCE_STYLES
from visforage.analysis.plots.canvas import BLUE, canvas, literal, name_rows, words
from visforage.analysis.report.document import Document, Result, Section
from visforage.errors import InputError, suggest
from visforage.studies.local import describe
from visforage.studies.plan import Plan
from visforage.studies.spec import RESERVED
from visforage.trials.outputs import write_table

_HEADLINES = {"lifespan_mean": "lifespan (tics)", "reward_mean": "reward a trial"}
_CURVES = {"lifespan_tics": "training lifespan (tics)", "reward_per_trial": "reward a trial"}
_CURVE_POINTS = 40
_MOST_CELLS_DRAWN = 60
_INTERVALS = "Small dots are seeds, and bars are 95% intervals of their mean (Student's t)."


def load_study(path: str | Path) -> pd.DataFrame:
    """A study's `results.csv`, from its folder: the axes, `seed`, `source`, `measure`, `value`."""
    file = Path(path).expanduser()
    file = file / "results.csv" if file.is_dir() else file
    if not file.is_file():
        raise InputError(f"{path} holds no results.csv. Give the folder that `study` named.")
    table = pd.read_csv(file, dtype=str, keep_default_na=False)
    table = table.replace(
        r"^'(?=[=+\-@\t\r])", "", regex=True
    )  # it kept a name from being a formula
    return table.astype({"seed": int, "frames_learned": int, "value": float})


def summarise(table: pd.DataFrame) -> pd.DataFrame:
    """For each cell and measure: `seeds`, `mean`, `sd`, and a 95% interval from `low` to `high`."""
    keys = [name for name in table if name not in ("seed", "run", "frames_learned", "value")]
    summary = table.groupby(keys, sort=False)["value"].agg(seeds="count", mean="mean", sd="std")
    reach = stdtrit(summary["seeds"] - 1, 0.975) * summary["sd"] / np.sqrt(summary["seeds"])
    return summary.assign(low=summary["mean"] - reach, high=summary["mean"] + reach).reset_index()


def write_results(plan: Plan) -> pd.DataFrame:
    """Gather whatever has been measured so far."""
    plan.folder.mkdir(parents=True, exist_ok=True)
    turn = os.open(plan.folder, os.O_RDONLY)
    try:
        fcntl.flock(turn, fcntl.LOCK_EX)  # cluster jobs can end together
        table, notes = _gather(plan)
        document = Document(plan.folder)
        write_table(table, plan.folder / "results.csv")
        document.fill(_sections(plan, table), plan)
        finished = sum(order.finished for _, order in plan.runs)
        facts = {
            "Question": plan.study.description,
            "Runs": f"{finished} of {len(plan.runs)} finished; seeds {list(plan.study.seeds)}",
            "Not measured": " ".join(notes),
        }
        document.write(plan.name, facts)
    finally:
        os.close(turn)
    return table


def _gather(plan: Plan) -> tuple[pd.DataFrame, list[str]]:
    rows, notes = [], []
    for labels, order in plan.runs:
        for source, file in order.result_files().items():
            result = json.loads(file.read_bytes()) if file.exists() else {}
            run = (
                *labels.values(),
                order.config.seed,
                order.folder.name,
                result.get("frames"),
                source,
            )
            rows += [(*run, *pair) for pair in result.get("measures", {}).items()]
            notes += [f"{describe(labels, order)}: {result['note']}"] if "note" in result else []
    table = pd.DataFrame(rows, columns=[*plan.study.grid, *RESERVED])
    return table.dropna(subset="value").reset_index(drop=True), notes


def _sections(plan: Plan, table: pd.DataFrame) -> list[Section]:
    sections = [
        Section(
            "Results",
            label.capitalize(),
            f"{_INTERVALS} Ticks are the reference foragers in the same niche.",
            partial(_compare, table, measure),
        )
        for measure, label in _HEADLINES.items()
        if measure in set(table["measure"])
    ]
    for measure in plan.study.figures:
        sections.append(Section("Results", measure, _INTERVALS, partial(_compare, table, measure)))
        if sections[0].title.startswith("Lifespan"):
            reading = "Each dot is a run, in its first evaluation."
            sections.append(
                Section(
                    "Trade-offs",
                    f"Lifespan against {measure}",
                    reading,
                    partial(_against, table, measure),
                )
            )
    reading = "Each line is one seed, averaged over the lives that ended in training."
    sections.append(Section("Learning", "Learning curves", reading, _curves))
    return sorted(sections, key=lambda section: section.part != "Results")


def _cells(table: pd.DataFrame, axes: list[str]) -> pd.Series:
    """Each row's cell, in words."""
    return pd.Series([", ".join(row) or "agent" for row in table[axes].to_numpy()], table.index)


def _rows_of(table: pd.DataFrame, measure: str) -> pd.DataFrame:
    if (rows := table[table["measure"] == measure]).empty:
        raise TooLittleData(
            f"No run has {measure!r}. {suggest(measure, table['measure'].unique())}"
        )
    return rows


def _compare(table: pd.DataFrame, measure: str, plan: Plan) -> Result:
    figure, ((axes,),) = canvas()
    summary = draw_cells(axes, table, measure)
    figure.set_figheight(max(2.4, 1.2 + 0.34 * min(len(summary), _MOST_CELLS_DRAWN)))
    if measure in _HEADLINES:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return Result(figure, {re.sub(r"\W", "_", measure): summary})


def draw_cells(axes: Axes, table: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Draw one measure's seeds, mean and interval in a row for each cell. Returns their summary."""
    rows = _rows_of(table, measure)
    keys = [name for name in table if name not in RESERVED]
    keys += ["source"] * (rows["source"].nunique() > 1)
    summary = summarise(rows)
    place = {cell: n for n, cell in enumerate(_cells(summary, keys)[:_MOST_CELLS_DRAWN])}
    shown = summary.head(len(place))
    axes.hlines(shown.index, shown["low"], shown["high"], BLUE)
    axes.plot(shown["mean"], shown.index, "o", c=BLUE, zorder=4)
    axes.plot(rows["value"], _cells(rows, keys).map(place) + 0.2, ".", c="k", ms=4)
    if measure in _HEADLINES:
        references = table[table["measure"].str.startswith("reference/")].groupby(
            "measure", sort=False
        )
        for (name, each), (colour, _) in zip(references, REFERENCE_STYLES, strict=False):
            label = f" {name.removeprefix('reference/')}"
            axes.plot(
                each["value"],
                _cells(each, keys).map(place),
                "|",
                c=colour,
                ms=14,
                mew=2,
                label=label,
            )
    name_rows(axes, place, literal(", ".join(keys)))
    axes.set_xlabel(_HEADLINES.get(measure, words(measure)))
    return summary


def _against(table: pd.DataFrame, measure: str, plan: Plan) -> Result:
    lifespans = _rows_of(table, "lifespan_mean").groupby("run")["value"].first()
    rows = _rows_of(table, measure).drop_duplicates([*plan.study.grid, "run"])
    figure, ((axes,),) = canvas()
    for cell, runs in rows.groupby(_cells(rows, list(plan.study.grid)), sort=False):
        axes.plot(runs["value"], runs["run"].map(lifespans), "o", label=f" {literal(cell)}")
    references = table[table["measure"].str.startswith("reference/")].groupby("measure", sort=False)
    for (name, each), (colour, style) in zip(references, REFERENCE_STYLES, strict=False):
        if each["value"].nunique() == 1:  # cells in different niches have no common line
            label = f" {name.removeprefix('reference/')} forager"
            axes.axhline(each["value"].iloc[0], c=colour, ls=style, lw=1, label=label)
    axes.set(xlabel=words(measure), ylabel="lifespan (tics)", ylim=(0, None))
    axes.legend(
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        title=literal(", ".join(plan.study.grid)),
    )
    return Result(figure)


def _curves(plan: Plan) -> Result:
    parts = []
    for labels, order in plan.runs:
        if order.finished and (file := order.folder / "progress.csv").exists():
            rows = pd.read_csv(file).query("lives > 0")
            # A run ends a little past its budget, on too few lives for a point of their own.
            frames = rows["frames"].clip(upper=order.frames)
            name, bins = rows.columns[3], frames * _CURVE_POINTS // (order.frames + 1)
            totals = rows.assign(total=rows[name] * rows["lives"]).groupby(bins)
            curve = {
                "frames": totals["frames"].max(),
                "value": totals["total"].sum() / totals["lives"].sum(),
            }
            cell = ", ".join(labels.values()) or "agent"
            parts.append(
                pd.DataFrame({"cell": cell, "seed": order.config.seed, "measure": name, **curve})
            )
    if not parts or (curves := pd.concat(parts, ignore_index=True)).empty:
        raise TooLittleData("No run has finished learning to forage.")
    figure, panels = canvas(curves["measure"].nunique(), 1, 3.8 * curves["measure"].nunique())
    for axes, (measure, own) in zip(panels.flat, curves.groupby("measure"), strict=True):
        for number, (cell, seeds) in enumerate(
            list(own.groupby("cell", sort=False))[:_MOST_CELLS_DRAWN]
        ):
            style = {"c": f"C{number % 10}", "ls": ["-", "--", ":"][number // 10 % 3], "lw": 1}
            for index, (_, line) in enumerate(seeds.groupby("seed")):
                axes.plot(
                    line["frames"],
                    line["value"],
                    label=None if index else f" {literal(cell)}",
                    **style,
                )
        axes.set(xlabel="frames", ylabel=_CURVES[measure])
        axes.xaxis.set_major_formatter(EngFormatter())
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return Result(figure, {"learning_curves": curves})
