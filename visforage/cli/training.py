"""`train`, `resume` and `evaluate`."""

import sys
from collections.abc import Callable
from dataclasses import asdict
from itertools import count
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
    ScenarioName,
    Seed,
    TrustCode,
    emit,
    parse_overrides,
)
lazy from visforage.runs import evaluation
lazy from visforage.training import pretraining, supervisor

Minutes = Annotated[float | None, typer.Option(help="Stop after learning for this long.")]
AgentName = Annotated[str, typer.Option(help="A preset's name or a YAML file.")]
_COLUMNS = {
    "lifespan (tics)": ("lifespan_mean", "{lifespan_mean:,.0f} ± {lifespan_sem:.0f}"),
    "nourishment share": ("nourishment_share", "{nourishment_share:.0%}"),
    "early share": ("early_share", "{early_share:.0%}"),
    "bites a 1,000 tics": ("injuries_per_1000_tics", "{injuries_per_1000_tics:.2f}"),
    "reward a trial": ("reward_mean", "{reward_mean:.4f} ± {reward_sem:.4f}"),
}
_ALWAYS = ("nourishment_share", "reward_mean")


def train(
    scenario: ScenarioName,
    agent: AgentName = "default",
    frames: Annotated[
        int | None, typer.Option(min=1, help="[default: 3000000; on a task, 4000000 trials]")
    ] = None,
    minutes: Minutes = None,
    seed: Seed = 0,
    out: Annotated[Path | None, typer.Option(help="A new folder. [default: in runs/]")] = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Train an agent to stay alive in a scenario, or to earn reward on a two-armed trial task."""
    changes = parse_overrides(overrides)
    _run(
        lambda: supervisor.train(
            scenario, agent, frames=frames, minutes=minutes, seed=seed, out=out, overrides=changes
        ),
        as_json,
    )


def resume(
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    frames: Annotated[int | None, typer.Option(min=1, help="The new total.")] = None,
    minutes: Minutes = None,
    overrides: Overrides = None,
    trust_code: TrustCode = False,
    as_json: Json = False,
) -> None:
    """Continue a run from its latest checkpoint."""
    changes = parse_overrides(overrides)
    _run(
        lambda: supervisor.resume(
            run, frames=frames, minutes=minutes, overrides=changes, trust_code=trust_code
        ),
        as_json,
    )


def pretrain(
    scenario: ScenarioName,
    out: Annotated[Path, typer.Option(help="A new folder.")],
    agent: AgentName = "default",
    images: Annotated[int, typer.Option(min=0, help="Presentations in all.")] = 50_000,
    seed: Seed = 0,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Train a retina to classify a scenario's images, as a start for foraging."""
    with Console(stderr=True).status("Pretraining") as status:
        done = pretraining.pretrain(
            scenario,
            agent,
            out=out,
            images=images,
            seed=seed,
            overrides=parse_overrides(overrides),
            on_progress=lambda shown: status.update(f"{shown:,} of {images:,} images"),
        )
    scores = {"training": done.training_accuracy, "held-out": done.held_out_accuracy}
    text = "".join(
        f", {score:.1%} correct on {name} images" for name, score in scores.items() if score >= 0
    )
    emit(asdict(done), f"{done.run}{text}", as_json)


def _run(training: Callable[[], supervisor.Training], as_json: bool) -> None:
    try:
        done, stopped_by = training(), None
    except supervisor.Stopped as stop:
        done, stopped_by = stop.training, stop.by
    text = f"{done.run}: {done.frames:,} frames"
    if done.frames_per_second:
        text += f", {done.seconds:.0f} s, {done.frames_per_second:,.0f} frames/s"
    if done.lifespan > 0:
        text += f", training lifespan {done.lifespan:,.0f} tics"
    if done.reward_per_trial > 0:
        text += f", training reward {done.reward_per_trial:.3f} a trial"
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
        bool, typer.Option("--references", help="Run the reference foragers too.")
    ] = False,
    overrides: Overrides = None,
    trust_code: TrustCode = False,
    as_json: Json = False,
) -> None:
    """Measure how long an agent or a reference forager lives in fresh worlds."""
    with Console(stderr=True).status("Evaluating") as status:
        done = count(1)
        result = evaluation.evaluate(
            run,
            policy=policy,
            scenario=scenario,
            overrides=parse_overrides(overrides),
            lives=lives,
            seed=seed,
            exemplars=exemplars,
            references=references,
            trust_code=trust_code,
            on_life=lambda: status.update(f"{next(done):,} lives"),
        )
    summary = asdict(result)
    rows = {**summary["references"], policy or "agent": summary}
    columns = {
        title: [form.format(**row) for row in rows.values()]
        for title, (key, form) in _COLUMNS.items()
        if key in summary and (key in _ALWAYS or summary[key] > 0)
    }
    lines = zip(
        ["forager", *rows], *([title, *cells] for title, cells in columns.items()), strict=True
    )
    text = "\n".join(f"{name:22}" + "".join(f"{c:>20}" for c in cells) for name, *cells in lines)
    text = text.replace(" ± nan", " " * 6).replace(" " * 6 + "nan%", "no pickups")
    ending = f"lives, on {summary['exemplars']} exemplars" if "exemplars" in summary else "episodes"
    emit(summary, f"{text}\nMean ± standard error of {lives} {ending}.", as_json)
