"""The `simulate` and `fit` commands."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from visforage.cli.common import Json, Overrides, Seed, emit

Plot = Annotated[Path | None, typer.Option(help="Draw a figure: .png, .pdf or .svg.")]


def _column(meaning: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="COLUMN", help=f"The column that {meaning}.")


@contextmanager
def _importing() -> Iterator[None]:
    """Keep the garbage collector off the libraries, where it costs a quarter of a short command."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def simulate(
    task: Annotated[str, typer.Argument(help="A built-in task such as reversal, or a YAML file.")],
    model: Annotated[
        str, typer.Option(help="A learner or planner, such as bamcp, or a run folder.")
    ],
    steps: Annotated[
        int | None, typer.Option(min=1, help="Trials in all. Default: the task's own.")
    ] = None,
    seed: Seed = 0,
    overrides: Overrides = None,
    out: Annotated[Path | None, typer.Option(help="Write the trials to this CSV file.")] = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Run a learner or planner on a trial-based task.

    --set alpha=0.2 changes the model, and --set task.baited=true the task.
    """
    with _importing():
        from visforage.settings import parse_overrides
        from visforage.trials import outputs, simulation
        from visforage.trials.models import MODELS

    outputs.check_destinations(out, plot, source=Path(task))
    subject: Any = model
    if model not in MODELS and Path(model).is_dir():
        from visforage.runs.agent import load
        from visforage.runs.trial_runs import TrainedModel

        subject = TrainedModel(load(model))
    run = simulation.simulate(
        task,
        subject,
        steps=steps,
        seed=seed,
        overrides=parse_overrides(overrides or []),
        progress=True,
    )
    if out:
        outputs.write_table(run.trials, out)
    if plot:
        from visforage.trials.plots import plot_simulation

        outputs.write_figure(plot_simulation(run), plot)
    summary = {"task": task, "model": model, "seed": seed, **run.summary()}
    lines = (f"{key.replace('_', ' ')}: {value:.7g}" for key, value in run.summary().items())
    emit(summary, "\n".join([run.title, *lines]), as_json)


def fit(
    model: Annotated[str, typer.Argument(help="A model, or several joined by commas to compare.")],
    file: Annotated[Path, typer.Argument(help="A CSV table with one row for each trial.")],
    choice: Annotated[str | None, _column("holds choices, if not `choice`")] = None,
    reward: Annotated[str | None, _column("holds rewards, if not `reward`")] = None,
    recording: Annotated[str | None, _column("names recordings; learning restarts in each")] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN",
            help="Fit each value of this column apart; can be repeated. "
            "Default: the subject, or else the recording.",
        ),
    ] = None,
    pool: Annotated[bool, typer.Option("--pool", help="Make one fit to the whole table.")] = False,
    no_response: Annotated[
        list[str] | None,
        typer.Option(metavar="CODE", help="The choice code of trials to leave out."),
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Hold a parameter at a value."),
    ] = None,
    free: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Fit a parameter that is normally held, such as cost."),
    ] = None,
    task: Annotated[str, typer.Option(help="The block task that bayes-filter assumes.")] = "blocks",
    folds: Annotated[int, typer.Option(help="Cross-validate with this many folds.")] = 0,
    starts: Annotated[int, typer.Option(help="Starting points of the optimiser.")] = 8,
    seed: Seed = 0,
    out: Annotated[Path | None, typer.Option(help="Write every fit to this CSV file.")] = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Fit learning models to a table of choices by maximum likelihood, and compare them."""
    with _importing():
        from visforage.settings import parse_overrides
        from visforage.trials import fitting, outputs

    outputs.check_destinations(out, plot, source=file)
    fits = fitting.fit(
        model.split(","),
        file,
        choice=choice,
        reward=reward,
        recording=recording,
        by=[] if pool else by or None,
        no_response=no_response or (),
        fixed=parse_overrides(overrides or []),
        free=free or (),
        task=task,
        folds=folds,
        starts=starts,
        seed=seed,
        progress=True,
    )
    if out:
        outputs.write_table(fits.table(), out)
    if plot:
        from visforage.trials.plots import plot_fits

        outputs.write_figure(plot_fits(fits), plot)
    emit(fits.summary(), str(fits), as_json)
