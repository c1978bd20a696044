"""A self-contained page of sections, each a sentence, a figure and its tables."""

import base64
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import pandas as pd

from visforage.analysis.checks import TooLittleData
from visforage.analysis.plots.canvas import Plot
from visforage.errors import InputError
from visforage.folders import replacing
from visforage.trials.outputs import as_csv

_MOST_ROWS_SHOWN = 60
_SIGNATURE = '<meta name="generator" content="visforage'


@dataclass
class Result:
    figure: Plot
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class Section(NamedTuple):
    part: str
    title: str
    reading: str
    make: Callable[[Any], Result]
    applies: Callable[[Any], bool] = lambda subject: True


class Sections[S](list[Section]):
    """Sections about one kind of subject, in the order in which they are added."""

    def add(
        self, part: str, title: str, reading: str, applies: Callable[[S], bool] = lambda _: True
    ) -> Callable[[Callable[[S], Result]], None]:
        return lambda make: self.append(Section(part, title, reading, make, applies))


class Document:
    """`index.html` and `tables/*.csv`. It replaces an earlier page, and refuses any other file."""

    def __init__(self, folder: Path) -> None:
        self.path = page = folder / "index.html"
        earlier = page.read_text(encoding="utf-8", errors="replace") if page.exists() else ""
        if _SIGNATURE not in earlier:
            for path in (page, folder / "tables"):
                if path.exists() and (path.is_file() or any(path.iterdir())):
                    raise InputError(f"{path} is not part of a report. Choose another --out.")
        folder.mkdir(parents=True, exist_ok=True)
        self.tables: dict[str, pd.DataFrame] = {}
        self.skipped: dict[str, str] = {}
        self._earlier_tables = re.findall(r'download="(\w+\.csv)"', earlier)
        self._shown: list[dict[str, Any]] = []

    def fill(
        self,
        sections: Iterable[Section],
        subject: object,
        on_progress: Callable[[str], None] = lambda _: None,
    ) -> None:
        for section in filter(lambda each: each.applies(subject), sections):
            on_progress(section.title)
            try:
                result = section.make(subject)
            except TooLittleData as cause:
                self.skipped[section.title] = str(cause)
                self._shown.append({**section._asdict(), "notes": [str(cause)]})
                continue
            self.tables |= result.tables
            figure = base64.b64encode(result.figure.png()).decode()
            views = {name: _view(table) for name, table in result.tables.items()}
            self._shown.append(
                {**section._asdict(), "notes": result.notes, "figure": figure, "tables": views}
            )

    def write(self, name: str, facts: Mapping[str, str]) -> None:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, ""), autoescape=True
        )
        html = templates.get_template("page.html").render(
            name=name, facts=facts, sections=self._shown, version=version("visforage")
        )
        (folder := self.path.parent / "tables").mkdir(exist_ok=True)
        for earlier in self._earlier_tables:
            (folder / earlier).unlink(missing_ok=True)
        with replacing(self.path) as partial:
            partial.write_text(html, encoding="utf-8")
        for title, table in self.tables.items():
            (folder / f"{title}.csv").write_bytes(as_csv(table, "%.7g"))


def _view(table: pd.DataFrame) -> dict[str, Any]:
    def number(value: float) -> str:
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

    html = table.head(_MOST_ROWS_SHOWN).to_html(
        index=False, border=0, na_rep="", float_format=number
    )
    csv = base64.b64encode(as_csv(table, "%.7g")).decode()
    return {"html": html, "csv": csv, "rows": len(table), "cut": len(table) > _MOST_ROWS_SHOWN}
