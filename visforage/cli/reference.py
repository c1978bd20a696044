"""`settings`: every setting with its default and meaning, from the schemas themselves."""

import json
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

lazy from pydantic import BaseModel

lazy from visforage.runs.config import AgentSpec
lazy from visforage.studies.spec import Study
lazy from visforage.world.scenario import Scenario

_LIMITS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def settings() -> None:
    """Print every setting of scenarios, agents and studies, as Markdown."""
    print("# Settings\n\n`visforage settings` prints this page from the schemas.")
    for title, schema in {"Scenario": Scenario, "Agent": AgentSpec, "Study": Study}.items():
        print(f"\n## {title}\n\n| Setting | Default | Values | Meaning |\n|---|---|---|---|")
        for row in _rows(schema, ""):
            print(f"| {' | '.join(row)} |")


def _rows(schema: Any, prefix: str) -> Iterator[list[str]]:
    for name, field in schema.model_fields.items():
        parts = list(_parts(field.annotation))
        group = next(
            (each for each in parts if isinstance(each, type) and issubclass(each, BaseModel)), None
        )
        meaning = field.description or (group.__doc__ or "" if group else "")
        default = "required" if field.is_required() else ""
        if not (default or isinstance(field.default, BaseModel)):
            text = json.dumps(field.default, default=lambda _: {}).replace('"', "")
            default = f"`{text}`" if text else ""
        values = [str(c) for each in parts if get_origin(each) is Literal for c in get_args(each)]
        values += [
            f"{sign} {getattr(limit, key):,.10g}"
            for limit in field.metadata
            for key, sign in _LIMITS.items()
            if hasattr(limit, key)
        ]
        yield [f"`{prefix}{name}`", default, ", ".join(values), " ".join(meaning.split())]
        if group:
            named = "NAME." * sum(get_origin(each) is dict for each in parts)
            yield from _rows(group, f"{prefix}{name}.{named}")


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _parts(argument)
