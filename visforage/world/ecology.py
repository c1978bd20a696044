"""The rules of one life: what spawns where, and what eating and time do to satiety."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from visforage.world.niche import Exemplars, ItemClass, Niche
from visforage.world.scenario import Supply


class Item(NamedTuple):
    """Something standing in the arena."""

    id: int
    kind: ItemClass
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


class _Source:
    """A supply's state in one life."""

    def __init__(self, supply: Supply) -> None:
        self.supply = supply
        self.kinds = [ItemClass(*pair) for pair in supply.pairs()]
        self.next_refill = supply.refill_tics or np.inf
        self.standing = 0


class Life:
    """One life's ecology, from birth to starvation or the time limit. It knows no engine.

    At every moment, `satiety == start + intake - waste - drain`.
    """

    def __init__(self, niche: Niche, exemplars: Exemplars, rng: np.random.Generator) -> None:
        self.scenario = scenario = niche.scenario
        self.tics = 0
        self.satiety = scenario.satiety.start
        self.intake = self.waste = self.drain = 0.0
        self.items: dict[int, Item] = {}
        self.pickups: list[Pickup] = []
        self.unplaced: list[Item] = []
        """Items that have spawned, until the engine is told of them."""
        self._rng = rng
        self._sprites = niche.sprites[exemplars]
        self._spawned = 0
        self._sources = (_Source(scenario.nourishment), _Source(scenario.poison))
        self._next_refill = min(source.next_refill for source in self._sources)
        for source in self._sources:
            self._spawn(source, source.supply.initial)

    @property
    def starved(self) -> bool:
        return self.satiety <= 0

    @property
    def timed_out(self) -> bool:
        return self.satiety > 0 and self.tics >= self.scenario.time_limit_tics

    @property
    def over(self) -> bool:
        return self.satiety <= 0 or self.tics >= self.scenario.time_limit_tics

    def advance(self, touches: Iterable[tuple[int, int]]) -> float:
        """Live one step in which each (tic within the step, item id) was touched, in order.

        Each tic, the body first eats and then drains. Returns the reward: the step's mean
        satiety as a fraction of the ceiling, with the tics after starvation counting as zero.
        """
        scenario = self.scenario
        start = self.tics
        end = min(start + scenario.step_tics, scenario.time_limit_tics)
        total = 0.0
        for tic, item in touches:
            total += self._drain_until(min(start + tic - 1, end))
            if self.satiety > 0 and self.tics < end:
                self._eat(self.items.pop(item))
        total += self._drain_until(end)
        if self.tics >= self._next_refill:
            self._refill()
        return total / ((end - start) * scenario.satiety.ceiling)

    def _drain_until(self, tic: int) -> float:
        """Returns the sum of satiety over the tics lived."""
        rate, satiety, total, now = (
            self.scenario.satiety.drain_per_tic,
            self.satiety,
            0.0,
            self.tics,
        )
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
        self._sources[value < 0].standing -= 1
        self.pickups.append(Pickup(self.tics + 1, item, value, intake, waste))
        self.tics += self.starved  # a fatal bite ends the life within its tic

    def _refill(self) -> None:
        for source in self._sources:
            while self.tics >= source.next_refill:
                source.next_refill += source.supply.refill_tics or 0
                if source.standing < source.supply.most:
                    self._spawn(source, 1)
        self._next_refill = min(source.next_refill for source in self._sources)

    def _spawn(self, source: _Source, count: int) -> None:
        reach = self.scenario.arena.item_range
        for which, exemplar, u, v in self._rng.random((count, 4)).tolist():
            kind = source.kinds[int(which * len(source.kinds))]
            sprites = self._sprites[kind.look]
            sprite = sprites[int(exemplar * len(sprites))]
            self._spawned += 1
            item = Item(self._spawned, kind, sprite, (2 * u - 1) * reach, (2 * v - 1) * reach)
            self.items[item.id] = item
            self.unplaced.append(item)
        source.standing += count
