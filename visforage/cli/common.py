"""Options and output that several commands share."""

import json
import math
from collections.abc import Mapping
from typing import Annotated, Any

import typer

lazy from visforage import settings

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Fixes every random draw.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change one setting; can be repeated."),
]
ScenarioName = Annotated[str, typer.Argument(help="A built-in name or a YAML file.")]
OtherScenario = Annotated[
    str | None, typer.Option(help="A built-in name or a YAML file. [default: the run's own]")
]
PolicyName = Annotated[
    str | None,
    typer.Option(help="In place of a run: a scripted forager, such as idle or nearest."),
]
TrustCode = Annotated[
    bool, typer.Option("--trust-code", help="Run the Python code that the run names.")
]
Exemplars = Annotated[
    str | None, typer.Option(help="training or held-out. [default: held-out, if there are any]")
]


def parse_overrides(assignments: list[str] | None) -> dict[str, Any]:
    """Turn `--set satiety.start=50` into `{"satiety.start": 50}`."""
    return settings.parse_overrides(assignments or ())


def emit(result: Mapping[str, Any], text: str, as_json: bool) -> None:
    """Print a command's result: `text` for people, or `result` as one JSON object."""
    print(json.dumps(_without_nan(result), default=str) if as_json else text)


def _without_nan(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
