"""The exact Bayesian filter for block tasks, over (hidden state, age of the block, bait)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from visforage.errors import InputError
from visforage.trials.compiled import in_place
from visforage.trials.learners.choice_model import (
    CHOICE,
    REWARD,
    ChoiceAgent,
    ChoiceModel,
    inverse_temperature,
)
from visforage.trials.learners.foragers import BIAS, TWO_ARMS, choose_side
from visforage.trials.tasks.base import Task, TaskEnv
from visforage.trials.tasks.foraging import Blocks
from visforage.trials.tasks.schedules import BlockChain

_SURPRISE = 1e-12
"""The chance given to an outcome that the task rules out, so that the filter survives it."""


@in_place
def _predict(chain: BlockChain, belief: np.ndarray, last: int, out: np.ndarray) -> None:
    for arm in chain.arms:
        out[arm] = 0
        for state in range(len(chain.first)):
            chance, total, baited = chain.probabilities[state, arm], 0.0, 0.0
            for age in range(len(chain.hazard)):
                total += belief[0, state, age]
                baited += belief[1, state, age]
            out[arm] += total * chance + (arm != last) * baited * (1 - chance)


@in_place
def _weigh(
    chances: np.ndarray, mass: np.ndarray, bait: np.ndarray, last: int, choice: int, paid: bool
) -> None:
    """Condition one state's ages on an outcome. `bait` is the mass with the idle arm full."""
    own, other = chances[choice], chances[1 - choice]
    for age in range(len(mass)):
        if choice == last:
            likelihood = max(own if paid else 1 - own, _SURPRISE)
            bait[age] = (bait[age] + (mass[age] - bait[age]) * other) * likelihood
            mass[age] *= likelihood
        else:
            full = bait[age] + (mass[age] - bait[age]) * own
            mass[age] = max(full if paid else mass[age] - full, _SURPRISE * mass[age])
            bait[age] = mass[age] * other


@in_place
def _age(chain: BlockChain, mass: np.ndarray, scale: float, ending: np.ndarray) -> None:
    for state in range(len(mass)):
        oldest = scale * mass[state, -1]  # the last age stands for all that are greater
        ending[state] = oldest * chain.hazard[-1]
        for age in range(len(chain.hazard) - 2, -1, -1):
            ending[state] += scale * mass[state, age] * chain.hazard[age]
            mass[state, age + 1] = scale * mass[state, age] * (1 - chain.hazard[age])
        mass[state, 0] = 0
        mass[state, -1] += oldest * (1 - chain.hazard[-1])
    for state in range(len(mass)):
        for before in range(len(mass)):
            mass[state, 0] += ending[before] * chain.jumps[before, state]


@in_place
def _filter(
    chain: BlockChain,
    baited: bool,
    beliefs: np.ndarray,
    last: np.ndarray,
    choices: np.ndarray,
    rewards: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    for run in range(len(beliefs)):
        belief, previous = beliefs[run], last[run]
        for trial in range(choices.shape[1]):
            _predict(chain, belief, previous, out[run, trial])
            choice, paid, total = choices[run, trial], rewards[run, trial], 0.0
            if choice < 0:
                continue
            for state in range(len(chain.first)):
                mass, bait = belief[0, state], belief[1, state]
                _weigh(chain.probabilities[state], mass, bait, previous, choice, paid)
                for age in range(len(mass)):
                    total += mass[age]
                    bait[age] *= baited
            for layer in range(1 + baited):
                _age(chain, belief[layer], 1 / total, scratch)
            previous = choice


@in_place
def _choose_sides(theta: np.ndarray, predicted: np.ndarray, out: np.ndarray) -> None:
    for trial in range(len(out)):
        choose_side(predicted[trial, 0] - predicted[trial, 1], theta[0], theta[1], 0.0, out[trial])


class BlockFilter:
    """The posterior of `runs` episodes of a block task, given their choices and rewards.

    For a filter with another prior, such as a constant switch rate, give it another task.
    """

    def __init__(self, task: Task, runs: int = 1, chains: list[BlockChain] | None = None) -> None:
        if not isinstance(task, Blocks):
            raise InputError(
                f"A {task.kind} task has no exact filter. Use blocks, coupled, "
                "independent-blocks or markov-bandit, or a task that extends one."
            )
        self.baited, self.chains = task.baited, chains or task.chains()
        self.last = np.zeros(runs, np.int64)
        self.beliefs = [np.zeros((runs, 2, len(c.first), len(c.hazard))) for c in self.chains]
        for chain, belief in zip(self.chains, self.beliefs, strict=True):
            belief[:, 0, :, 0] = chain.first

    def replay(self, choices: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        """Take in trials by (run, trial). Returns what `predict` gave before each of them."""
        choices = np.array(choices, np.int64, order="C").reshape(len(self.last), -1)
        paid = np.ascontiguousarray(np.reshape(rewards, choices.shape) > 0)
        if choices.max() > 1:
            raise InputError("A choice is 0 (left) or 1 (right).")
        out = np.empty((*choices.shape, 2))
        for chain, belief in zip(self.chains, self.beliefs, strict=True):
            scratch = np.empty(len(chain.first))
            _filter(chain, self.baited, belief, self.last, choices, paid, scratch, out)
        self.last = np.where(choices[:, -1] < 0, self.last, choices[:, -1])
        return out

    def update(self, choices: np.ndarray, rewards: np.ndarray) -> None:
        """Take in one trial of each run."""
        self.replay(choices, rewards)

    def predict(self) -> np.ndarray:
        """The chance that each arm would pay on the coming trial, by (run, arm)."""
        return self.replay(np.full(len(self.last), -1), np.zeros(len(self.last)))[:, 0]

    def posterior(self) -> list[np.ndarray]:
        """For each of `chains`, the chance of each (run, state) on the coming trial."""
        return [belief[:, 0].sum(axis=2) for belief in self.beliefs]


def _rule(theta: np.ndarray, memory: BlockFilter, trials: np.ndarray, out: np.ndarray) -> None:
    _choose_sides(theta, memory.replay(trials[:, CHOICE], trials[:, REWARD])[0], out)


@dataclass(frozen=True)
class FilterModel:
    """Chooses by softmax, or by default greedily, on the exact chance of reward."""

    def suits(self, task: Task) -> bool:
        return isinstance(task, Blocks)

    def assuming(self, task: Task) -> ChoiceModel:
        """The learner that believes itself to be in `task`."""
        chains = BlockFilter(task).chains
        parameters = {"beta": inverse_temperature(np.inf), "bias": BIAS}
        return ChoiceModel(TWO_ARMS, parameters, _rule, lambda _: BlockFilter(task, 1, chains))

    def agent(
        self, env: TaskEnv, settings: Mapping[str, Any], rng: np.random.Generator
    ) -> ChoiceAgent:
        return self.assuming(env.task).agent(env, settings, rng)
