"""Trial-based tasks, each a Gymnasium environment described by YAML."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from visforage.errors import InputError, suggest
from visforage.folders import shipped
from visforage.settings import Layers, names_in
from visforage.trials.tasks import clusters, field, foraging, stimulus, tabular
from visforage.trials.tasks.base import Task, TaskEnv

_PRESETS = shipped("configs") / "tasks"
_KINDS: dict[str, type[Task]] = {
    "coupled-blocks": foraging.CoupledBlocks,
    "independent-blocks": foraging.IndependentBlocks,
    "staggered-blocks": foraging.StaggeredBlocks,
    "random-walk": foraging.RandomWalk,
    "fixed-blocks": foraging.FixedBlocks,
    "build-stimulus": stimulus.BuildStimulus,
    "cliff": tabular.Cliff,
    "double-loop": tabular.DoubleLoop,
    "grid": tabular.Grid,
    "maze": tabular.Maze,
    "chain": tabular.Chain,
    "gamble": tabular.Gamble,
    "one-armed-bandit": tabular.OneArmedBandit,
    "mushrooms": clusters.Mushrooms,
    "crp-bandit": clusters.CrpBandit,
    "reward-field": field.RewardField,
}


def task_names() -> list[str]:
    """The built-in tasks."""
    return names_in(_PRESETS)


def load_task(task: str | Path | Task | dict, overrides: Mapping[str, Any] | None = None) -> Task:
    """A built-in task, a YAML file, a `Task` or its settings, with dotted `overrides` on top."""
    if isinstance(task, Task | dict):
        layers = Layers().add(task if isinstance(task, dict) else task.model_dump(), "task")
    else:
        layers = Layers.read(task, _PRESETS, "task")
    kind = str(layers.override(overrides).data.get("kind"))
    if kind not in _KINDS:
        raise InputError(
            f"{layers.source_of('kind')}: kind: name a kind of task, or add a line such as "
            f"`extends: blocks`. {suggest(kind, _KINDS)}"
        )
    return layers.validate(_KINDS[kind])


def make_task(task: str | Path | Task, **overrides: Any) -> TaskEnv:
    """The Gymnasium environment of a task, such as `make_task("blocks", baited=True)`."""
    return load_task(task, overrides).make()
