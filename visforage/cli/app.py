"""The `visforage` command. Commands import the library when they run, so help is instant."""

import atexit
import sys
from typing import Annotated
lazy from importlib.metadata import version

import typer

from visforage.cli import analysis, reference, scenarios, studies, training, trials, viewing
from visforage.errors import InputError, VisforageError
from visforage.exiting import skip_last_collection

app = typer.Typer(
    help="Agents that forage to stay alive in a 3-D world, seen through a model retina.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    training.train,
    training.resume,
    training.pretrain,
    training.evaluate,
    viewing.watch,
    viewing.play,
    analysis.record,
    analysis.encounters,
    analysis.analyze,
    studies.study,
    trials.simulate,
    trials.fit,
    reference.settings,
):
    app.command()(command)
app.add_typer(scenarios.app, name="scenario")


def _print_version(wanted: bool) -> None:
    if wanted:
        print("visforage", version("visforage"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run a command. Bad input exits with 2, any other explained failure with 1."""
    atexit.register(skip_last_collection)
    try:
        app()
    except (VisforageError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
