"""The four reference foragers. The scripted two know where every item is."""

from collections.abc import Callable

import numpy as np

from visforage.engine.process import ACTIONS
from visforage.world.world import Sighting, World

Forager = Callable[[World], np.ndarray]
"""Gives the probability of each action."""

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


def _approach(candidates: list[Sighting]) -> np.ndarray:
    if not candidates:
        return _CERTAIN[0]
    bearing = min(candidates, key=_tics_to_reach).bearing
    turn = 0 if abs(bearing) <= _TURN_BEYOND_DEGREES else 1 if bearing > 0 else 2
    return _CERTAIN[3 * (abs(bearing) < _WALK_WITHIN_DEGREES) + turn]


def _tics_to_reach(seen: Sighting) -> float:
    return seen.distance / _UNITS_PER_TIC + abs(seen.bearing) / _DEGREES_PER_TIC


FORAGERS: dict[str, Forager] = {
    forager.__name__: forager for forager in (idle, random, indiscriminate, nearest)
}
