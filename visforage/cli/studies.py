"""`study`."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from visforage.cli.common import Json, Overrides, emit, parse_overrides
from visforage.errors import InputError
lazy from visforage.engine.affinity import usable_cpus
lazy from visforage.runs.folder import RunFolder
lazy from visforage.studies import running
lazy from visforage.studies.local import describe
lazy from visforage.studies.plan import Plan, plan_study
lazy from visforage.studies.slurm import Slurm

_SLURM_OPTIONS = ("partition", "account", "minutes", "cpus", "gpus", "gigabytes", "wait")


def study(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="A built-in name or a YAML file.")],
    out: Annotated[Path, typer.Option(help="Studies in one folder share their runs.")] = Path(
        "studies"
    ),
    scale: Annotated[
        str | None, typer.Option(help="One of the study's scales, such as paper.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the runs and estimate the time.")
    ] = False,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Runs at once. [default: one a core or GPU]")
    ] = None,
    slurm: Annotated[bool, typer.Option("--slurm", help="Submit a job array.")] = False,
    partition: Annotated[str | None, typer.Option(help="With --slurm.")] = None,
    account: Annotated[str | None, typer.Option(help="With --slurm.")] = None,
    minutes: Annotated[
        int, typer.Option("--minutes", "--time", help="With --slurm: each job's time limit.")
    ] = 240,
    cpus: Annotated[int, typer.Option(min=1, help="With --slurm: for each run.")] = 4,
    gpus: Annotated[int, typer.Option(min=0, max=1, help="With --slurm: for each run.")] = 0,
    gigabytes: Annotated[int, typer.Option(min=1, help="With --slurm: for each run.")] = 8,
    wait: Annotated[bool, typer.Option("--wait", help="With --slurm: until all jobs end.")] = False,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Train and measure a grid of scenarios, agents and seeds. Run it again to continue."""
    changes, cluster = parse_overrides(overrides), None
    for option in () if slurm else _SLURM_OPTIONS:
        if (source := context.get_parameter_source(option)) and source.name == "COMMANDLINE":
            raise InputError(f"--{option} is for a cluster. Add --slurm, or leave it out.")
    if dry_run:
        return _list(plan_study(name, out, scale, changes), as_json)
    if slurm:
        cluster = Slurm(partition, minutes, cpus, gpus, gigabytes, account, wait)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        done = running.study(name, out, scale=scale, overrides=changes, jobs=jobs, slurm=cluster)
    except KeyboardInterrupt:
        print("Stopped. Give the same command to continue.", file=sys.stderr)
        raise typer.Exit(130) from None
    for run, log in done.failed.items():
        last = log.read_text(errors="replace").strip().rpartition("\n")[2] if log.exists() else ""
        print(f"error: {run} did not finish: {last} (see {log})", file=sys.stderr)
    files = {"table": done.folder / "results.csv", "report": done.folder / "index.html"}
    text = f"{done.finished} of {done.runs} runs are finished: {files['report']}"
    if done.job and not wait:
        text += f"\nSlurm's job {done.job} has the rest, and adds each result as it comes."
    emit({**vars(done), **files}, text, as_json)
    raise typer.Exit(1 if done.failed else 0)


def _list(plan: Plan, as_json: bool) -> None:
    work = sum(order.core_seconds(RunFolder(order.folder).frames) for order in plan.unfinished)
    runs, lines = [], []
    for labels, order in plan.runs:
        state = "finished" if order.finished else "begun" if order.folder.exists() else "new"
        runs.append(
            {
                "cell": labels,
                "seed": order.config.seed,
                "frames": order.frames,
                "run": order.folder,
                "state": state,
            }
        )
        lines.append(f"{state:9}{order.frames:>15,} frames  {describe(labels, order)}")
    hours = work / usable_cpus() / 3600
    lines.append(
        f"{len(plan.unfinished)} runs to do: roughly {hours:,.1f} hours on {usable_cpus()} CPUs."
    )
    emit({"runs": runs, "to_do": len(plan.unfinished), "hours": hours}, "\n".join(lines), as_json)
