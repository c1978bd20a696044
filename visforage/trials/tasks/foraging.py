"""Dynamic foraging: two arms whose chances of reward change. Action 0 is left and 1 is right."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from pydantic import Field, model_validator

from visforage.errors import InputError
from visforage.trials.tasks import schedules
from visforage.trials.tasks.base import MAX_STEPS, Task, TaskEnv
from visforage.trials.tasks.lengths import Lengths, Mixture, hazard
from visforage.trials.tasks.schedules import BlockChain

MAX_RUNS = 1_000_000
Chance = Annotated[float, Field(ge=0, le=1)]
Levels = Annotated[tuple[Chance, ...], Field(min_length=2, max_length=50)]
Schedule = Callable[[int, np.ndarray], np.ndarray]
"""From the trial's number and the last choices (-1 at first) to probabilities by (run, arm)."""


class Foraging(Task):
    """The observation is the last trial: (chose left, chose right, reward), zeros at first."""

    baited: bool = False
    """Whether an arm that has filled stays full until it is chosen."""

    @abstractmethod
    def schedule(self, runs: int, rng: np.random.Generator) -> Schedule:
        """Start the hidden process of `runs` independent episodes."""

    def make(self) -> ForagingEnv:
        return ForagingEnv(self)

    def make_batch(self, runs: int) -> ForagingBatch:
        """A vector environment of `runs` independent episodes."""
        return ForagingBatch(self, runs)


class Blocks(Foraging):
    """Blocks that do not depend on the choices, and so have an exact filter."""

    lengths: Mixture = (Lengths(shortest=20, longest=60),)

    @abstractmethod
    def chains(self) -> list[BlockChain]:
        """The independent hidden processes."""

    def schedule(self, runs: int, rng: np.random.Generator) -> Schedule:
        chains = [(chain, np.zeros((runs, 2), np.int64)) for chain in self.chains()]

        def advance(trial: int, _choices: np.ndarray) -> np.ndarray:
            out = np.empty((runs, 2))
            for chain, hidden in chains:
                schedules.advance_chain(chain, trial == 0, hidden, rng.random((runs, 2)), out)
            return out

        return advance


class CoupledBlocks(Blocks):
    """Both arms change together, and the richer side alternates."""

    pairs: tuple[tuple[Chance, Chance], ...] = Field(((0.8, 0.2),), min_length=1, max_length=25)
    """Each block draws a pair. An equal pair never repeats, and does not count as a side."""

    def chains(self) -> list[BlockChain]:
        # A state is a pair and the side that is richer, or that last was.
        pairs = np.sort(np.repeat(self.pairs, 2, axis=0), axis=1).astype(float)
        side = np.arange(len(pairs)) % 2
        equal = pairs[:, 0] == pairs[:, 1]
        jumps = np.where(equal, (side[:, None] == side) & ~equal[:, None], side[:, None] != side)
        if equal.all():
            jumps = np.ones_like(jumps)
        probabilities = np.where(side[:, None], pairs, pairs[:, ::-1])
        first = np.full(len(pairs), 1 / len(pairs))
        jumps = jumps / jumps.sum(axis=1, keepdims=True)
        return [BlockChain(probabilities, first, jumps, hazard(self.lengths), np.arange(2))]


class IndependentBlocks(Blocks):
    """Each arm has its own blocks, and moves to another of its levels when one ends."""

    levels: Levels = (0.2, 0.8)
    right_levels: Levels | None = None
    right_lengths: Mixture | None = None
    """For the right arm, where it differs from the left."""

    def chains(self) -> list[BlockChain]:
        right = (self.right_levels or self.levels, self.right_lengths or self.lengths)
        chains = []
        for arm, (levels, lengths) in enumerate([(self.levels, self.lengths), right]):
            count = len(levels)
            probabilities = np.full((count, 2), 0.5)  # the other arm tells nothing of this one
            probabilities[:, arm] = levels
            first, jumps = np.full(count, 1 / count), (1 - np.eye(count)) / (count - 1)
            chains.append(BlockChain(probabilities, first, jumps, hazard(lengths), np.array([arm])))
        return chains


class StaggeredBlocks(Foraging):
    """The uncoupled task used with mice: staggered blocks, and never two poor arms at once."""

    levels: Levels = (0.1, 0.5, 0.9)
    shortest: int = Field(20, ge=2, le=MAX_STEPS)
    longest: int = Field(35, ge=2, le=MAX_STEPS)
    rich_limit: int = Field(4, ge=1, le=MAX_STEPS)
    """An arm that was no worse for this many blocks in a row drops to the lowest level."""
    perseveration_limit: int = Field(4, ge=0, le=MAX_STEPS)
    """This many choices in a row of an arm at the lowest level add as many trials. 0 is off."""

    @model_validator(mode="after")
    def _ordered(self) -> StaggeredBlocks:
        if self.longest < self.shortest:
            raise ValueError("`longest` is below `shortest`. Swap them.")
        return self

    def schedule(self, runs: int, rng: np.random.Generator) -> Schedule:
        stagger = (round((self.shortest + self.longest) / 2 - 1)) // 2
        rules = schedules.Staggering(
            np.sort(self.levels).astype(float),
            self.shortest,
            self.longest,
            min(stagger, self.shortest - 1),
            self.rich_limit,
            self.perseveration_limit,
        )
        hidden = np.zeros((runs, 2, 4), np.int64)

        def advance(_trial: int, choices: np.ndarray) -> np.ndarray:
            out = np.empty((runs, 2))
            schedules.advance_staggered(rules, choices, hidden, rng.random((runs, 2, 4)), out)
            return out

        return advance


