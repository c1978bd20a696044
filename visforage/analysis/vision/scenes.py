"""Render one item at a time in an empty arena, with the engine that the agent lives in."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

import numpy as np

from visforage.analysis.vision.probing import image_shape
from visforage.engine.affinity import Together
from visforage.engine.process import Pose
from visforage.errors import InputError, suggest
from visforage.runs.agent import Agent
from visforage.world.niche import Exemplars, Niche, ScenarioLike, build_niche
from visforage.world.world import World

_NEAREST = 64  # any closer and the body could touch it
_MOST_LOOKS = 12


def niche_of(agent: Agent, scenario: ScenarioLike | None) -> Niche:
    return agent.run.niche() if scenario is None else build_niche(scenario)


def choose_looks(niche: Niche, looks: Sequence[str] | None) -> list[str]:
    """The named looks. By default all, or twelve spread evenly over a longer list."""
    known = list(dict.fromkeys(kind.look for kind in niche.classes))
    if looks is None:
        places = np.linspace(0, len(known) - 1, min(len(known), _MOST_LOOKS))
        return [known[round(place)] for place in places]
    for name in looks or [""]:
        if name not in known:
            raise InputError(f"looks: {name!r} is not in this scenario. {suggest(name, known)}")
    return list(dict.fromkeys(looks))


def farthest(niche: Niche) -> float:
    """How far from the centre an item can stand, in map units."""
    return niche.scenario.arena.wall_distance - 32


@contextmanager
def camera(agent: Agent, niche: Niche, exemplars: Exemplars) -> Iterator[Callable[..., np.ndarray]]:
    """Yields `photograph(heading, sprite=None, distance, bearing)`, from the arena's centre."""
    with closing(World(niche, agent.brain.spec.image_size, exemplars)) as world:
        engine, together = world.engine, Together([world.engine])

        def photograph(
            heading: float, sprite: int | None = None, distance: float = 0, bearing: float = 0
        ) -> np.ndarray:
            if sprite is not None and not _NEAREST <= distance <= farthest(niche):
                raise InputError(
                    f"distances: {distance:g} is out of range. Use {_NEAREST} to "
                    f"{farthest(niche):g} map units."
                )
            image, angle = np.empty(image_shape(agent), np.uint8), math.radians(heading + bearing)
            with together:
                engine.clear(Pose(0, 0, heading))
                if sprite is not None:
                    engine.place(1, sprite, distance * math.cos(angle), distance * math.sin(angle))
                engine.settle()
            engine.draw(image)
            return image

        yield photograph
