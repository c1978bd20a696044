"""Typed settings from YAML: `extends`, `KEY=VALUE` overrides, and errors that name the fix."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from visforage.errors import InputError, suggest

MAX_EXTENDS_DEPTH = 32
MAX_FILE_BYTES = 1_000_000
_LIMITS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


class Settings(BaseModel):
    """An immutable group of settings that refuses unknown keys."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                context = {"key": str(key), "hint": suggest(key, cls.model_fields)}
                raise PydanticCustomError("unknown_key", "unknown setting. {hint}", context)
        return data

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_truth_as_number(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and {kind, *get_args(kind)} & {int, float}:
            raise ValueError(f"expected a number, not {str(value).lower()}.")
        return value


class _Loader(yaml.SafeLoader):
    """Safe YAML that refuses a repeated key, where PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is given twice; keep one", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)

    def construct_decimal(self, node: yaml.ScalarNode) -> int | str:
        """PyYAML reads 010 as 8 and 1:30 as 90. As text, one is a name or ten, and one an error."""
        odd = ":" in node.value or re.match(r"[-+]?0[\d_]", node.value)
        return node.value if odd else self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_decimal)


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping that a YAML file holds."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: a settings file holds at most {MAX_FILE_BYTES:,} bytes.")
    try:
        with path.open("rb") as file:
            data = yaml.load(file, _Loader)
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {error}") from None
    if not isinstance(data, dict):
        raise InputError(f"{path}: expected lines of `setting: value`.")
    return data


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """Turn `["satiety.start=50"]` into `{"satiety.start": 50}`. Values are YAML."""
    overrides = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not (equals and key.strip()):
            raise InputError(f"--set {assignment}: write KEY=VALUE, such as satiety.start=50.")
        try:
            overrides[key.strip()] = yaml.load(text, _Loader)
        except yaml.YAMLError as error:
            raise InputError(f"--set {assignment}: the value is not valid YAML: {error}") from None
    return overrides


def names_in(folder: Path) -> list[str]:
    """The built-in names in a folder of YAML files."""
    return sorted(path.stem for path in folder.glob("*.yaml"))


@dataclass
class Layers:
    """Settings stacked from several sources, remembering which source gave each."""

    data: dict[str, Any] = field(default_factory=dict)
    sources: list[tuple[tuple[str, ...], str]] = field(default_factory=list)

    @classmethod
    def read(cls, name: str | Path, built_in: Path, kind: str) -> Layers:
        """Stack a built-in or a file on whatever it extends."""
        chain: dict[Path, dict[str, Any]] = {}
        parent: Any = name
        folder, where = Path(), ""
        while parent is not None:
            path = (folder / Path(str(parent)).expanduser()).absolute()
            if isinstance(parent, str) and parent in names_in(built_in):
                path = built_in / f"{parent}.yaml"
            if not path.is_file():
                raise InputError(
                    f"{where}{str(parent)!r} is neither a file nor a built-in {kind}. "
                    + suggest(parent, names_in(built_in))
                )
            if path.resolve() in (seen.resolve() for seen in chain):
                raise InputError(f"{where}{path} extends itself. Remove one `extends`.")
            if len(chain) == MAX_EXTENDS_DEPTH:
                raise InputError(f"{where}at most {MAX_EXTENDS_DEPTH} files can be stacked.")
            chain[path] = read_yaml(path)
            parent = chain[path].pop("extends", None)
            folder, where = path.parent, f"{path}: extends: "
        layers = cls()
        for path, data in reversed(chain.items()):
            layers.add(data, str(path), path.parent)
        return layers

    def add(self, data: Mapping[str, Any], source: str, folder: Path | None = None) -> Layers:
        """Lay `data` on top. Groups merge key by key; a `path` is relative to `folder`."""

        def merge(into: dict[str, Any], new: Mapping[str, Any], at: tuple[str, ...]) -> None:
            if len(at) > MAX_EXTENDS_DEPTH:
                raise InputError(f"{source}: {at[0]}: nested too deeply.")
            for key, value in new.items():
                if isinstance(value, Mapping) and value:
                    if not isinstance(into.get(key), dict):
                        into[key] = {}
                    merge(into[key], value, (*at, str(key)))
                    continue
                if (
                    str(key).rpartition(".")[2] == "path"
                    and isinstance(value, str | Path)
                    and "settings" not in at
                ):
                    value = str(((folder or Path()) / Path(value).expanduser()).resolve())
                into[key] = value
                self.sources.append(((*at, str(key)), source))

        merge(self.data, data, ())
        return self

    def override(self, overrides: Mapping[str, Any] | None) -> Layers:
        """Lay dotted keys such as `satiety.start` on top."""
        for dotted, value in (overrides or {}).items():
            for key in reversed(dotted.split(".")):
                value = {key: value}
            self.add(value, "--set")
        return self

    def validate[S: Settings](self, schema: type[S]) -> S:
        """The settings, or an `InputError` with the source, field and fix of each fault."""
        try:
            return schema.model_validate(self.data)
        except ValidationError as error:
            raise InputError("\n".join(map(self._explain, error.errors()))) from None

    def source_of(self, *location: str) -> str:
        """The last source that touched the setting or group at `location`."""
        touching = [
            source
            for at, source in self.sources
            if at[: len(location)] == location[: len(at)]  # one lies within the other
        ]
        return (touching or [source for _, source in self.sources] or ["settings"])[-1]

    def _explain(self, fault: ErrorDetails) -> str:
        location = [str(part) for part in fault["loc"]]
        context = fault.get("ctx", {})
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "unknown_key":
            location.append(context["key"])
        elif fault["type"] == "literal_error":
            choices = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            message = f"{fault['input']!r} is not a choice. {suggest(fault['input'], choices)}"
        elif limit := next((key for key in _LIMITS if key in context), None):
            message = f"{fault['input']} is impossible. Use {_LIMITS[limit]} {context[limit]}."
        elif fault["type"] not in ("value_error", "missing"):
            message = f"{message}, not {fault['input']!r:.60}."
        return ": ".join(filter(None, [self.source_of(*location), ".".join(location), message]))


def load_settings[S: Settings](
    schema: type[S],
    given: str | Path | S,
    built_in: Path,
    kind: str,
    overrides: Mapping[str, Any] | None = None,
) -> S:
    """Validated settings from a name in `built_in`, a YAML file or an object, with overrides."""
    if isinstance(given, Settings):
        layers = Layers().add(given.model_dump(mode="json"), kind)
    else:
        layers = Layers.read(given, built_in, kind)
    return layers.override(overrides).validate(schema)
