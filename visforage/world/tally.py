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
    injuries: int = 0
    costs: Counter[str] = field(default_factory=Counter)
    early_lives: Counter[int] = field(default_factory=Counter)
    early_shares: Counter[int] = field(default_factory=Counter)
    """By hidden rule at birth: lives with a second pickup, and the sum of their early shares."""
    reward: float = 0.0
    """On a trial task, where a life is an episode and a tic is a trial."""

    def add(self, life: Life) -> None:
        pickups = Counter(pickup.item.kind for pickup in life.pickups)
        one = Tally(1, life.timed_out, life.tics, life.waste, pickups, life.injuries)
        one.costs.update(life.costs)
        if life.scenario.rule and (early := life.pickups[1:4]):
            rule = round(life.at_birth.get("rule", 0))
            one.early_lives[rule] = 1
            one.early_shares.update({rule: sum(each.value > 0 for each in early) / len(early)})
        self.merge(one)

    def merge(self, other: Tally) -> None:
        for name, amount in vars(other).items():
            setattr(self, name, getattr(self, name) + amount)

    @property
    def lifespan_mean(self) -> float:
        return _ratio(self.tics, self.lives)

    @property
    def nourishment_share(self) -> float:
        eaten = sum(count for kind, count in self.pickups.items() if kind.value > 0)
        return _ratio(eaten, self.pickups.total())

    @property
    def early_share(self) -> float:
        """Nourishment among pickups 2-4: a mean over lives, then over the two rules of a swap."""
        shares = [self.early_shares[rule] / lives for rule, lives in self.early_lives.items()]
        return _ratio(sum(shares), len(shares))

    @property
    def injuries_per_1000_tics(self) -> float:
        return _ratio(1000 * self.injuries, self.tics)

    @property
    def reward_per_trial(self) -> float:
        return _ratio(self.reward, self.tics)

    @property
    def wasted_share(self) -> float:
        eaten = sum(kind.value * count for kind, count in self.pickups.items() if kind.value > 0)
        return _ratio(self.waste, eaten)


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else math.nan
