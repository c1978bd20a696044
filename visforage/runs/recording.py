"""The recording format, and how to read it: Parquet tables and `.npy` arrays in one folder."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
from pydantic import Field

from visforage.brain.spec import LayerName
from visforage.engine.process import ACTIONS
from visforage.errors import InputError
from visforage.settings import Layers, Settings
from visforage.world.scenario import Scenario

FORMAT = 1
ABOUT_FILE = "recording.json"
VALENCES = ("nourishment", "poison")
POLICY_COLUMNS = [f"p_{action.replace(' ', '_')}" for action in ACTIONS]


def _columns(kind: str, names: str) -> list[tuple[str, str]]:
    return [(name, kind) for name in names.split()]


_ITEM = [("item", "int64"), ("look", "string"), ("item_value", "double")]
TABLES = {
    "steps": pa.schema(
        _columns("int64", "life step tic action")
        + _columns("double", "x y heading satiety value reward intake")
        + _columns("int64", "nourishment_eaten nourishment_in_view")
        + _columns("double", "nourishment_distance nourishment_bearing")
        + _columns("int64", "poison_eaten poison_in_view")
        + _columns("double", "poison_distance poison_bearing")
        + _columns("float", " ".join(POLICY_COLUMNS))
    ),
    "pickups": pa.schema(
        _columns("int64", "life step tic") + _ITEM + _columns("double", "x y intake waste")
    ),
    "sightings": pa.schema(
        _columns("int64", "life step") + _ITEM + _columns("float", "distance bearing")
    ),
    "items": pa.schema(
        _columns("int64", "life tic") + _ITEM + _columns("double", "x y") + [("sprite", "int64")]
    ),
    "variables": pa.schema(
        [*_columns("int64", "life step"), ("name", "string"), ("value", "double")]
    ),
    "lives": pa.schema([*_columns("int64", "life lifespan_tics"), ("outcome", "string")]),
}


class About(Settings):
    """A recording's `recording.json`. Its counts cover only what is safely on disk."""

    format: int = FORMAT
    forager: str
    """The run folder, the name of a reference forager, or `person`."""
    frames_learned: int | None
    discount: float = Field(gt=0, lt=1)
    """γ per step: the agent's own, or the default for a reference forager."""
    seed: int
    exemplars: str
    stimuli_digest: str
    scenario: Scenario
    senses: tuple[LayerName, ...] = ()
    layers: tuple[LayerName, ...] = ()
    parts: int = Field(0, ge=0, le=10**6)
    steps: int = Field(0, ge=0)
    lives: int = Field(0, ge=0)
    """Lives that have ended."""
    complete: bool = False


def part_file(folder: Path, table: str, part: int) -> Path:
    return folder / table / f"{part:06d}.parquet"


def array_file(folder: Path, group: str, name: str) -> Path:
    return folder / group / f"{name}.npy"


@dataclass(frozen=True, repr=False)
class Recording:
    """Tables are read on first use, and arrays are mapped from disk.

    Row `i` of every array belongs to the step with index `i`. Several lives run at once, so their
    steps are interleaved, each life's in order of time.
    """

    path: Path
    about: About

    def __repr__(self) -> str:
        return f"<Recording {self.path}: {self.about.lives:,} lives, {self.about.steps:,} steps>"

    @cached_property
    def steps(self) -> pd.DataFrame:
        """What the agent met, believed and chose at each step, and the niche's hidden variables.

        Columns that you add reach the analyses.
        """
        steps, variables = self._table("steps"), self._table("variables")
        if variables.empty:
            return steps
        columns = variables.pivot(index=["life", "step"], columns="name", values="value")
        return steps.join(columns, on=["life", "step"], suffixes=("", "_variable"))

    @cached_property
    def pickups(self) -> pd.DataFrame:
        """Every item eaten."""
        return self._table("pickups")

    @cached_property
    def sightings(self) -> pd.DataFrame:
        """Every item in view at each step, nearest first."""
        return self._table("sightings")

    @cached_property
    def items(self) -> pd.DataFrame:
        """A row when an item appears, and one whenever its value changes: to NaN if removed."""
        return self._table("items")

    @cached_property
    def lives(self) -> pd.DataFrame:
        """Each life's `lifespan_tics` and `outcome`: starved, timed out, or interrupted."""
        lives = self._table("lives")
        if not self.about.complete:
            so_far = self.steps.groupby("life")["tic"].max() + self.about.scenario.step_tics
            unfinished = so_far.drop(lives["life"]).rename("lifespan_tics").reset_index()
            lives = pd.concat([lives, unfinished.assign(outcome="interrupted")])
        return lives.sort_values("life", ignore_index=True)

    @cached_property
    def senses(self) -> dict[str, np.ndarray]:
        """Every observation, as the environment gave it."""
        if not self.about.senses:
            raise InputError(f"{self.path} holds no frames. Record again with --frames.")
        return {name: self._array("senses", name) for name in self.about.senses}

    @property
    def frames(self) -> np.ndarray:
        """uint8 (steps, height, width, RGB)."""
        return self.senses["image"]

    @cached_property
    def activity(self) -> dict[str, np.ndarray]:
        """For each recorded layer, (steps, units) or (steps, channels, height, width)."""
        return {name: self._array("layers", name) for name in self.about.layers}

    def _table(self, name: str) -> pd.DataFrame:
        files = [str(part_file(self.path, name, part)) for part in range(self.about.parts)]
        try:
            return pyarrow.dataset.dataset(files, TABLES[name]).to_table().to_pandas()
        except (pa.ArrowException, OSError) as error:
            raise _damaged(self.path / name, error) from None

    def _array(self, group: str, name: str) -> np.ndarray:
        file = array_file(self.path, group, name)
        try:
            array = np.lib.format.open_memmap(file, mode="r")
        except (ValueError, OSError) as error:
            raise _damaged(file, error) from None
        if len(array) < self.about.steps:
            raise _damaged(file, f"{len(array):,} rows for {self.about.steps:,} steps")
        return array[: self.about.steps]


def _damaged(path: Path, cause: object) -> InputError:
    return InputError(f"{path} is damaged ({cause}). Copy the recording again, or make a new one.")


def load_recording(path: str | Path) -> Recording:
    """Open the folder that `record` wrote, or as much of it as has been written."""
    folder = Path(path).expanduser()
    file = folder / ABOUT_FILE
    if not file.is_file():
        raise InputError(
            f"{path} is not a recording: it has no {ABOUT_FILE}. Give the folder that "
            "`visforage record` wrote."
        )
    try:
        data = dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise _damaged(file, error) from None
    if data.get("format") != FORMAT:
        raise InputError(
            f"{file}: format: {data.get('format')!r} is unknown to this release, which reads "
            f"recordings of format {FORMAT}. Upgrade visforage."
        )
    return Recording(folder, Layers().add(data, str(file), folder).validate(About))
