"""Every learner and planner, by name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from visforage.errors import InputError, suggest
from visforage.settings import Layers, Settings
from visforage.trials.agents import Agent, Model
from visforage.trials.learners.block_filter import FilterModel
from visforage.trials.learners.features import FEATURE_LEARNERS
from visforage.trials.learners.foragers import FORAGERS
from visforage.trials.learners.hypotheses import HYPOTHESIS_TESTERS
from visforage.trials.learners.temporal_difference import TABULAR_LEARNERS
from visforage.trials.planners.agents import PLANNERS
from visforage.trials.tasks.base import Task, TaskEnv
from visforage.trials.tasks.clusters import ClusterTask
lazy from visforage.trials.learners.dqn import Dqn, DqnSettings


class _Guessing(Agent):
    def __init__(self, actions: int, rng: np.random.Generator) -> None:
        self.actions, self.rng = actions, rng

    def act(self, observation: Any) -> int:
        return int(self.rng.integers(self.actions))


@dataclass(frozen=True)
class _Baseline:
    """Picks any action at random, or else always skips."""

    skips: bool

    def suits(self, task: Task) -> bool:
        return isinstance(task, ClusterTask) or not self.skips

    def agent(self, env: TaskEnv, settings: Mapping[str, Any], rng: np.random.Generator) -> Agent:
        Layers().override(settings).validate(Settings)
        return _Guessing(1 if self.skips else env.actions, rng)


class _DeepQ:
    """Imports PyTorch only when it is used."""

    def suits(self, task: Task) -> bool:
        return True

    def agent(self, env: TaskEnv, settings: Mapping[str, Any], rng: np.random.Generator) -> Agent:
        return Dqn(env, Layers().override(settings).validate(DqnSettings), rng)


MODELS: dict[str, Model] = {
    **FORAGERS,
    "bayes-filter": FilterModel(),
    **TABULAR_LEARNERS,
    "dqn": _DeepQ(),
    **FEATURE_LEARNERS,
    **HYPOTHESIS_TESTERS,
    **PLANNERS,
    "random": _Baseline(skips=False),
    "skip": _Baseline(skips=True),
}


def model_for(task: Task, name: str) -> Model:
    """The model called `name`, if it suits `task`."""
    suitable = [other for other, model in MODELS.items() if model.suits(task)]
    if name in suitable:
        return MODELS[name]
    if name in MODELS:
        raise InputError(f"{name} cannot do a {task.kind} task. Use {', '.join(suitable)}.")
    raise InputError(f"{name!r} is not a model for this task. {suggest(name, suitable)}")
