"""From what a user names to a run's whole description, checked before anything is written."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from visforage.errors import InputError
from visforage.folders import shipped
from visforage.runs.config import AGENTS, AgentSpec, RunConfig, load_agent_spec, split_overrides
from visforage.settings import Layers, names_in
from visforage.world.niche import Niche, ScenarioLike, build_niche
from visforage.world.scenario import Scenario, load_scenario
lazy from visforage.trials.tasks import load_task
lazy from visforage.trials.tasks.base import Task
lazy from visforage.trials.tasks.foraging import Foraging

type Habitat = Niche | Foraging
DEFAULT_FRAMES = 3_000_000
DEFAULT_TRIALS = 4_000_000


def is_task(name: ScenarioLike | Task) -> bool:
    """Whether this names a trial task. A name that both kinds have means the scenario."""
    if isinstance(name, Scenario | Niche) or name in names_in(shipped("scenarios")):
        return False
    if not isinstance(name, str | Path):
        return True
    try:
        return "kind" in Layers.read(name, shipped("configs") / "tasks", "task").data
    except InputError:
        return False  # reading it as a scenario will say what is wrong


def load_foraging(
    task: str | Path | Task | dict, overrides: Mapping[str, Any] | None = None
) -> Foraging:
    """A two-armed task, with `overrides` whose keys begin with `task.`."""
    for key in overrides or ():
        if not key.startswith("task."):
            raise InputError(
                f"--set: {key}: a task's settings begin with `task.`, as in task.steps."
            )
    changes = {key.removeprefix("task."): value for key, value in (overrides or {}).items()}
    if not isinstance(loaded := load_task(task, changes), Foraging):
        raise InputError(
            f"Agents train on two-armed tasks, such as blocks or random-walk, and not on "
            f"{loaded.kind}. Use `visforage simulate` for it."
        )
    return loaded


def describe_run(
    scenario: ScenarioLike | Task,
    agent: str | Path | AgentSpec,
    frames: int | None,
    minutes: float | None,
    seed: int,
    overrides: Mapping[str, Any] | None,
) -> RunConfig:
    """The settings alone, without reading an image. On a task, a preset means its counterpart."""
    trials = is_task(scenario)
    outside, inside = split_overrides(overrides, trials)
    if frames is None and minutes is None:
        frames = DEFAULT_TRIALS if trials else DEFAULT_FRAMES
    settings: dict[str, Any] = {"seed": seed, "frames": frames, "minutes": minutes}
    given: Any = scenario.scenario if isinstance(scenario, Niche) else scenario
    if trials:
        counterpart = f"{'belief' if agent == 'default' else agent}-trials"
        agent = counterpart if counterpart in names_in(AGENTS) else agent
        settings["task"] = load_foraging(given, outside).model_dump(mode="json")
    else:
        settings["scenario"] = load_scenario(given, outside)
    return (
        Layers()
        .add({**settings, "agent": load_agent_spec(agent, inside)}, "train")
        .validate(RunConfig)
    )


def prepare_run(config: RunConfig, source: object = None) -> tuple[RunConfig, Habitat]:
    """Compile the niche, and note its images in the settings. `source` names it in errors."""
    if not config.scenario:
        return config, load_foraging(config.task or {})
    if isinstance(source, Niche) and source.scenario == config.scenario:
        niche = source
    else:
        try:
            niche = build_niche(config.scenario)
        except InputError as error:
            raise InputError(
                f"{source}: {error}" if isinstance(source, str | Path) else error
            ) from None
    return config.model_copy(update={"stimuli_digest": niche.stimuli_digest}), niche
