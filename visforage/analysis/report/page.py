"""Record an agent, run every section, and write the page and its tables."""

import base64
import re
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from threadpoolctl import threadpool_limits

from visforage.analysis.checks import TooLittleData
from visforage.analysis.lifespans import reference_lifespans
from visforage.analysis.report.sections import SECTIONS, Subject
from visforage.errors import InputError
from visforage.folders import replacing
from visforage.runs.agent import Agent, load
from visforage.runs.recording_writer import record
from visforage.world.niche import ScenarioLike, build_niche

_MOST_LIVES = 100
_ENOUGH_STEPS = 6000
_MOST_ROWS_SHOWN = 60
_SIGNATURE = '<meta name="generator" content="visforage'


@dataclass(frozen=True, repr=False)
class Report:
    """What `analyze` wrote."""

    path: Path
    """The page. Its tables lie beside it, in `tables/`."""
    lives: int
    steps: int
    tables: dict[str, pd.DataFrame]
    skipped: dict[str, str]
    """For each section that had too little data, the cause."""

    def __repr__(self) -> str:
        return f"<Report {self.path}: {self.lives:,} lives, {len(self.tables)} tables>"


def analyze(
    run: str | Path | Agent,
    out: str | Path | None = None,
    *,
    lives: int | None = None,
    scenario: ScenarioLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    seed: int = 0,
    exemplars: str | None = None,
    on_progress: Callable[[str], None] = lambda stage: None,
) -> Report:
    """Write `index.html` and `tables/*.csv` in `out`, by default the run's `report/`.

    By default it records up to 100 fresh lives, and begins none after 6,000 steps. An earlier
    report in `out` is replaced; any other file there is left alone.
    """
    agent = run if isinstance(run, Agent) else load(run)
    niche = build_niche(scenario, overrides) if scenario else agent.run.niche(overrides)
    page = (agent.run.path / "report" if out is None else Path(out).expanduser()) / "index.html"
    earlier_tables = _earlier_tables(page)
    page.parent.mkdir(parents=True, exist_ok=True)
    tables: dict[str, pd.DataFrame] = {}
    skipped, shown = {}, []
    # Frames can be large, and a cluster's temporary folder is often small or held in memory.
    scratch_folder = tempfile.TemporaryDirectory(prefix=".recording-", dir=page.parent)
    # A small brain's matrices are too small to share out, and idle threads slow the rest down.
    with scratch_folder as scratch, threadpool_limits(None if agent.brain.spec.heavy else 1):
        on_progress("Recording")
        count, enough = (_MOST_LIVES, _ENOUGH_STEPS) if lives is None else (lives, None)
        worlds: dict[str, Any] = {"scenario": niche, "seed": seed, "exemplars": exemplars}
        with ThreadPoolExecutor(1) as pool:  # mostly engine time, which another core can take
            references = pool.submit(reference_lifespans, niche)
            recording = record(agent, scratch, lives=count, steps=enough, frames=True, **worlds)
        subject = Subject(agent, niche, recording, references.result(), seed)
        for section in SECTIONS:
            on_progress(section.title)
            try:
                result = section.make(subject)
            except TooLittleData as cause:
                skipped[section.title] = str(cause)
                shown.append({**section._asdict(), "notes": [str(cause)]})
                continue
            tables |= result.tables
            figure = base64.b64encode(result.figure.png()).decode()
            views = {name: _view(table) for name, table in result.tables.items()}
            shown.append(
                {**section._asdict(), "notes": result.notes, "figure": figure, "tables": views}
            )
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    html = templates.get_template("page.html").render(
        name=agent.run.path.resolve().name,
        agent=agent,
        about=recording.about,
        sections=shown,
        version=version("visforage"),
    )
    (folder := page.parent / "tables").mkdir(exist_ok=True)
    for name in earlier_tables:
        (folder / name).unlink(missing_ok=True)
    with replacing(page) as partial:
        partial.write_text(html, encoding="utf-8")
    for name, table in tables.items():
        (folder / f"{name}.csv").write_bytes(_csv(table))
    return Report(page, recording.about.lives, recording.about.steps, tables, skipped)


def _earlier_tables(page: Path) -> list[str]:
    """The files of the report that this one replaces. Anything else in its way is refused."""
    earlier = page.read_text(encoding="utf-8", errors="replace") if page.exists() else ""
    if _SIGNATURE not in earlier:
        for path in (page, page.parent / "tables"):
            if path.exists() and (path.is_file() or any(path.iterdir())):
                raise InputError(f"{path} is not part of a report. Choose another --out.")
    return re.findall(r'download="(\w+\.csv)"', earlier)


def _csv(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    guarded = table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    return guarded.to_csv(index=False, float_format="%.7g").encode()


def _view(table: pd.DataFrame) -> dict[str, Any]:
    def number(value: float) -> str:
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

    html = table.head(_MOST_ROWS_SHOWN).to_html(
        index=False, border=0, na_rep="", float_format=number
    )
    csv = base64.b64encode(_csv(table)).decode()
    return {"html": html, "csv": csv, "rows": len(table), "cut": len(table) > _MOST_ROWS_SHOWN}