class RandomWalk(Foraging):
    """Probabilities start anywhere and take Gaussian steps, clipped to 0-1."""

    step_sd: float = Field(0.15, ge=0)
    coupled: bool = False
    """Whether the right arm's probability is one minus the left's."""

    def schedule(self, runs: int, rng: np.random.Generator) -> Schedule:
        walk = rng.random((runs, 1 if self.coupled else 2))

        def advance(trial: int, _choices: np.ndarray) -> np.ndarray:
            if trial:
                (walk + self.step_sd * rng.standard_normal(walk.shape)).clip(0, 1, out=walk)
            return np.hstack([walk, 1 - walk]) if self.coupled else walk.copy()

        return advance


class FixedBlocks(Foraging):
    """A written list of blocks, repeated if the episode outlasts it."""

    blocks: tuple[tuple[Annotated[int, Field(ge=1, le=MAX_STEPS)], Chance, Chance], ...] = Field(
        min_length=1
    )
    """Each block's (trials, left probability, right probability)."""

    def schedule(self, runs: int, rng: np.random.Generator) -> Schedule:
        blocks = np.array(self.blocks, float)
        ends = blocks[:, 0].cumsum()
        return lambda trial, _: np.tile(
            blocks[ends.searchsorted(trial % ends[-1], "right"), 1:], (runs, 1)
        )


class _Episodes:
    """Episodes that run in step."""

    def __init__(self, task: Foraging, runs: int, rng: np.random.Generator) -> None:
        self.baited, self.rng, self.trial = task.baited, rng, 0
        self.advance = task.schedule(runs, rng)
        self.probabilities = self.advance(0, np.full(runs, -1))
        self.filled = np.zeros((runs, 2), bool)

    def play(self, choices: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
        observations = np.zeros((len(choices), 3), np.float32)
        played, draws = self.probabilities, self.rng.random(self.filled.shape)
        schedules.harvest(played, choices, self.baited, draws, self.filled, observations)
        self.trial += 1
        self.probabilities = self.advance(self.trial, choices)
        return observations, {"p_left": played[:, 0], "p_right": played[:, 1]}


def senses_of(observations: np.ndarray) -> dict[str, np.ndarray]:
    """A batch of observations under the names that a brain knows. Reward is intake."""
    return {"previous_action": observations[:, :2], "intake": observations[:, 2:]}


def _observation_space() -> spaces.Box:
    return spaces.Box(0, 1, (3,), np.float32)


class ForagingEnv(TaskEnv[Foraging]):
    """One episode. `info` holds `p_left` and `p_right` of the trial just played."""

    def __init__(self, task: Foraging) -> None:
        super().__init__(task, _observation_space(), 2)

    def _begin(self) -> np.ndarray:
        self._episodes = _Episodes(self.task, 1, self.np_random)
        return np.zeros(3, np.float32)

    def _play(self, action: int) -> tuple[np.ndarray, float, bool, dict[str, Any]]:
        (observation,), info = self._episodes.play(np.array([action]))
        return observation, observation[2], False, {key: p[0] for key, p in info.items()}


class ForagingBatch(VectorEnv):
    """Many episodes, which are truncated together and start again at once.

    `info` holds `p_left` and `p_right` of the trial just played, and after an episode's last
    trial `final_obs`.
    """

    def __init__(self, task: Foraging, runs: int) -> None:
        if not 1 <= runs <= MAX_RUNS:
            raise InputError(f"A batch holds 1 to {MAX_RUNS:,} runs, not {runs}.")
        self.num_envs, self.metadata = runs, {"autoreset_mode": AutoresetMode.SAME_STEP}
        self.single_observation_space = _observation_space()
        self.single_action_space = spaces.Discrete(2)
        self.observation_space = batch_space(self.single_observation_space, runs)
        self.action_space = batch_space(self.single_action_space, runs)
        self.task = task

    def reset(self, *, seed: Any = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        if seed is not None:
            self.np_random = np.random.default_rng(seed)
        self._episodes = _Episodes(self.task, self.num_envs, self.np_random)
        return np.zeros((self.num_envs, 3), np.float32), {}

    def step(self, actions: Any) -> tuple[np.ndarray, Any, Any, Any, dict]:
        choices = np.asarray(actions).astype(np.int64, casting="same_kind")
        if choices.shape != (self.num_envs,) or (choices >> 1).any():
            raise ValueError(f"Give {self.num_envs} actions, each 0 or 1.")
        observations, info = self._episodes.play(choices)
        rewards = observations[:, 2].copy()
        truncated = np.full(self.num_envs, self._episodes.trial >= self.task.steps)
        if truncated[0]:
            info |= {"final_obs": observations, "_final_obs": truncated}
            observations, _ = self.reset()
        return observations, rewards, np.zeros(self.num_envs, bool), truncated, info

    @property
    def probabilities(self) -> np.ndarray:
        """The hidden reward probabilities of the coming trial, by (run, arm)."""
        return self._episodes.probabilities
