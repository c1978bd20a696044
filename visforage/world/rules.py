"""Hidden rules. None shows in how common a look is: each eaten item is replaced by its like."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from visforage.engine.process import TICS_PER_SECOND
from visforage.stimuli.drawn import DIMENSIONS, FEATURES
from visforage.world.ecology import Life, Mechanism
from visforage.world.options import Rule
from visforage.world.scenario import Scenario

_FEATURE_PRIOR = 1 / 3  # a cluster's Dirichlet weight for each feature of a dimension


class _Secret(NamedTuple):
    """What is fixed about an item, whatever the rule."""

    cause: int
    """Its index into the rule's chances."""
    luck: float
    """It nourishes while its chance is above this."""
    size: float
    """Picks its value from a valence's list."""


class HiddenRule(Mechanism):
    """Owns every item. The supplies say only how many appear, and what they can be worth."""

    chances: list[float]

    def __init__(self, scenario: Scenario, rule: Rule) -> None:
        self.rule = rule
        self.supplies = (scenario.nourishment, scenario.poison)
        self.looks = list(dict(scenario.nourishment.pairs() + scenario.poison.pairs()))
        self.secrets: dict[int, _Secret] = {}

    def draw(self, life: Life) -> None:
        """Set `chances` for a new block, and log the rule."""
        raise NotImplementedError

    def arrivals(self, life: Life) -> Iterator[tuple[str, int]]:
        """The (look, cause) of each new item: every look equally often."""
        while True:
            for index in life.rng.permutation(len(self.looks)).tolist():
                yield self.looks[index], index

    def begin(self, life: Life) -> None:
        self.chances = []
        self._arrivals = self.arrivals(life)
        self._due = [supply.refill_tics or math.inf for supply in self.supplies]
        self._begin_block(life)
        for _ in range(sum(supply.initial for supply in self.supplies)):
            self._spawn(life, *next(self._arrivals))

    def step(self, life: Life) -> None:
        if life.tics >= self._block_end:
            self._begin_block(life)
        for pickup in life.eaten:
            if secret := self.secrets.pop(pickup.item.id, None):
                self._spawn(life, pickup.item.kind.look, secret.cause)
        for index, supply in enumerate(self.supplies):
            while life.tics >= self._due[index]:
                self._due[index] += supply.refill_tics or 0
                if len(life.items) < sum(each.most for each in self.supplies):
                    self._spawn(life, *next(self._arrivals))

    def scaled(self, goodness: float) -> float:
        """The chance of nourishing, for a goodness from 0 to 1."""
        return 1 - self.rule.reliability + (2 * self.rule.reliability - 1) * goodness

    def revalue(self, life: Life) -> None:
        for number, secret in self.secrets.items():
            if number in life.items:
                life.revalue(life.items[number], self._value(secret))

    def _begin_block(self, life: Life) -> None:
        lengths = self.rule.block_tics
        self._block_end = math.inf
        if lengths:
            self._block_end = life.tics + int(life.rng.integers(*lengths, endpoint=True))
        life.variables["block"] = life.variables.get("block", -1) + 1
        self.draw(life)
        self.revalue(life)

    def _spawn(self, life: Life, look: str, cause: int) -> None:
        secret = _Secret(cause, *life.rng.random(2).tolist())
        self.secrets[life.spawn(look, self._value(secret)).id] = secret

    def _value(self, secret: _Secret) -> float:
        values = self.supplies[secret.luck >= self.chances[secret.cause]].values
        return values[int(secret.size * len(values))]


class Swap(HiddenRule):
    """Logs `rule`: the chance that the looks listed under nourishment do nourish."""

    def draw(self, life: Life) -> None:
        if self.chances:
            self._set(life, 1 - self.goodness)
        else:
            self._set(life, life.rng.random() if self.rule.drift else int(life.rng.integers(2)))
            self._next_drift = TICS_PER_SECOND if self.rule.drift else math.inf

    def step(self, life: Life) -> None:
        if life.tics >= self._next_drift:
            self._next_drift += TICS_PER_SECOND
            self._set(life, min(max(life.rng.normal(self.goodness, self.rule.drift), 0), 1))
            self.revalue(life)
        super().step(life)

    def _set(self, life: Life, goodness: float) -> None:
        self.goodness, each = goodness, len(self.looks) // 2
        chance = life.variables["rule"] = self.scaled(goodness)
        self.chances = [chance] * each + [1 - chance] * each


class Features(HiddenRule):
    """Logs `rule_color`, `rule_shape` and `rule_pattern`: the feature 1-3, or 0 if none matters."""

    def draw(self, life: Life) -> None:
        rng = life.rng
        relevant = rng.permutation(3) < (self.rule.dimensions or rng.integers(1, 4))
        digits = (rng.integers(1, 4, 3) * relevant).tolist()
        wanted = {names[digit - 1] for names, digit in zip(FEATURES, digits, strict=True) if digit}
        shares = [len(wanted.intersection(look.split("-"))) / len(wanted) for look in self.looks]
        self.chances = list(map(self.scaled, shares))
        life.variables |= {f"rule_{name}": d for name, d in zip(DIMENSIONS, digits, strict=True)}


class Clusters(HiddenRule):
    """Logs `clusters` and `edible_clusters`. Looks alone say nothing of edibility."""

    def draw(self, life: Life) -> None:
        self.chances = [self._edibility(life) for _ in self.chances]
        self._log(life)

    def arrivals(self, life: Life) -> Iterator[tuple[str, int]]:
        rng, profiles, members = life.rng, list[np.ndarray](), list[int]()
        while True:
            seat = int(rng.random() * (len(members) + self.rule.concentration))
            members.append(members[seat] if seat < len(members) else len(profiles))
            if members[-1] == len(profiles):
                profiles.append(rng.dirichlet(np.full(3, _FEATURE_PRIOR), 3).cumsum(1)[:, :2])
                self.chances.append(self._edibility(life))
                self._log(life)
            digits = (profiles[members[-1]] < rng.random((3, 1))).sum(1).tolist()
            yield "-".join(names[d] for names, d in zip(FEATURES, digits, strict=True)), members[-1]

    def _edibility(self, life: Life) -> float:
        return self.scaled(int(life.rng.integers(2)))

    def _log(self, life: Life) -> None:
        edible = sum(chance > 0.5 for chance in self.chances)
        life.variables |= {"clusters": len(self.chances), "edible_clusters": edible}


RULES = {"swap": Swap, "features": Features, "clusters": Clusters}
