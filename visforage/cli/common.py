"""Options and output that several commands share."""

import json
import math
from collections.abc import Mapping
from typing import Annotated, Any

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Fixes every random draw.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change one setting; can be repeated."),
]


def emit(result: Mapping[str, Any], text: str, as_json: bool) -> None:
    """Print a command's result: `text` for people, or `result` as one JSON object."""
    print(json.dumps(_without_nan(result), default=str) if as_json else text)


def _without_nan(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
