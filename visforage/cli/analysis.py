"""`record`, `encounters` and `analyze`."""

import sys
import time
from pathlib import Path
from typing import Annotated

import typer
lazy from rich.console import Console

from visforage.cli.common import (
    Exemplars,
    Json,
    OtherScenario,
    Overrides,
    PolicyName,
    Seed,
    TrustCode,
    emit,
    parse_overrides,
)
lazy from visforage.analysis.encounters import encounter_table
lazy from visforage.analysis.report import page
lazy from visforage.runs import recording_writer
lazy from visforage.runs.recording import ABOUT_FILE, load_recording
lazy from visforage.trials.outputs import check_destinations, write_table


def record(
    run: Annotated[Path | None, typer.Argument(help="A run folder.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="A new folder. [default: in RUN/recordings/]")
    ] = None,
    lives: Annotated[
        int | None, typer.Option(min=1, help="Each is run to its end. [default: 30]")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="Begin no new life after this many steps.")
    ] = None,
    frames: Annotated[bool, typer.Option("--frames", help="Store what the agent saw.")] = False,
    layers: Annotated[
        list[str] | None,
        typer.Option("--layer", metavar="NAME", help="Store its activity; can be repeated."),
    ] = None,
    policy: PolicyName = None,
    scenario: OtherScenario = None,
    seed: Seed = 0,
    exemplars: Exemplars = None,
    overrides: Overrides = None,
    trust_code: TrustCode = False,
    as_json: Json = False,
) -> None:
    """Run an agent in fresh worlds, and store every step."""
    with Console(stderr=True).status("Recording") as status:
        recording = recording_writer.record(
            run,
            out,
            lives=lives,
            steps=steps,
            frames=frames,
            layers=layers or (),
            policy=policy,
            scenario=scenario,
            overrides=parse_overrides(overrides),
            seed=seed,
            exemplars=exemplars,
            trust_code=trust_code,
            on_progress=lambda done: status.update(f"Recorded {done:,} steps"),
        )
    about = recording.about
    result = {"recording": recording.path, "lives": about.lives, "steps": about.steps}
    emit(result, f"{recording.path}: {about.lives:,} lives, {about.steps:,} steps", as_json)


def encounters(
    recording: Annotated[Path, typer.Argument(help="A recording's folder.")],
    out: Annotated[Path | None, typer.Option(help="[default: RECORDING/encounters.csv]")] = None,
    as_json: Json = False,
) -> None:
    """Write a table of each item met and whether it was eaten, for `fit`."""
    loaded, out = load_recording(recording), out or recording / "encounters.csv"
    check_destinations(out, None, recording / ABOUT_FILE)
    write_table(table := encounter_table(loaded), out)
    result = {"table": out, "encounters": len(table), "eaten": int(table["eaten"].sum())}
    emit(result, f"{out}: {len(table):,} encounters, {result['eaten']:,} eaten", as_json)


def analyze(
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    out: Annotated[Path | None, typer.Option(help="A folder. [default: RUN/report]")] = None,
    lives: Annotated[
        int | None, typer.Option(min=1, help="[default: 100, or about 6,000 steps' worth]")
    ] = None,
    scenario: OtherScenario = None,
    seed: Seed = 0,
    exemplars: Exemplars = None,
    overrides: Overrides = None,
    trust_code: TrustCode = False,
    as_json: Json = False,
) -> None:
    """Write a report on what an agent does, values and sees."""
    start = time.perf_counter()
    report = page.analyze(
        run,
        out,
        lives=lives,
        scenario=scenario,
        overrides=parse_overrides(overrides),
        seed=seed,
        exemplars=exemplars,
        trust_code=trust_code,
        on_progress=lambda stage: print(stage, file=sys.stderr),
    )
    for title, cause in report.skipped.items():
        print(f"warning: {title}: {cause}", file=sys.stderr)
    result = {
        "report": report.path,
        "lives": report.lives,
        "steps": report.steps,
        "tables": list(report.tables),
        "skipped": report.skipped,
        "seconds": time.perf_counter() - start,
    }
    emit(result, str(report.path), as_json)
