"""Run an agent that trained on a trial task, and the classical learners, on paired episodes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from visforage.errors import InputError
from visforage.runs.agent import Agent
from visforage.runs.policies import AgentPolicy, Decisions
from visforage.trials import agents
from visforage.trials.learners.block_filter import BlockFilter
from visforage.trials.tasks.base import Task, TaskEnv
from visforage.trials.tasks.foraging import Blocks, Foraging, senses_of
from visforage.trials.tasks.schedules import BlockChain
from visforage.trials.values import towards

MAX_TRIALS = 20_000_000
_FRESH_EPISODES, _TUNING_EPISODES = 1, 2  # streams of random numbers that training never draws
_GRID = np.array(list(product(np.linspace(0.1, 1, 10), [3, 6, 12, 25, 100])))
"""The (learning rate, inverse temperature) pairs from which Rescorla-Wagner is tuned."""
_TUNING_TRIALS = 40_000
Chooser = Callable[[np.ndarray], dict[str, np.ndarray]]
"""From a batch of observations to columns of the trial table, among them `policy_right`."""


def play(
    chooser: Chooser, task: Foraging, episodes: int, seed: int, stream: int = _FRESH_EPISODES
) -> pd.DataFrame:
    """A row for each trial, in order. With one seed, every chooser has the same luck."""
    if not 1 <= episodes * task.steps <= MAX_TRIALS:
        raise InputError(f"lives is {episodes}. Use 1 to {MAX_TRIALS // task.steps:,}.")
    batch, rng = task.make_batch(episodes), np.random.default_rng([stream, seed, 1])
    (observations, _), trials = batch.reset(seed=[stream, seed]), []
    for _ in range(task.steps):
        own = chooser(observations)
        choices = (rng.random(episodes) < own["policy_right"]).astype(int)
        observations, rewards, _, _, info = batch.step(choices)
        truth = {name: info[name] for name in ("p_left", "p_right")}
        trials.append({"choice": choices, "reward": rewards, **truth, **own})
    episode, trial = np.indices((episodes, task.steps)).reshape(2, -1)
    columns = {name: np.stack([each[name] for each in trials], 1).ravel() for name in trials[0]}
    return pd.DataFrame({"episode": episode, "trial": trial, **columns})


class AgentChooser:
    """A trained agent, from birth."""

    def __init__(self, agent: Agent) -> None:
        if agent.brain.spec.retina:
            raise InputError(
                f"{agent.run.path} trained in a 3-D world, and cannot do a trial task. "
                "Train one that can with `visforage train blocks`."
            )
        self.policy = AgentPolicy(agent)
        self.last: Decisions | None = None

    def __call__(self, observations: np.ndarray) -> dict[str, np.ndarray]:
        newborn = np.zeros((len(observations), self.policy.state_size), np.float32)
        state = self.last.state if self.last else newborn
        self.last = decided = self.policy.decide((), senses_of(observations), state)
        columns = {"policy_right": decided.probabilities[:, 1], "value": decided.value}
        if belief := decided.belief:
            for name, values in {"belief": belief.mean, "belief_variance": belief.variance}.items():
                columns |= {f"{name}_{n}": each for n, each in enumerate(values.T, 1)}
            if belief.outcomes is not None:
                columns["predicted_left"], columns["predicted_right"] = belief.outcomes[..., 2].T
        return columns


def _greedy(values: np.ndarray) -> dict[str, np.ndarray]:
    return {"policy_right": (1 + np.sign(np.round(values[:, 1] - values[:, 0], 12))) / 2}


def _filtering(task: Task, episodes: int, chains: list[BlockChain]) -> Chooser:
    belief = BlockFilter(task, episodes, chains)

    def choose(observations: np.ndarray) -> dict[str, np.ndarray]:
        if observations.any():
            belief.update(observations[:, 1], observations[:, 2])
        return _greedy(belief.predict())

    return choose


def _rescorla_wagner(parameters: np.ndarray) -> Chooser:
    """Each episode has its own row of `_GRID`."""
    values, (rate, beta) = np.full((len(parameters), 2), 0.5), parameters.T

    def choose(observations: np.ndarray) -> dict[str, np.ndarray]:
        values[:] = towards.py_func(
            values, observations[:, 2:], rate[:, None] * observations[:, :2]
        )
        return {"policy_right": expit(beta * (values[:, 1] - values[:, 0]))}

    return choose


def reference_choosers(task: Foraging, episodes: int, seed: int) -> dict[str, Chooser]:
    """Chance, Rescorla-Wagner tuned on other episodes, and on blocks two greedy filters."""
    tried = _GRID.repeat(max(1, _TUNING_TRIALS // task.steps), axis=0)
    tuning = play(_rescorla_wagner(tried), task, len(tried), seed, _TUNING_EPISODES)
    best = _GRID[tuning["reward"].to_numpy().reshape(len(_GRID), -1).mean(1).argmax()]
    choosers = {
        "random": lambda observations: _greedy(np.zeros((len(observations), 2))),
        "rescorla-wagner": _rescorla_wagner(np.tile(best, (episodes, 1))),
    }
    if isinstance(task, Blocks):
        # The same mean length, with every trial as likely as any other to end a block.
        chains = [
            chain._replace(hazard=np.array([1 / (1 + np.cumprod(1 - chain.hazard).sum())]))
            for chain in task.chains()
        ]
        choosers["constant-rate filter"] = _filtering(task, episodes, chains)
        choosers["exact filter"] = _filtering(task, episodes, task.chains())
    return choosers


@dataclass(frozen=True)
class TrialEvaluation:
    """Reward a trial, with its standard error over episodes."""

    lives: int
    """Episodes."""
    reward_mean: float
    reward_sem: float
    references: dict[str, dict[str, float]]
    """For each classical learner the same two, and the agent's paired `lead` and `lead_sem`."""


