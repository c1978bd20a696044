"""A world joins the ecology to an engine, and gives the agent's senses."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from visforage.engine.affinity import usable_cpus
from visforage.engine.process import ACTIONS, FIELD_OF_VIEW_DEGREES, Engine, Pose
from visforage.engine.screen import RENDERED_SIZES
from visforage.engine.stage import ITEM_WIDTH
from visforage.errors import InputError
from visforage.world.ecology import Item, Life, Pickup
from visforage.world.niche import Exemplars, Niche

DEFAULT_IMAGE_SIZE = (80, 60)
Observations = dict[str, np.ndarray]
_ONE_HOT = np.eye(len(ACTIONS) + 1, len(ACTIONS), dtype=np.float32)  # the last row is for birth


class Sighting(NamedTuple):
    """An item seen from the body. Bearing is in degrees, positive to the left."""

    item: Item
    distance: float
    bearing: float


class World:
    """One arena, in which one life follows another."""

    life: Life

    def __init__(
        self,
        niche: Niche,
        image_size: tuple[int, int] = DEFAULT_IMAGE_SIZE,
        exemplars: Exemplars = "training",
    ) -> None:
        self.niche = niche
        self.image_size = check_image_size(image_size)
        self.exemplars = niche.choose_exemplars(exemplars)
        stage = niche.held_out_stage if self.exemplars == "held-out" else None
        self.engine = Engine(stage or niche.stage, self.image_size, niche.scenario.view_bob)
        self.eaten: list[Pickup] = []
        """The pickups of the last step."""
        self._action = len(ACTIONS)

    @property
    def pose(self) -> Pose:
        return self.engine.pose

    def reset(self, rng: np.random.Generator) -> None:
        """Begin a life that depends on `rng` and on the actions taken, and on nothing else."""
        reach = self.niche.scenario.arena.start_range
        self.engine.clear(Pose(*rng.uniform((-reach, -reach, 0), (reach, reach, 360))))
        self.life = Life(self.niche, self.exemplars, rng)
        self._place_items()
        self.engine.settle()
        self.eaten, self._action = [], len(ACTIONS)

    def step(self, action: int) -> float:
        """Hold an action for one step and return the reward."""
        life = self.life
        if life.unplaced:
            self._place_items()
        before = len(life.pickups)
        reward = life.advance(self.engine.step(action, life.scenario.step_tics))
        self.eaten, self._action = life.pickups[before:], action
        return reward

    def sense(self, image: np.ndarray) -> tuple[float, float, int]:
        """Draw into `image`. Returns satiety and intake over the ceiling, and the last action."""
        self.engine.draw(image)
        life = self.life
        ceiling = life.scenario.satiety.ceiling
        intake = sum(pickup.intake for pickup in self.eaten) / ceiling if self.eaten else 0.0
        return life.satiety / ceiling, max(-1.0, min(intake, 1.0)), self._action

    def sightings(self) -> list[Sighting]:
        """Every item in the arena, relative to the body."""
        x, y, heading = self.pose
        unplaced = self.life.unplaced
        return [
            Sighting(
                item,
                math.hypot(item.x - x, item.y - y),
                (math.degrees(math.atan2(item.y - y, item.x - x)) - heading + 180) % 360 - 180,
            )
            for item in self.life.items.values()
            if not unplaced or item.id < unplaced[0].id
        ]

    def items_in_view(self) -> list[Sighting]:
        """The items partly or wholly in the field of view, nearest first, hidden ones included."""
        slope = math.tan(math.radians(FIELD_OF_VIEW_DEGREES / 2))

        def in_view(seen: Sighting) -> bool:
            angle = math.radians(seen.bearing)
            ahead, aside = seen.distance * math.cos(angle), seen.distance * abs(math.sin(angle))
            return ahead > 0 and aside - ITEM_WIDTH / 2 < slope * ahead

        return sorted(filter(in_view, self.sightings()), key=lambda seen: seen.distance)

    def close(self) -> None:
        self.engine.close()

    def _place_items(self) -> None:
        for item in self.life.unplaced:
            self.engine.place(item.id, item.sprite, item.x, item.y)
        self.life.unplaced.clear()


def check_image_size(image_size: Sequence[int]) -> tuple[int, int]:
    """The (width, height) as a tuple, if the engine can draw it."""
    for size in RENDERED_SIZES:
        if size == tuple(image_size):
            return size
    choices = ", ".join(str(list(size)) for size in RENDERED_SIZES)
    raise InputError(f"{list(image_size)} is not an image size. Choices: {choices}.")


def open_worlds(
    count: int, niche: Niche, image_size: tuple[int, int], exemplars: Exemplars
) -> list[World]:
    """Start several worlds, as many at a time as there are CPUs."""
    with ThreadPoolExecutor(usable_cpus()) as pool:
        return list(pool.map(lambda _: World(niche, image_size, exemplars), range(count)))


def observe(worlds: Sequence[World]) -> Observations:
    """What each world's agent can sense, stacked. A brain uses the senses that it is given."""
    width, height = worlds[0].image_size
    images = np.empty((len(worlds), height, width, 3), np.uint8)
    satiety, intake, action = zip(*map(World.sense, worlds, images), strict=True)
    return {
        "image": images,
        "satiety": np.array(satiety, np.float32)[:, None],
        "intake": np.array(intake, np.float32)[:, None],
        "previous_action": _ONE_HOT.take(action, axis=0),
    }
