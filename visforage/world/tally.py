"""Running totals over finished lives."""

import math
from collections import Counter
from dataclasses import dataclass, field

from visforage.world.ecology import Life
from visforage.world.niche import ItemClass


@dataclass
class Tally:
    """Small, whatever the number of lives. A ratio of nothing is NaN."""

    lives: int = 0
    timed_out: int = 0
    tics: int = 0
    waste: float = 0.0
    pickups: Counter[ItemClass] = field(default_factory=Counter)

    def add(self, life: Life) -> None:
        pickups = Counter(pickup.item.kind for pickup in life.pickups)
        self.merge(Tally(1, life.timed_out, life.tics, life.waste, pickups))

    def merge(self, other: "Tally") -> None:
        self.lives += other.lives
        self.timed_out += other.timed_out
        self.tics += other.tics
        self.waste += other.waste
        self.pickups += other.pickups

    @property
    def lifespan_mean(self) -> float:
        return _ratio(self.tics, self.lives)

    @property
    def nourishment_share(self) -> float:
        eaten = sum(count for kind, count in self.pickups.items() if kind.value > 0)
        return _ratio(eaten, self.pickups.total())

    @property
    def wasted_share(self) -> float:
        eaten = sum(kind.value * count for kind, count in self.pickups.items() if kind.value > 0)
        return _ratio(self.waste, eaten)


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else math.nan
