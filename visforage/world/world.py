"""A world joins the ecology to an engine, and gives the agent's senses."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from visforage.engine.affinity import usable_cpus
from visforage.engine.process import ACTIONS, FIELD_OF_VIEW_DEGREES, Engine, Pose
from visforage.engine.screen import RENDERED_SIZES
from visforage.engine.stage import ITEM_WIDTH
from visforage.errors import InputError
from visforage.world import optics
from visforage.world.ecology import Item, Life, Prop
from visforage.world.mechanisms import mechanisms_of
from visforage.world.niche import Exemplars, Niche

DEFAULT_IMAGE_SIZE = (80, 60)
Observations = dict[str, np.ndarray]
_FIRST_WALK = ACTIONS.index("forward")
_VIEW_SLOPE = math.tan(math.radians(FIELD_OF_VIEW_DEGREES / 2))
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
        self.niche, scenario = niche, niche.scenario
        self.image_size = check_image_size(image_size)
        self.exemplars = niche.choose_exemplars(exemplars)
        self._mechanisms = mechanisms_of(scenario)
        stage = niche.held_out_stage if self.exemplars == "held-out" else None
        tone = partial(optics.tone, scenario.view)
        self.engine = Engine(stage or niche.stage, self.image_size, scenario.view_bob, tone)
        self._degraded = bool(scenario.view.blur or scenario.view.noise)
        self._action = len(ACTIONS)

    @property
    def pose(self) -> Pose:
        return self.engine.pose

    def reset(self, rng: np.random.Generator) -> None:
        """Begin a life that depends on `rng` and on the actions taken, and on nothing else."""
        reach = self.niche.scenario.arena.start_range
        pose = Pose(*rng.uniform((-reach, -reach, 0), (reach, reach, 360)).tolist())
        self._noise_seed = int(rng.integers(2**63))
        self.engine.clear(pose)
        self.life = Life(self.niche, self.exemplars, rng, pose, [m() for m in self._mechanisms])
        self._tell_engine()
        self.engine.settle()
        self._action = len(ACTIONS)

    def step(self, action: int, activity_cost: float = 0.0) -> float:
        """Hold an action for one step and return the reward. The cost is satiety a tic."""
        life = self.life
        tics, move_cost = life.scenario.step_tics, life.scenario.satiety.move_cost_per_tic
        life.prepare()
        if move_cost and action >= _FIRST_WALK:
            life.pay("movement", move_cost * tics)
        if activity_cost:
            life.pay("activity", activity_cost * tics)
        if life.changes:
            self._tell_engine()
        touches = self.engine.step(action, tics)
        life.pose, self._action = self.engine.pose, action
        return life.advance(touches)

    def sense(self, image: np.ndarray) -> tuple[float, float, int]:
        """Draw into `image`. Returns satiety and intake over the ceiling, and the last action."""
        self.engine.draw(image)
        life = self.life
        if self._degraded:
            optics.degrade(life.scenario.view, image, (self._noise_seed, life.tics))
        ceiling = life.scenario.satiety.ceiling
        intake = sum(pickup.intake for pickup in life.eaten) / ceiling if life.eaten else 0.0
        return life.satiety / ceiling, max(-1.0, min(intake, 1.0)), self._action

    def sightings(self) -> list[Sighting]:
        """Every item in the arena, relative to the body."""
        pose = self.pose
        return [Sighting(item, *_polar(item, pose)) for item in self.life.items.values()]

    def items_in_view(self) -> list[Sighting]:
        """The items partly or wholly in the field of view, nearest first, hidden ones included."""
        seen = [each for each in self.sightings() if _in_view(each.distance, each.bearing)]
        return sorted(seen, key=lambda each: each.distance)

    def props_in_view(self) -> dict[str, float]:
        """For each role, the count of props in view, and the nearest one's distance and bearing."""
        roles: dict[str, list[tuple[float, float]]] = {
            role: [] for role in self.life.scenario.props
        }
        for prop in self.life.props.values():
            if _in_view(*(place := _polar(prop, self.pose))):
                roles.setdefault(prop.role, []).append(place)
        found = {}
        for role, places in roles.items():
            found[f"{role}_in_view"] = float(len(places))
            if places:
                found[f"{role}_distance"], found[f"{role}_bearing"] = min(places)
        return found

    def close(self) -> None:
        self.engine.close()

    def _tell_engine(self) -> None:
        engine = self.engine
        for change, thing in self.life.changes:
            if change == "place":
                engine.place(thing.id, thing.sprite, thing.x, thing.y)
                if isinstance(thing, Prop):
                    engine.make_prop(thing.id, solid=thing.role == "obstacle")
            elif change == "move":
                engine.move(thing.id, thing.x, thing.y)
            else:
                engine.remove(thing.id)
        self.life.changes.clear()


def _polar(thing: Item | Prop, pose: Pose) -> tuple[float, float]:
    east, north = thing.x - pose.x, thing.y - pose.y
    bearing = (math.degrees(math.atan2(north, east)) - pose.heading + 180) % 360 - 180
    return math.hypot(east, north), bearing


def _in_view(distance: float, bearing: float) -> bool:
    angle = math.radians(bearing)
    ahead, aside = distance * math.cos(angle), distance * abs(math.sin(angle))
    return ahead > 0 and aside - ITEM_WIDTH / 2 < _VIEW_SLOPE * ahead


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
    satiety, intake, action = zip(*map(World.sense, worlds, images, strict=True), strict=True)
    return {
        "image": images,
        "satiety": np.array(satiety, np.float32)[:, None],
        "intake": np.array(intake, np.float32)[:, None],
        "previous_action": _ONE_HOT.take(action, axis=0),
    }
