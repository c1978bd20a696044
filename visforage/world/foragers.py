"""Scripted foragers. All but the first two know where every item is."""

import math
from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np

from visforage.engine.process import ACTIONS
from visforage.world.ecology import CONTACT, Life
from visforage.world.scenario import Scenario
from visforage.world.world import Sighting, World

Forager = Callable[[World], np.ndarray]
"""Gives the probability of each action."""

ENCOUNTER_DISTANCE = 200
"""An item is met when it is in view and this near: the body can then still stop short of it."""
ENCOUNTER_TICS = 105
"""A met item that is not eaten within this long has been passed by."""
ENCOUNTER_GAP_TICS = 350
"""The same item can be met again after this long."""

_TURN_BEYOND_DEGREES = 6
_WALK_WITHIN_DEGREES = 40
_UNITS_PER_TIC = 8.3
_DEGREES_PER_TIC = 3.5
_CERTAIN = np.eye(len(ACTIONS))


def idle(world: World) -> np.ndarray:
    """Never moves."""
    return _CERTAIN[0]


def random(world: World) -> np.ndarray:
    """Takes every action equally often."""
    return _CERTAIN.mean(axis=0)


def indiscriminate(world: World) -> np.ndarray:
    """Heads for the item that it can reach soonest."""
    return _approach(world.sightings())


def nearest(world: World) -> np.ndarray:
    """Heads for the nourishment that it can reach soonest."""
    return _approach([seen for seen in world.sightings() if seen.item.kind.value > 0])


def patient(world: World) -> np.ndarray:
    """Like `nearest`, but waits beside its meal until none of it would be wasted."""
    life = world.life
    meal = min(
        (s for s in world.sightings() if s.item.kind.value > 0), key=_tics_to_reach, default=None
    )
    if (
        meal
        and meal.distance < ENCOUNTER_DISTANCE
        and life.satiety + meal.item.kind.value > life.scenario.satiety.ceiling
    ):
        return _CERTAIN[0]
    return _approach([meal] if meal else [])


def one_colour(world: World) -> np.ndarray:
    """Heads for the looks listed under nourishment, whatever the hidden rule."""
    return _approach_looks(world, listed=True)


def first_bite(world: World) -> np.ndarray:
    """Eats anything once. From then on it takes its latest bite to show the hidden rule."""
    if not (pickups := world.life.pickups):
        return indiscriminate(world)
    listed = pickups[-1].item.kind.look in world.life.scenario.nourishment.looks
    return _approach_looks(world, listed == (pickups[-1].value > 0))


class RescorlaWagner:
    """Learns each look's chance of nourishing, and decides on each item met by softmax."""

    def __init__(self, alpha: float = 0.3, beta: float = 5.0) -> None:
        self.alpha, self.beta = alpha, beta
        self._met: WeakKeyDictionary[Life, dict[int, tuple[int, bool]]] = WeakKeyDictionary()

    def __call__(self, world: World) -> np.ndarray:
        life = world.life
        met = self._met.setdefault(life, {})

        def age(seen: Sighting) -> float:
            return life.tics - met.get(seen.item.id, [-math.inf])[0]

        for seen in world.items_in_view():
            if seen.distance <= ENCOUNTER_DISTANCE and age(seen) >= ENCOUNTER_GAP_TICS:
                advantage = self.beta * (self._value(life, seen.item.kind.look) - 0.5)
                met[seen.item.id] = life.tics, life.rng.logistic() < advantage
        everything = world.sightings()
        recent = [seen for seen in everything if age(seen) < ENCOUNTER_TICS]
        wanted = [seen for seen in recent if met[seen.item.id][1]]
        unmet = [seen for seen in everything if age(seen) >= ENCOUNTER_GAP_TICS]
        refused = [s for s in everything if age(s) < ENCOUNTER_GAP_TICS and not met[s.item.id][1]]
        return _dodge(refused, _approach(wanted or unmet))

    def _value(self, life: Life, look: str) -> float:
        value = 0.5
        for pickup in life.pickups:
            if pickup.item.kind.look == look:
                value += self.alpha * ((pickup.value > 0) - value)
        return value


def _approach_looks(world: World, listed: bool) -> np.ndarray:
    looks = world.life.scenario.nourishment.looks
    return _approach([s for s in world.sightings() if (s.item.kind.look in looks) == listed])


def _approach(candidates: list[Sighting]) -> np.ndarray:
    if not candidates:
        return _CERTAIN[0]
    bearing = min(candidates, key=_tics_to_reach).bearing
    turn = 0 if abs(bearing) <= _TURN_BEYOND_DEGREES else 1 if bearing > 0 else 2
    return _CERTAIN[3 * (abs(bearing) < _WALK_WITHIN_DEGREES) + turn]


def _dodge(unwanted: list[Sighting], plan: np.ndarray) -> np.ndarray:
    """In place of walking into something, veer away from it."""
    for seen in unwanted if plan.argmax() >= 3 else ():
        aside = seen.distance * abs(math.sin(math.radians(seen.bearing)))
        if seen.distance < ENCOUNTER_DISTANCE and abs(seen.bearing) < 90 and aside < 1.8 * CONTACT:
            return _CERTAIN[ACTIONS.index("forward right" if seen.bearing > 0 else "forward left")]
    return plan


def _tics_to_reach(seen: Sighting) -> float:
    return seen.distance / _UNITS_PER_TIC + abs(seen.bearing) / _DEGREES_PER_TIC


FORAGERS: dict[str, Forager] = {
    "idle": idle,
    "random": random,
    "indiscriminate": indiscriminate,
    "nearest": nearest,
    "one-colour": one_colour,
    "first-bite": first_bite,
    "patient": patient,
    "rescorla-wagner": RescorlaWagner(),
}


def reference_foragers(scenario: Scenario) -> dict[str, Forager]:
    """The first four, and where looks swap, the two that bound what inference can gain."""
    swaps = scenario.rule and scenario.rule.kind == "swap"
    return dict(list(FORAGERS.items())[: 6 if swaps else 4])
