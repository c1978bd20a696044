"""One life: what stands in the arena, and what eating, time and effort do to satiety."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from visforage.engine.process import Pose
from visforage.errors import InputError, suggest
from visforage.world.niche import Exemplars, ItemClass, Niche

CONTACT = 36
"""The body meets whatever is within this many map units on both axes."""
_CELL = 2 * CONTACT
_PLACING_TRIES = 30


class Item(NamedTuple):
    """Something edible standing in the arena."""

    id: int
    kind: ItemClass
    sprite: int
    x: float
    y: float


class Prop(NamedTuple):
    """Something that cannot be eaten. One whose role is `obstacle` is solid."""

    id: int
    role: str
    sprite: int
    x: float
    y: float


class Pickup(NamedTuple):
    """An item eaten `tic` tics into a life."""

    tic: int
    item: Item
    value: float
    """The item's value: negative for poison."""
    intake: float
    """What the body took in: the value, except that poison cannot take more than there is."""
    waste: float
    """The part of the intake that rose above the ceiling."""


class Mechanism:
    """One process of a niche, made anew for each life. It acts through the methods of `Life`."""

    def begin(self, life: Life) -> None:
        """Called at birth."""

    def step(self, life: Life) -> None:
        """Called before each step. `life.eaten` holds the pickups of the step before."""


