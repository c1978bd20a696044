"""The scenario schema: everything that describes a niche."""

from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator, model_validator

from visforage.folders import shipped
from visforage.settings import Settings, load_settings
from visforage.stimuli.drawn import DRAWINGS
from visforage.stimuli.spec import Stimuli
from visforage.usercode import Code
from visforage.world.options import (
    MAX_ITEMS,
    Distractors,
    File,
    Looks,
    Obstacles,
    Patches,
    Predators,
    Props,
    Rule,
    View,
)

_MOST_ITEMS_PER_BODY = 8  # on average; the engine reports at most 59 touches a step
_BODY_SQUARE = 72
_BODIES_PER_OBSTACLE = 5


class Satiety(Settings):
    """The body's store of food. The agent dies when it reaches zero."""

    start: float = Field(100, gt=0)
    """Satiety at birth."""
    ceiling: float = Field(100, gt=0, le=1e6)
    """Nourishment above this is wasted."""
    drain_per_tic: float = Field(0.5, ge=0)
    """Lost every tic. There are 35 tics in a second."""
    move_cost_per_tic: float = Field(0, ge=0)
    """Lost as well in every tic of walking, forwards or backwards."""

    @model_validator(mode="after")
    def _start_fits(self) -> Satiety:
        if self.start > self.ceiling:
            raise ValueError(
                f"start ({self.start:g}) is above ceiling ({self.ceiling:g}). "
                f"Use a start of at most {self.ceiling:g}, or raise the ceiling."
            )
        return self