def evaluate_trials(
    agent: Agent, task: Foraging, episodes: int, seed: int, references: bool
) -> TrialEvaluation:
    """`evaluate`, for a run that trained on a trial task."""

    def earned(chooser: Chooser) -> pd.Series:
        return play(chooser, task, episodes, seed).groupby("episode")["reward"].mean().astype(float)

    own, others = earned(AgentChooser(agent)), {}
    for name, chooser in reference_choosers(task, episodes, seed).items() if references else ():
        lead = own - (theirs := earned(chooser))
        others[name] = {
            "reward_mean": theirs.mean(),
            "reward_sem": theirs.sem(),
            "lead": lead.mean(),
            "lead_sem": lead.sem(),
        }
    return TrialEvaluation(episodes, own.mean(), own.sem(), others)


@dataclass(frozen=True)
class TrainedModel:
    """A trained agent, as a model for `simulate`."""

    trained: Agent

    def __str__(self) -> str:
        return self.trained.run.path.name

    def suits(self, task: Task) -> bool:
        return isinstance(task, Foraging)

    def agent(
        self, env: TaskEnv, settings: Mapping[str, Any], rng: np.random.Generator
    ) -> agents.Agent:
        if settings:
            raise InputError(f"--set: {next(iter(settings))}: a trained agent has no settings.")
        return _Simulated(AgentChooser(self.trained), rng)


class _Simulated(agents.Agent):
    def __init__(self, chooser: AgentChooser, rng: np.random.Generator) -> None:
        self.chooser, self.rng = chooser, rng

    def begin(self, observation: Any) -> None:
        self.chooser.last = None

    def act(self, observation: Any) -> int:
        self.columns = {k: float(v[0]) for k, v in self.chooser(observation[None]).items()}
        right = self.columns["policy_right"]
        choice = int(self.rng.random() < right)
        self.columns["p_choice"] = right if choice else 1 - right
        return choice

    def report(self) -> dict[str, float]:
        return self.columns