class Life:
    """One life's ecology, from birth to starvation or the time limit. It drives no engine.

    At every moment, `satiety == start + intake - waste - drain - sum(costs.values())`.
    """

    def __init__(
        self,
        niche: Niche,
        exemplars: Exemplars,
        rng: np.random.Generator,
        pose: Pose,
        mechanisms: Iterable[Mechanism],
    ) -> None:
        self.scenario = niche.scenario
        self.rng, self.pose = rng, pose
        self.tics = 0
        self.satiety = self.scenario.satiety.start
        self.intake = self.waste = self.drain = 0.0
        self.costs: dict[str, float] = {}
        """Satiety lost to each other cause, such as `injury`, `movement` and `activity`."""
        self.injuries = 0
        self.items: dict[int, Item] = {}
        self.props: dict[int, Prop] = {}
        self.pickups: list[Pickup] = []
        self.eaten: list[Pickup] = []
        """The pickups of the last step."""
        self.variables: dict[str, float] = {}
        """Recorded at every step, and never shown to the agent."""
        self.history: list[tuple[int, Item]] = []
        """The tic at which each item appeared or changed value. A removed item's value is NaN."""
        self.changes: list[tuple[str, Item | Prop]] = []
        """What was placed, moved or removed, until the engine is told."""
        self._sprites = niche.sprites[exemplars]
        self._made = 0
        self._blocked: set[tuple[int, int]] = set()
        self._mechanisms = list(mechanisms)
        for mechanism in self._mechanisms:
            mechanism.begin(self)
        self.at_birth = dict(self.variables)

    @property
    def starved(self) -> bool:
        return self.satiety <= 0

    @property
    def timed_out(self) -> bool:
        return self.satiety > 0 and self.tics >= self.scenario.time_limit_tics

    @property
    def over(self) -> bool:
        return self.satiety <= 0 or self.tics >= self.scenario.time_limit_tics

    def spot(self, centre: tuple[float, float] = (0, 0), radius: float = 0) -> tuple[float, float]:
        """A random place clear of obstacles: in the item range, or within `radius` of `centre`."""
        reach = self.scenario.arena.item_range
        for _ in range(_PLACING_TRIES):
            u, v = self.rng.random(2).tolist()
            x, y = (2 * u - 1) * reach, (2 * v - 1) * reach
            if radius:
                away, angle = radius * math.sqrt(u), math.tau * v
                x, y = centre[0] + away * math.cos(angle), centre[1] + away * math.sin(angle)
            if not self._blocked or (round(x / _CELL), round(y / _CELL)) not in self._blocked:
                break
        return x, y

    def spawn(self, look: str, value: float, at: tuple[float, float] | None = None) -> Item:
        """Stand a random exemplar of `look` in the arena, by default anywhere."""
        item = Item(self._made + 1, ItemClass(look, _finite(value)), *self._ready(look, at))
        self.items[item.id] = item
        self.history.append((self.tics, item))
        self.changes.append(("place", item))
        return item

    def spawn_prop(self, look: str, role: str, at: tuple[float, float] | None = None) -> Prop:
        """Likewise something that cannot be eaten."""
        prop = Prop(self._made + 1, role, *self._ready(look, at))
        self.props[prop.id] = prop
        self.changes.append(("place", prop))
        if role == "obstacle":
            column, row = math.floor(prop.x / _CELL), math.floor(prop.y / _CELL)
            self._blocked.update((column + i, row + j) for i in (0, 1) for j in (0, 1))
        return prop

    def move[Thing: (Item, Prop)](self, thing: Thing, x: float, y: float) -> Thing:
        """Put an item or prop elsewhere, and return it as it now is."""
        standing: dict = self.items if isinstance(thing, Item) else self.props
        now = standing[thing.id]
        moved = standing[thing.id] = type(now)(*now[:3], *self._inside(x, y))
        self.changes.append(("move", moved))
        return moved

    def remove(self, thing: Item | Prop) -> None:
        if isinstance(thing, Item):
            gone = self.items.pop(thing.id)._replace(kind=ItemClass(thing.kind.look, math.nan))
            self.history.append((self.tics, gone))
        else:
            del self.props[thing.id]
        self.changes.append(("remove", thing))

    def revalue(self, item: Item, value: float) -> None:
        """Change what eating an item will do. It looks as it did."""
        item = self.items[item.id]
        if value != item.kind.value:
            self.items[item.id] = item._replace(kind=ItemClass(item.kind.look, _finite(value)))
            self.history.append((self.tics, self.items[item.id]))

    def pay(self, cause: str, amount: float) -> None:
        """Take satiety from the body, but no more than it has."""
        if not amount >= 0:
            raise InputError(f"The cost of {cause} is {amount}. Use 0 or more.")
        amount = min(amount, self.satiety)
        self.satiety -= amount
        self.costs[cause] = self.costs.get(cause, 0.0) + amount

    def prepare(self) -> None:
        """Let each mechanism act, before a step."""
        for mechanism in self._mechanisms:
            mechanism.step(self)

    def advance(self, touches: Iterable[tuple[int, int]]) -> float:
        """Live one step in which each (tic within the step, item id) was touched, in order.

        Each tic, the body first eats and then drains. Returns the reward: the step's mean
        satiety as a fraction of the ceiling, with the tics after starvation counting as zero.
        """
        scenario = self.scenario
        start = self.tics
        end = min(start + scenario.step_tics, scenario.time_limit_tics)
        total, self.eaten = 0.0, []
        self.tics += self.satiety <= 0  # a fatal cost ends the life in the step's first tic
        for tic, item in touches:
            total += self._drain_until(min(start + tic - 1, end))
            if self.satiety > 0 and self.tics < end:
                self._eat(self.items.pop(item))
        total += self._drain_until(end)
        return total / ((end - start) * scenario.satiety.ceiling)

    def _ready(self, look: str, at: tuple[float, float] | None) -> tuple[int, float, float]:
        if look not in self._sprites:
            raise InputError(f"{look!r} is no look of this niche. {suggest(look, self._sprites)}")
        sprites = self._sprites[look]
        self._made += 1
        sprite = sprites[int(self.rng.random() * len(sprites))]
        return sprite, *(self.spot() if at is None else self._inside(*at))

    def _inside(self, x: float, y: float) -> tuple[float, float]:
        room = self.scenario.arena.wall_distance - 32
        return min(max(_finite(x), -room), room), min(max(_finite(y), -room), room)

    def _drain_until(self, tic: int) -> float:
        """Returns the sum of satiety over the tics lived."""
        rate, satiety, now = self.scenario.satiety.drain_per_tic, self.satiety, self.tics
        total = 0.0
        while now < tic and satiety > 0:
            now += 1
            satiety = satiety - rate if satiety > rate * (1 + 1e-6) else 0.0  # no rounding dust
            total += satiety
        self.drain += self.satiety - satiety
        self.satiety, self.tics = satiety, now
        return total

    def _eat(self, item: Item) -> None:
        value, ceiling = item.kind.value, self.scenario.satiety.ceiling
        intake = max(value, -self.satiety)
        waste = max(self.satiety + intake - ceiling, 0.0)
        self.satiety = min(self.satiety + intake, ceiling)
        self.intake += intake
        self.waste += waste
        self.eaten.append(Pickup(self.tics + 1, item, value, intake, waste))
        self.pickups.append(self.eaten[-1])
        self.tics += self.starved  # a fatal bite ends the life within its tic


def _finite(number: float) -> float:
    if not math.isfinite(number):
        raise InputError(f"A place or a value is {number}. Use a finite number.")
    return float(number)
