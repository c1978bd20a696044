"""Sample Factory's rollout worker, acting for itself beside its own engines.

Stock workers send every step to an inference process and wait for the answer. On a few cores that
exchange costs more than the network, so each of ours holds the brain, in shared memory.
"""

import faulthandler
import os
from typing import Any

import gymnasium
import numpy as np
import torch
from sample_factory.algo.sampling.rollout_worker import RolloutWorker
from sample_factory.algo.utils.misc import advance_rollouts_signal
from sample_factory.envs.env_utils import register_env
from signal_slot.signal_slot import signal

from visforage.brain.model import Brain
from visforage.engine.launcher import die_with_parent
from visforage.training.job import Job
from visforage.world.environments import ForageVectorEnv
from visforage.world.tally import Tally

ENVIRONMENT = "visforage"
_TRAINING_WORLDS = 0  # a stream of random numbers that evaluation never draws from
_NICENESS = 10


class _Agents(gymnasium.Env):
    """A batch of worlds as Sample Factory wants it: one environment of many agents."""

    def __init__(self, job: Job, seeds: np.random.SeedSequence) -> None:
        agent = job.config.agent
        self.num_agents = agent.machine.worlds_per_worker
        self.is_multiagent = True
        self.worlds = ForageVectorEnv(self.num_agents, job.niche, image_size=agent.brain.image_size)
        self.observation_space = self.worlds.single_observation_space
        self.action_space = self.worlds.single_action_space
        self.lives = Tally()
        self._seeds = seeds.generate_state(self.num_agents, np.uint64).tolist()

    def reset(self, **_: Any) -> tuple:
        return self.worlds.reset(seed=self._seeds)

    def step(self, actions: np.ndarray) -> tuple:
        *outcome, infos = self.worlds.step(actions)
        for life in filter(None, infos["final_life"]):
            self.lives.add(life)
        return (*outcome, {})


class Sampler(RolloutWorker):
    """Collects trajectories in a process of its own."""

    @signal
    def lives_ended(self) -> None: ...

    def prepare(self, job: Job, brain: Brain, frames: int, bfloat16: bool) -> None:
        """Run first in the new process. Each worker and each resumption gets its own worlds."""
        die_with_parent()
        faulthandler.enable()
        os.nice(_NICENESS)  # the learner goes first, which keeps experience fresh
        entropy = [_TRAINING_WORLDS, job.config.seed, frames, self.worker_idx]
        worlds, actions = np.random.SeedSequence(entropy).spawn(2)
        torch.manual_seed(int(actions.generate_state(1)[0]))
        self.brain = brain
        brain.bfloat16 = bfloat16
        self.agents = _Agents(job, worlds)
        register_env(ENVIRONMENT, lambda *_, **__: self.agents)
        self.init()

    def _enqueue_policy_request(self, split_idx: int, policy_inputs: dict) -> None:
        runner = self.env_runners[split_idx]
        outputs = runner.policy_output_tensors
        with torch.inference_mode():
            outputs["policy_version"].fill_(self.buffer_mgr.policy_versions[0])
            thought = self.brain(runner.last_obs, runner.last_rnn_state)
            log_probabilities = thought.logits.log_softmax(1)
            actions = torch.multinomial(log_probabilities.exp(), 1)
            outputs["actions"].copy_(actions)
            outputs["action_logits"].copy_(thought.logits)
            outputs["log_prob_actions"].copy_(log_probabilities.gather(1, actions)[:, 0])
            outputs["values"].copy_(thought.value * self.brain.reward_scale)
            outputs["new_rnn_states"].copy_(thought.state)
        self.emit(advance_rollouts_signal(self.worker_idx), split_idx, 0)

    def _enqueue_complete_rollouts(self, complete_rollouts: list[dict]) -> None:
        self.lives_ended.emit(self.worker_idx, self.agents.lives)
        self.agents.lives = Tally()
        super()._enqueue_complete_rollouts(complete_rollouts)
