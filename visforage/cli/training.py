"""`train`, `resume` and `evaluate`."""

import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from visforage.cli.common import (
    Exemplars,
    Json,
    OtherScenario,
    Overrides,
    PolicyName,
    ScenarioName,
    Seed,
    emit,
    parse_overrides,
)

if TYPE_CHECKING:
    from visforage.training.supervisor import Training

Minutes = Annotated[float | None, typer.Option(help="Stop after learning for this long.")]


def train(
    scenario: ScenarioName,
    agent: Annotated[str, typer.Option(help="A preset's name or a YAML file.")] = "default",
    frames: Annotated[int | None, typer.Option(min=1, help="[default: 3000000]")] = None,
    minutes: Minutes = None,
    seed: Seed = 0,
    out: Annotated[Path | None, typer.Option(help="A new folder. [default: in runs/]")] = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Train an agent to stay alive in a scenario."""
    from visforage.training.supervisor import train

    changes = parse_overrides(overrides)
    _run(
        lambda: train(
            scenario, agent, frames=frames, minutes=minutes, seed=seed, out=out, overrides=changes
        ),
        as_json,
    )


def resume(
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    frames: Annotated[int | None, typer.Option(min=1, help="The new total.")] = None,
    minutes: Minutes = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Continue a run from its latest checkpoint."""
    from visforage.training.supervisor import resume

    changes = parse_overrides(overrides)
    _run(lambda: resume(run, frames=frames, minutes=minutes, overrides=changes), as_json)


def _run(training: Callable[[], "Training"], as_json: bool) -> None:
    from visforage.training.supervisor import Stopped

    try:
        done, stopped_by = training(), None
    except Stopped as stop:
        done, stopped_by = stop.training, stop.by
    text = f"{done.run}: {done.frames:,} frames"
    if done.frames_per_second:
        text += f", {done.seconds:.0f} s, {done.frames_per_second:,.0f} frames/s"
    if done.lifespan > 0:
        text += f", training lifespan {done.lifespan:,.0f} tics"
    emit({**asdict(done), "stopped_by": stopped_by and stopped_by.name}, text, as_json)
    if done.collapse:
        print(f"warning: {done.collapse}", file=sys.stderr)
    if stopped_by:
        print(f"Stopped and saved. Continue with: visforage resume {done.run}", file=sys.stderr)
        raise typer.Exit(128 + stopped_by)


def evaluate(
    run: Annotated[Path | None, typer.Argument(help="A run folder.")] = None,
    policy: PolicyName = None,
    scenario: OtherScenario = None,
    lives: Annotated[int, typer.Option(min=1, help="Each is run to its end.")] = 300,
    seed: Seed = 0,
    exemplars: Exemplars = None,
    references: Annotated[
        bool, typer.Option("--references", help="Run the four reference foragers too.")
    ] = False,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Measure how long an agent or a reference forager lives in fresh worlds."""
    from rich.console import Console
    from rich.progress import Progress

    from visforage.runs.evaluation import evaluate_policy
    from visforage.runs.policies import ScriptedPolicy, choose_forager
    from visforage.world.foragers import FORAGERS

    forager, niche = choose_forager(run, policy, scenario, parse_overrides(overrides))
    subject = policy or "agent"
    foragers = {name: ScriptedPolicy(each) for name, each in FORAGERS.items() if references}
    policies = {**foragers, subject: forager}
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("lives", total=lives * len(policies))
        results = {
            name: evaluate_policy(each, niche, lives, seed, exemplars, lambda: bar.advance(task))
            for name, each in policies.items()
        }
    lines = [f"{'forager':16}{'lifespan (tics)':>18}{'nourishment share':>20}"]
    for name, result in results.items():
        lifespan = f"{result.lifespan_mean:,.0f} ± {result.lifespan_sem:.0f}".replace(" ± nan", "")
        share = f"{result.nourishment_share:.0%}".replace("nan%", "no pickups")
        lines.append(f"{name:16}{lifespan:>18}{share:>20}")
    lines.append(f"Mean ± standard error of {lives} lives, on {result.exemplars} exemplars.")
    extra = {"references": {name: asdict(results[name]) for name in foragers}} if references else {}
    emit({**asdict(results[subject]), **extra}, "\n".join(lines), as_json)
