"""Run any model on any task that suits it, once or over paired seeds."""

import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from visforage.errors import InputError
from visforage.trials.agents import Agent, Model, Step
from visforage.trials.efficiency import foraging_efficiency
from visforage.trials.models import model_for
from visforage.trials.tasks import load_task
from visforage.trials.tasks.base import MAX_STEPS, Task, TaskEnv
from visforage.trials.tasks.foraging import Foraging

PROGRESS_SECONDS = 10


@dataclass(frozen=True)
class Simulation:
    """`trials` has `episode`, `trial`, `choice`, `reward`, and the task's and model's columns."""

    task: Task
    title: str
    agent: Agent
    trials: pd.DataFrame

    def summary(self) -> dict[str, float]:
        """Totals. `discounted_return` is a mean over episodes."""
        trials, episodes = self.trials, int(self.trials.episode.iloc[-1]) + 1
        discounted = (trials.reward * self.task.discount**trials.trial).sum()
        summary = {
            "total_reward": float(trials.reward.sum()),
            "steps": len(trials),
            "episodes": episodes,
            "discounted_return": float(discounted / episodes),
        }
        if isinstance(self.task, Foraging):
            summary["efficiency"] = foraging_efficiency(
                trials.reward, trials.p_left, trials.p_right, self.task.baited
            )
        return summary


def _play(env: TaskEnv, agent: Agent, episodes: Iterable[int], seed: int) -> Iterator[dict]:
    for episode in episodes:
        observation, _ = env.reset(seed=None if episode else seed)
        agent.begin(observation)
        for trial in count():
            action = agent.act(observation)
            row = {"episode": episode, "trial": trial, "choice": action}
            report = agent.report()
            following, reward, terminated, truncated, info = env.step(action)
            agent.learn(Step(observation, action, reward, following, terminated))
            yield {**row, "reward": reward, **info, **report}
            observation = following
            if terminated or truncated:
                break


def _announcing(rows: Iterator[dict]) -> Iterator[dict]:
    due = time.monotonic() + PROGRESS_SECONDS
    for done, row in enumerate(rows, 1):
        if time.monotonic() > due:
            print(f"{done:,} trials done", file=sys.stderr)
            due = time.monotonic() + PROGRESS_SECONDS
        yield row


def simulate(
    task: str | Path | Task,
    model: str | Model,
    *,
    steps: int | None = None,
    seed: int = 0,
    overrides: Mapping[str, Any] | None = None,
    progress: bool = False,
) -> Simulation:
    """Run `model` on `task`. With one seed, every model meets the same hidden task.

    `steps` is the number of trials in all: the length of the episode, or on tasks with short
    episodes, as many of them as it takes. `overrides` are the model's settings, and the task's
    where they begin with `task.`.
    """
    settings = {key.removeprefix("model."): value for key, value in (overrides or {}).items()}
    of_task = [key for key in settings if key.startswith("task.")]
    rules = load_task(task, {key.removeprefix("task."): settings.pop(key) for key in of_task})
    if steps is not None and not 1 <= steps <= MAX_STEPS:
        raise InputError(f"steps: {steps} is impossible. Use 1 to {MAX_STEPS:,}.")
    if steps and not rules.episodic and rules.episodes == 1:
        rules = load_task(rules, {"steps": steps})
    chosen, env = model_for(rules, model) if isinstance(model, str) else model, rules.make()
    if not chosen.suits(rules):
        raise InputError(f"{model} cannot do a {rules.kind} task. Use a two-armed one.")
    agent = chosen.agent(env, settings, np.random.Generator(np.random.SFC64([seed, 1])))
    rows = _play(env, agent, count() if steps else range(rules.episodes), seed)
    trials = pd.DataFrame(islice(_announcing(rows) if progress else rows, steps or MAX_STEPS + 1))
    if len(trials) > MAX_STEPS:
        raise InputError(f"A simulation holds at most {MAX_STEPS:,} trials. Run fewer episodes.")
    name = task.kind if isinstance(task, Task) else Path(task).stem
    return Simulation(rules, f"{model} on {name}", agent, trials)


def paired_returns(
    task: str | Path | Task,
    models: Iterable[str] | Mapping[str, tuple[str, Mapping[str, Any]]],
    seeds: Iterable[int],
) -> pd.DataFrame:
    """Discounted returns by (seed, model). `models` is names, or {label: (name, overrides)}."""
    rules, seeds = load_task(task), list(seeds)
    labelled = models if isinstance(models, Mapping) else {name: (name, {}) for name in models}
    returns = {
        label: [
            simulate(rules, name, seed=seed, overrides=overrides).summary()["discounted_return"]
            for seed in seeds
        ]
        for label, (name, overrides) in labelled.items()
    }
    return pd.DataFrame(returns, pd.Index(seeds, name="seed"))


def contrast(returns: pd.DataFrame) -> pd.DataFrame:
    """Each model's mean return, and the first model's paired lead over it, with their SEMs."""
    leads = returns.rsub(returns.iloc[:, 0], axis="index")
    columns = {"mean": returns.mean(), "sem": returns.sem()}
    return pd.DataFrame({**columns, "lead": leads.mean(), "lead_sem": leads.sem()})
