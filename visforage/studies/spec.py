"""The study schema: a grid of scenarios, agents and seeds, and what to measure in each run."""

from typing import Annotated, Literal

from pydantic import Discriminator, Field, JsonValue, StringConstraints, Tag, field_validator

from visforage.settings import Settings
from visforage.stimuli.spec import Source
from visforage.world.options import File

MAX_RUNS = 10_000
Label = Annotated[str, StringConstraints(min_length=1, max_length=100)]
Analysis = Literal[
    "value_regression",
    "standing_still",
    "field_shapes",
    "sparsity",
    "reconstruction",
    "rule_decoding",
    "recovery",
    "posterior_readout",
    "block_age",
    "report",
]
TRIAL_ANALYSES = ("posterior_readout", "block_age")
RESERVED = ("seed", "run", "frames_learned", "source", "measure", "value")


class Level(Settings):
    """What one level of an axis changes. Null leaves a setting as it is."""

    scenario: str | None = None
    """A scenario or a two-armed trial task: a built-in name or a file. Default: apples."""
    agent: str | None = None
    """A preset or a file. Default: `default`."""
    frames: int | None = Field(None, ge=0)
    """The budget. With 0, the agent is measured untrained, or as pretraining left it."""
    pretrain_images: int | None = Field(None, ge=0)
    """First pretrain by classification on this many images."""
    set: dict[str, JsonValue] = {}  # noqa: RUF012 (pydantic copies it)
    """Scenario and agent settings, as for `--set`."""


class NamedLevel(Level):
    """A level of an axis whose levels have names."""

    after: Label | None = None
    """An earlier level of this axis. Each run starts from the weights that it ended with there."""


Axis = Annotated[
    Annotated[list[JsonValue], Tag("values")]
    | Annotated[dict[Label, NamedLevel | None], Tag("levels")],
    Discriminator(lambda axis: "values" if isinstance(axis, list) else "levels"),
]


class Test(Settings):
    """One evaluation of every run."""

    scenario: str | None = None
    """In place of the run's own."""
    set: dict[str, JsonValue] = {}  # noqa: RUF012
    """Changes to the scenario or task."""
    exemplars: Literal["training", "held-out"] | None = None
    """With null, the held-out ones if there are any."""
    lives: int = Field(300, ge=2, le=1_000_000)
    """Lives, or episodes of a task."""


class Study(Level):
    """The settings of `Level` are those of every cell, until an axis changes them."""

    description: str = ""
    """The question, in one line."""
    seeds: tuple[Annotated[int, Field(ge=0, lt=2**31)], ...] = Field((1, 2, 3), min_length=1)
    """Each cell is trained once with each."""
    grid: dict[Label, Axis] = {}  # noqa: RUF012
    """Each axis is a setting with a list of values, or any name with named levels."""
    skip: tuple[dict[str, str], ...] = ()
    """Leave out each cell that has all the levels of one of these."""
    budget: float = Field(1, gt=0)
    """Multiplies every cell's frames and pretraining images."""
    data: dict[Source, File] = {}  # noqa: RUF012
    """Your copies of datasets, by source, for the scenarios that would download them."""
    evaluations: dict[Label, Test | None] = {"test": Test()}  # noqa: RUF012
    """Named evaluations of every run. Null removes an inherited one."""
    analyses: tuple[Analysis, ...] = ()
    """Further measures of every run."""
    analysis_lives: int = Field(100, ge=5, le=100_000)
    """The lives, or episodes, that analyses record."""
    figures: tuple[str, ...] = ()
    """Measures to draw beside lifespan or reward."""
    scales: dict[str, dict[str, JsonValue]] = {}  # noqa: RUF012
    """Named changes to all of the above, chosen with `--scale`."""

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: tuple[int, ...]) -> tuple[int, ...]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("a seed is repeated. Give each once.")
        return seeds

    @field_validator("grid", mode="before")
    @classmethod
    def _axes(cls, grid: object) -> object:
        for axis, levels in grid.items() if isinstance(grid, dict) else ():
            if axis in RESERVED:
                raise ValueError(f"{axis} cannot be an axis. Rename it; seeds go under `seeds`.")
            if not (levels and isinstance(levels, list | dict)):
                raise ValueError(f"{axis} needs a list of values, or named levels.")
        return grid
