"""Write tables and figures without losing anything."""

from pathlib import Path
from typing import Any

import pandas as pd
lazy from matplotlib.figure import Figure

from visforage.errors import InputError
from visforage.folders import replacing

_FIGURE_TYPES = (".png", ".pdf", ".svg")


def check_destinations(table: Path | None, figure: Path | None, source: Path) -> None:
    """Refuse, before any work is done, a path that cannot be written or that is the input."""
    if figure and figure.suffix.lower() not in _FIGURE_TYPES:
        raise InputError(f"--plot {figure}: end the name with {', '.join(_FIGURE_TYPES)}.")
    if table and figure and table.resolve() == figure.resolve():
        raise InputError(f"--out and --plot are both {table}. Give each its own file.")
    for path in filter(None, (table, figure)):
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"{path}: give the name of a file in a folder that exists.")
        if path.exists() and source.exists() and path.samefile(source):
            raise InputError(f"{path} is the input, and would be lost. Write to another file.")


def _as_text(cell: Any) -> Any:
    risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if risky else cell


def as_csv(table: pd.DataFrame, float_format: str | None = None) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = table.select_dtypes(exclude="number").astype(object).map(_as_text)
    guarded = table.assign(**text).rename(columns=_as_text)
    return guarded.to_csv(index=False, float_format=float_format).encode()


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a CSV file."""
    with replacing(path) as partial:
        partial.write_bytes(as_csv(table))


def write_figure(figure: Figure, path: Path) -> None:
    """Write an image of the type that the name ends with."""
    with replacing(path) as partial:
        figure.savefig(partial, dpi=150)