class Supply(Settings):
    """The items of one valence."""

    looks: Looks
    """Classes of the stimulus set. They pair with `values` in order; the shorter list repeats."""
    values: tuple[float, ...] = Field(min_length=1, max_length=1000)
    """What eating an item adds to satiety."""
    classes: int | None = Field(None, ge=1)
    """Use only this many of the looks. The values stay as they are."""
    initial: int = Field(ge=0, le=MAX_ITEMS)
    """Items at birth."""
    refill_tics: int | None = Field(60, ge=1)
    """One more item appears this often; null for never."""
    most: int = Field(MAX_ITEMS, ge=0, le=MAX_ITEMS)
    """Refill pauses while this many are standing."""

    @model_validator(mode="after")
    def _consistent(self) -> Supply:
        if (self.classes or 0) > len(self.looks):
            raise ValueError(
                f"classes is {self.classes}, but `looks` lists {len(self.looks)}. "
                f"Use at most {len(self.looks)}, or list more looks."
            )
        if self.initial > self.most:
            raise ValueError(f"initial is above most. Use an initial of at most {self.most}.")
        return self

    def pairs(self) -> list[tuple[str, float]]:
        """The (look, value) of each class. Neighbours share entries of the shorter list."""
        looks = self.looks[: self.classes]
        count = max(len(looks), len(self.values))
        return [
            (looks[index * len(looks) // count], self.values[index * len(self.values) // count])
            for index in range(count)
        ]


class Nourishment(Supply):
    """The items that raise satiety."""

    @field_validator("values")
    @classmethod
    def _positive(cls, values: tuple[float, ...]) -> tuple[float, ...]:
        if min(values) <= 0:
            raise ValueError(f"{min(values):g} does not nourish. Use values above 0.")
        return values


class Poison(Supply):
    """The items that lower satiety."""

    @field_validator("values")
    @classmethod
    def _negative(cls, values: tuple[float, ...]) -> tuple[float, ...]:
        if max(values) >= 0:
            raise ValueError(f"{max(values):g} does not poison. Use values below 0.")
        return values


class Arena(Settings):
    """A square, in map units from its centre. An item is 64 wide; walking covers 8.3 a tic."""

    wall_distance: int = Field(8000, ge=128, le=16000)
    """How far the walls stand."""
    item_range: float = Field(1000, gt=0)
    """Items appear uniformly within this range on both axes."""
    start_range: float = Field(100, ge=0)
    """The agent is born within this range, facing anywhere."""
    ground: File | None = None
    """Your own ground, tiled every 128 units."""
    sky: File | None = None
    """Your own sky."""

    @model_validator(mode="after")
    def _inside_walls(self) -> Arena:
        room = self.wall_distance - 32
        for name in ("item_range", "start_range"):
            if getattr(self, name) > room:
                raise ValueError(
                    f"{name} reaches into the walls. Use at most {room}, or raise wall_distance."
                )
        return self


class Scenario(Settings):
    """A niche."""

    description: str = ""
    """One line for `visforage scenario list`."""
    stimuli: Stimuli
    satiety: Satiety = Satiety()
    nourishment: Nourishment
    poison: Poison
    rule: Rule | None = None
    arena: Arena = Arena()
    obstacles: Obstacles = Obstacles()
    distractors: Distractors = Distractors()
    predators: Predators = Predators()
    patches: Patches = Patches()
    view: View = View()
    code: Code | None = None
    """Your own `Mechanism`."""
    time_limit_tics: int = Field(20_000, ge=1, le=10_000_000)
    """A life that lasts this long is cut short."""
    step_tics: int = Field(4, ge=1, le=16)
    """How long each action is held."""
    view_bob: bool = False
    """Whether the eye bobs as the body walks."""

    @model_validator(mode="after")
    def _room_for_items(self) -> Scenario:
        bodies = (1 + 2 * self.arena.item_range / _BODY_SQUARE) ** 2
        items = self.nourishment.initial + self.poison.initial
        if items > _MOST_ITEMS_PER_BODY * bodies:
            raise ValueError(
                f"arena.item_range has room for {int(_MOST_ITEMS_PER_BODY * bodies)} initial "
                f"items, not {items}. Widen it, or lower nourishment.initial or poison.initial."
            )
        if self.obstacles.count > (room := int(bodies / _BODIES_PER_OBSTACLE)):
            raise ValueError(
                f"arena.item_range has room for {room} obstacles, not {self.obstacles.count}. "
                "Widen it, or lower obstacles.count."
            )
        return self

    @model_validator(mode="after")
    def _rule_fits(self) -> Scenario:
        if not self.rule:
            return self
        first, second = (set(dict(each.pairs())) for each in (self.nourishment, self.poison))
        if self.rule.kind == "swap" and (first & second or len(first) != len(second)):
            raise ValueError(
                "rule: swap needs as many looks under nourishment as under poison, all different."
            )
        if self.rule.kind != "swap" and first | second != set(DRAWINGS["features"]):
            raise ValueError(
                f"rule: {self.rule.kind} needs the 27 looks of the features source, such as "
                "red-square-dots. Extend the scenario `features`."
            )
        if self.patches.count:
            raise ValueError("rule: depleted patches would give it away. Use patches.count: 0.")
        return self

    @property
    def props(self) -> dict[str, Props]:
        """By role, the props that this niche has."""
        roles = {
            "obstacle": self.obstacles,
            "distractor": self.distractors,
            "predator": self.predators,
        }
        return {role: props for role, props in roles.items() if props.count}

    def pairs(self) -> list[tuple[str, float]]:
        """The distinct (look, value) pairs that can be eaten, nourishment first."""
        if self.rule:
            looks, values = zip(*self.nourishment.pairs(), *self.poison.pairs(), strict=True)
            return [(look, v) for v, look in product(dict.fromkeys(values), dict.fromkeys(looks))]
        return list(dict.fromkeys(self.nourishment.pairs() + self.poison.pairs()))


def load_scenario(
    scenario: str | Path | Scenario, overrides: Mapping[str, Any] | None = None
) -> Scenario:
    """A validated scenario. `overrides` has dotted keys, such as `{"satiety.start": 50}`."""
    return load_settings(Scenario, scenario, shipped("scenarios"), "scenario", overrides)
