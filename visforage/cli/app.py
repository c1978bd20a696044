"""The `visforage` command. Commands import the library when they run, so help is instant."""

import sys

import typer

from visforage.cli import training
from visforage.errors import InputError, VisforageError

app = typer.Typer(
    help="Agents that forage to stay alive in a 3-D world, seen through a model retina.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (training.train, training.resume, training.evaluate):
    app.command()(command)


def main() -> None:
    """Run a command. Bad input exits with 2, any other explained failure with 1."""
    try:
        app()
    except (VisforageError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
