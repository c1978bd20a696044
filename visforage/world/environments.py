"""The Gymnasium environments: one world, and a batch of them."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils.seeding import np_random
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from visforage.engine.affinity import Together
from visforage.engine.process import ACTIONS, TICS_PER_SECOND
from visforage.errors import InputError
from visforage.world.niche import Exemplars, ScenarioLike, build_niche
from visforage.world.world import (
    DEFAULT_IMAGE_SIZE,
    Observations,
    World,
    observe,
    open_worlds,
)

Info = dict[str, Any]
MAX_WORLDS = 1024


def observation_space(image_size: tuple[int, int]) -> spaces.Dict:
    """The senses of one agent."""
    width, height = image_size
    return spaces.Dict(
        image=spaces.Box(0, 255, (height, width, 3), np.uint8),
        satiety=spaces.Box(0, 1, (1,), np.float32),
        intake=spaces.Box(-1, 1, (1,), np.float32),
        previous_action=spaces.Box(0, 1, (len(ACTIONS),), np.float32),
    )


def _observe_one(world: World) -> Observations:
    return {sense: values[0] for sense, values in observe((world,)).items()}


def _info(world: World, items_in_view: bool) -> Info:
    life = world.life
    info = {
        "tics": life.tics,
        "satiety": life.satiety,
        "pose": world.pose,
        "pickups": life.eaten,
        "variables": life.variables.copy(),
    }
    return {**info, "items_in_view": world.items_in_view()} if items_in_view else info


def _bad_action(action: object) -> InputError:
    return InputError(f"{action!r} is not an action. Use a whole number from 0 to 8: {ACTIONS}.")


class ForageEnv(gymnasium.Env):
    """One agent foraging in one world: `gymnasium.make("visforage/Forage-v0", scenario=...)`.

    Observations hold `image` (height, width, RGB), `satiety` and the last step's `intake` as
    fractions of the ceiling, and a one-hot `previous_action`. There are nine actions (`ACTIONS`).
    The reward is the step's mean satiety, from 0 to 1. Starvation terminates and the time limit
    truncates. `info` holds `tics`, `satiety`, `pose`, `pickups`, the niche's hidden `variables`,
    and on request `items_in_view`.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 9}  # noqa: RUF012

    def __init__(
        self,
        scenario: ScenarioLike = "apples",
        overrides: Mapping[str, Any] | None = None,
        image_size: tuple[int, int] = DEFAULT_IMAGE_SIZE,
        exemplars: Exemplars = "training",
        items_in_view: bool = False,
        render_mode: str | None = None,
    ) -> None:
        self.world = World(build_niche(scenario, overrides), image_size, exemplars)
        self.observation_space = observation_space(self.world.image_size)
        self.action_space = spaces.Discrete(len(ACTIONS))
        self.render_mode = render_mode
        steps_per_second = TICS_PER_SECOND / self.world.niche.scenario.step_tics
        self.metadata = {**self.metadata, "render_fps": steps_per_second}
        self._items_in_view = items_in_view
        self._together = Together([self.world.engine])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, Info]:
        super().reset(seed=seed)
        with self._together:
            self.world.reset(self.np_random.spawn(1)[0])
        return _observe_one(self.world), _info(self.world, self._items_in_view)

    def step(self, action: int) -> tuple[Observations, float, bool, bool, Info]:
        world = self.world
        if action not in range(len(ACTIONS)):
            raise _bad_action(action)
        if world.life.over:
            raise gymnasium.error.ResetNeeded("This life is over. Call reset().")
        with self._together:
            reward = world.step(int(action))
        info = _info(world, self._items_in_view)
        return _observe_one(world), reward, world.life.starved, world.life.timed_out, info

    def render(self) -> Any:
        return _observe_one(self.world)["image"] if self.render_mode else None

    def close(self) -> None:
        self.world.close()


class ForageVectorEnv(gymnasium.vector.VectorEnv):
    """`num_envs` copies of `ForageEnv`, stepped in turn on the caller's core.

    World `i` of seed `s` lives the lives of a `ForageEnv` of seed `s + i`. Each `info` entry is a
    list with one element a world. A finished world begins its next life at once; the step's `info`
    still describes the old one, and `final_obs` and `final_life` hold its end.
    """

    def __init__(
        self,
        num_envs: int = 16,
        scenario: ScenarioLike = "apples",
        overrides: Mapping[str, Any] | None = None,
        image_size: tuple[int, int] = DEFAULT_IMAGE_SIZE,
        exemplars: Exemplars = "training",
        items_in_view: bool = False,
    ) -> None:
        if not 1 <= num_envs <= MAX_WORLDS:
            raise InputError(f"num_envs is {num_envs}. Use 1 to {MAX_WORLDS}.")
        self.worlds = open_worlds(num_envs, build_niche(scenario, overrides), image_size, exemplars)
        self.num_envs, self.metadata = num_envs, {"autoreset_mode": AutoresetMode.SAME_STEP}
        self.single_observation_space = observation_space(image_size)
        self.single_action_space = spaces.Discrete(len(ACTIONS))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._items_in_view = items_in_view
        self._together = Together(world.engine for world in self.worlds)
        self._rngs = [np_random()[0] for _ in self.worlds]

    def reset(
        self, *, seed: int | list[int] | None = None, options: dict | None = None
    ) -> tuple[Observations, Info]:
        if seed is not None:
            seeds = seed if isinstance(seed, list) else range(seed, seed + self.num_envs)
            self._rngs = [np_random(each)[0] for each in seeds]
        with self._together:
            for world, rng in zip(self.worlds, self._rngs, strict=True):
                world.reset(rng.spawn(1)[0])
        return observe(self.worlds), self._infos()

    def step(
        self, actions: Any, activity_costs: np.ndarray | None = None
    ) -> tuple[Observations, Any, Any, Any, Info]:
        """`activity_costs` are each agent's, in satiety a tic."""
        costs = [0.0] * self.num_envs if activity_costs is None else activity_costs.tolist()
        worlds, chosen = self.worlds, np.asarray(actions).tolist()
        if not set(chosen) <= set(range(len(ACTIONS))):
            raise _bad_action(next(each for each in chosen if each not in range(len(ACTIONS))))
        if len(chosen) != len(worlds):
            raise InputError(f"There are {len(worlds)} worlds but {len(chosen)} actions.")
        with self._together:
            steps = map(World.step, worlds, map(int, chosen), costs, strict=True)
            rewards = np.array(list(steps), np.float32)
            starved = np.array([world.life.starved for world in worlds])
            timed_out = np.array([world.life.timed_out for world in worlds])
            infos = self._infos()
            infos["final_obs"] = [None] * len(worlds)
            infos["final_life"] = [None] * len(worlds)
            infos["_final_obs"] = ended = starved | timed_out
            for index in np.flatnonzero(ended):
                infos["final_obs"][index] = _observe_one(worlds[index])
                infos["final_life"][index] = worlds[index].life
                worlds[index].reset(self._rngs[index].spawn(1)[0])
        return observe(worlds), rewards, starved, timed_out, infos

    def close_extras(self, **_: Any) -> None:
        for world in self.worlds:
            world.close()

    def _infos(self) -> Info:
        infos = [_info(world, self._items_in_view) for world in self.worlds]
        return {key: [info[key] for info in infos] for key in infos[0]}
