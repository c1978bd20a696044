"""A small deep Q-network. This is the only file of the package that needs PyTorch."""

import copy
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from pydantic import Field
from torch import nn

from visforage.adam import Adam
from visforage.settings import Settings
from visforage.trials.agents import Agent, Step, best_action
from visforage.trials.tasks.base import TaskEnv


class DqnSettings(Settings):
    """Exploration falls in a straight line from 1 to `epsilon` over `anneal_steps`."""

    hidden: int = Field(64, ge=1, le=4096)
    rate: float = Field(1e-3, gt=0, le=1)
    gamma: float = Field(0.99, ge=0, le=1)
    epsilon: float = Field(0.05, ge=0, le=1)
    anneal_steps: int = Field(2000, ge=1)
    replay: int = Field(50_000, ge=1, le=1_000_000)
    batch: int = Field(64, ge=1, le=4096)
    target_every: int = Field(500, ge=1)


class Dqn(Agent):
    """Q-learning from replayed trials with a target network. It bootstraps at time limits."""

    def __init__(self, env: TaskEnv, settings: DqnSettings, rng: np.random.Generator) -> None:
        self.space, self.actions = env.observation_space, env.actions
        self.settings, self.rng, self.steps = settings, rng, 0
        self.replay: list[tuple] = []
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(int(rng.integers(2**31)))
            self.network = nn.Sequential(
                nn.Linear(spaces.flatdim(self.space), settings.hidden),
                nn.ReLU(),
                nn.Linear(settings.hidden, env.actions),
            )
        self.target = copy.deepcopy(self.network)
        self._weights = list(self.network.parameters())
        self._adam = Adam(beta2=0.999, eps=1e-8, fused=True)

    def _encode(self, observation: Any) -> np.ndarray:
        return np.asarray(spaces.flatten(self.space, observation), np.uint8)  # all are 0 or 1

    @torch.no_grad()
    def values(self, observation: Any) -> np.ndarray:
        """The value of each action."""
        return self.network(torch.from_numpy(self._encode(observation)).float()).numpy()

    def act(self, observation: Any) -> int:
        remaining = max(0, 1 - self.steps / self.settings.anneal_steps)
        if self.rng.random() < remaining + (1 - remaining) * self.settings.epsilon:
            return int(self.rng.integers(self.actions))
        return best_action(self.values(observation), self.rng)

    def learn(self, step: Step) -> None:
        settings, slot = self.settings, self.steps % self.settings.replay
        before, after = self._encode(step.observation), self._encode(step.next_observation)
        self.replay[slot : slot + 1] = [(before, step.action, step.reward, after, step.terminated)]
        self.steps += 1
        batch = [self.replay[n] for n in self.rng.integers(len(self.replay), size=settings.batch)]
        states, actions, rewards, successors, ended = (
            torch.from_numpy(np.array(column, np.float32)) for column in zip(*batch, strict=True)
        )
        with torch.no_grad():
            targets = rewards + settings.gamma * (1 - ended) * self.target(successors).amax(dim=1)
        chosen = self.network(states).gather(1, actions.long()[:, None])[:, 0]
        grads = torch.autograd.grad(nn.functional.huber_loss(chosen, targets), self._weights)
        self._adam.step(dict(zip(self._weights, grads, strict=True)), settings.rate)
        if self.steps % settings.target_every == 0:
            self.target.load_state_dict(self.network.state_dict())
