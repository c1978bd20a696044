"""The `visforage` command. Commands import the library when they run, so help is instant."""

import sys

import typer

from visforage.errors import InputError, VisforageError

app = typer.Typer(
    help="Agents that forage to stay alive in a 3-D world, seen through a model retina.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _group() -> None:
    pass


def main() -> None:
    """Run a command. Bad input exits with 2, any other explained failure with 1."""
    try:
        app()
    except (VisforageError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
