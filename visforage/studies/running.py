"""Run a study from start to finish, or from wherever it stopped."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

lazy import pandas as pd

from visforage.errors import InputError
from visforage.studies.local import describe, run_locally
from visforage.studies.plan import plan_study
from visforage.studies.worker import log_file
lazy from visforage.studies.results import write_results
lazy from visforage.studies.slurm import Slurm, submit


@dataclass(frozen=True)
class Outcome:
    """How a call to `study` went."""

    folder: Path
    """Holds `results.csv` and `index.html`."""
    table: pd.DataFrame
    """A row for each run and measure."""
    runs: int
    finished: int
    failed: dict[str, Path]
    """The log of each run that ended unfinished."""
    job: str | None = None
    """Slurm's number for the array."""


def study(
    name: str | Path,
    out: str | Path = "studies",
    *,
    scale: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    slurm: Slurm | None = None,
    progress: bool = True,
) -> Outcome:
    """Train and measure what is unfinished, `jobs` at a time, and write the table and report.

    A run that fails does not stop the others. Ctrl-C saves those in progress.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs is {jobs}. Use 1 or more.")
    plan, job = plan_study(name, out, scale, overrides), None
    if slurm:
        job = submit(plan, slurm)
    else:
        run_locally(plan, jobs, progress)
    left = {describe(*run): log_file(run[1]) for run in plan.runs if not run[1].finished}
    failed = {} if slurm and not slurm.wait else left
    return Outcome(
        plan.folder, write_results(plan), len(plan.runs), len(plan.runs) - len(left), failed, job
    )
