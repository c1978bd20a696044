"""What a worker steps: 3-D worlds or episodes of a trial task, behind one interface."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from visforage.brain.spec import BrainSpec
from visforage.runs.config import AgentSpec
from visforage.runs.planning import Habitat
from visforage.world.environments import ForageVectorEnv, observation_space
from visforage.world.niche import Niche
from visforage.world.tally import Tally
from visforage.world.world import Observations
lazy from visforage.trials.tasks.foraging import Foraging, senses_of


class Outcome(NamedTuple):
    senses: Observations
    rewards: np.ndarray
    died: np.ndarray
    timed_out: np.ndarray


def sense_space(brain: BrainSpec) -> spaces.Dict:
    """What is stored of each step. Noise is stored, so that the learner meets the same noise."""
    if not brain.retina:
        return spaces.Dict(intake=spaces.Box(0, 1, (1,)), previous_action=spaces.Box(0, 1, (2,)))
    senses = observation_space(brain.image_size)
    if brain.noise_size:
        senses["noise"] = spaces.Box(-np.inf, np.inf, (brain.noise_size,))
    return senses


class Worlds:
    def __init__(
        self, niche: Niche, brain: BrainSpec, count: int, rng: np.random.Generator
    ) -> None:
        self.rng, self.noise_shape = rng, (count, brain.noise_size)
        self.worlds = ForageVectorEnv(count, niche, image_size=brain.image_size)
        self.first = self._noisy(
            self.worlds.reset(seed=rng.integers(2**63, size=count).tolist())[0]
        )

    def step(self, actions: np.ndarray, costs: np.ndarray | None, lives: Tally) -> Outcome:
        senses, rewards, starved, timed_out, info = self.worlds.step(actions, costs)
        for life in filter(None, info["final_life"]):
            lives.add(life)
        return Outcome(self._noisy(senses), rewards, starved, timed_out)

    def _noisy(self, senses: Observations) -> Observations:
        if self.noise_shape[1]:
            senses["noise"] = self.rng.standard_normal(self.noise_shape, np.float32)
        return senses


class Episodes:
    def __init__(self, task: Foraging, count: int, rng: np.random.Generator) -> None:
        self.batch, self.senses_of, self.earned = task.make_batch(count), senses_of, 0.0
        self.first = senses_of(self.batch.reset(seed=rng.integers(2**63))[0])

    def step(self, actions: np.ndarray, costs: np.ndarray | None, lives: Tally) -> Outcome:
        observations, rewards, died, timed_out, _ = self.batch.step(actions)
        self.earned += float(rewards.sum())
        if timed_out[0]:
            count = len(actions)
            lives.merge(Tally(count, count, count * self.batch.task.steps, reward=self.earned))
            self.earned = 0.0
        return Outcome(self.senses_of(observations), rewards, died, timed_out)


def populate(habitat: Habitat, agent: AgentSpec, rng: np.random.Generator) -> Worlds | Episodes:
    count = agent.machine.worlds_per_worker
    if not isinstance(habitat, Niche):
        return Episodes(habitat, count, rng)
    scenario, limit = habitat.scenario, agent.training.life_limit_tics
    if limit and not (scenario.rule and (scenario.rule.block_tics or scenario.rule.drift)):
        shorter = {"time_limit_tics": min(scenario.time_limit_tics, limit)}
        habitat = replace(habitat, scenario=scenario.model_copy(update=shorter))
    return Worlds(habitat, agent.brain, count, rng)
