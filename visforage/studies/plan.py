"""From a study's grid to its runs. Everything is checked before any of them starts."""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product, zip_longest
from pathlib import Path
from typing import Any

from visforage.errors import InputError, suggest
from visforage.folders import shipped
from visforage.runs.config import RunConfig
from visforage.runs.planning import describe_run, is_task, load_foraging
from visforage.settings import Layers, Settings
from visforage.studies.spec import (
    MAX_RUNS,
    TRIAL_ANALYSES,
    Analysis,
    Level,
    NamedLevel,
    Study,
    Test,
)
from visforage.world.scenario import load_scenario

# Core-seconds on a server CPU, fitted to the default and the paper's agents.
_SECONDS_A_STEP, _SECONDS_A_MULTIPLICATION, _SECONDS_A_TRIAL = 6e-4, 1.7e-10, 1.2e-5
_TYPICAL_LIFE_STEPS = 300


class Order(Settings):
    """All that a process needs to train and measure one run."""

    folder: Path
    config: RunConfig
    frames: int
    pretrain_images: int
    evaluations: dict[str, Test]
    analyses: tuple[Analysis, ...]
    analysis_lives: int
    after: Order | None = None
    """The run whose weights this one starts from."""

    def result_files(self) -> dict[str, Path]:
        """Where each evaluation and analysis is kept, under a name that follows its settings."""
        tests = {name: test.model_dump_json() for name, test in self.evaluations.items()}
        analyses = {name: f"{name} {self.analysis_lives}" for name in self.analyses}
        return {
            name: self.folder / "measures" / f"{_digest(settings)}.json"
            for name, settings in (tests | analyses).items()
        }

    @property
    def finished(self) -> bool:
        return all(file.exists() for file in self.result_files().values())

    def core_seconds(self, frames_done: int = 0) -> float:
        """A rough guess at the work that is left."""
        frames, scenario = max(0, self.frames - frames_done), self.config.scenario
        if not scenario:
            return frames * _SECONDS_A_TRIAL + 15
        network = _SECONDS_A_MULTIPLICATION * self.config.agent.brain.multiplications()
        lives = sum(test.lives for test in self.evaluations.values())
        lives += self.analysis_lives * bool(self.analyses)
        steps = frames / scenario.step_tics + lives * _TYPICAL_LIFE_STEPS / 2
        return steps * (_SECONDS_A_STEP + network) + self.pretrain_images * network + 15


@dataclass(frozen=True)
class Plan:
    """A study's runs, each with its level on every axis. Several cells can share one folder."""

    name: str
    folder: Path
    study: Study
    runs: list[tuple[dict[str, str], Order]]

    @property
    def unfinished(self) -> list[Order]:
        """Each folder once, one seed of every cell before the next seed of any."""
        orders = {order.folder: order for _, order in self.runs if not order.finished}
        return sorted(orders.values(), key=lambda order: self.study.seeds.index(order.config.seed))


def plan_study(
    name: str | Path,
    out: str | Path = "studies",
    scale: str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Plan:
    """Runs go in `out/runs`, named by their settings, so that studies in one `out` share them."""
    layers = Layers.read(name, shipped("configs") / "studies", "study")
    if scale:
        if scale not in (scales := layers.validate(Study).scales):
            raise InputError(f"--scale: {name} has no scale {scale!r}. {suggest(scale, scales)}")
        layers.add(scales[scale], f"{name}: scales.{scale}")
    study, out = layers.override(overrides).validate(Study), Path(out).expanduser().absolute()
    axes = {axis: _levels(axis, levels, name) for axis, levels in study.grid.items()}
    if (count := math.prod(map(len, axes.values())) * len(study.seeds)) > MAX_RUNS:
        raise InputError(f"{name}: grid: {count:,} runs is too many. Keep to {MAX_RUNS:,}.")
    for axis, level in (pair for skipped in study.skip for pair in skipped.items()):
        if level not in axes.get(axis, ()):
            known = [f"{axis}: {level}" for axis, levels in axes.items() for level in levels]
            raise InputError(
                f"{name}: skip: {axis}: {level} is not in the grid. "
                f"{suggest(f'{axis}: {level}', known)}"
            )
    runs, cells = [], dict[tuple[str, ...], list[Order]]()
    for labels in (dict(zip(axes, each, strict=True)) for each in product(*axes.values())):
        if any(skipped.items() <= labels.items() for skipped in study.skip):
            continue
        try:
            levels = {axis: axes[axis][label] for axis, label in labels.items()}
            before = {axis: level.after for axis, level in levels.items() if level.after}
            earlier = cells.get(tuple((labels | before).values()), [])
            if before and not earlier:
                raise InputError(
                    f"after: no earlier cell has {', '.join(before.values())}. Name a level that "
                    "comes before this one on its axis, and is not skipped."
                )
            orders = _orders(study, [study, *levels.values()], earlier, Path(name).parent, out)
            cells[tuple(labels.values())] = own = list(orders)
            runs += [(labels, order) for order in own]
        except InputError as error:
            cell = "".join(f"{axis} {label}: " for axis, label in labels.items())
            raise InputError(f"{name}: {cell}{str(error).replace('--set: ', 'set: ')}") from None
    if not runs or not runs[0][1].result_files():
        raise InputError(f"{name}: nothing would be measured. Keep a cell, and an evaluation.")
    title = "-".join(filter(None, [Path(name).stem, scale]))
    if title == "runs":
        raise InputError(f"{name}: `runs` is the folder that holds the runs. Rename the study.")
    return Plan(title, out / title, study, runs)


def _levels(
    axis: str, given: list | Mapping[str, NamedLevel | None], source: object
) -> dict[str, NamedLevel]:
    if isinstance(given, Mapping):
        return {label: level for label, level in given.items() if level}
    settings = [
        {axis: value} if axis in Level.model_fields else {"set": {axis: value}} for value in given
    ]
    labels = [value if isinstance(value, str) else json.dumps(value) for value in given]
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise InputError(f"{source}: grid.{axis}: {repeated[0]} is given twice. Keep one.")
    levels = (Layers().add(each, f"{source}: grid", Path(str(source)).parent) for each in settings)
    return {label: level.validate(NamedLevel) for label, level in zip(labels, levels, strict=True)}


def _orders(
    study: Study, levels: list[Level], earlier: list[Order], beside: Path, out: Path
) -> Iterator[Order]:
    """One cell's runs. Each continues from the run in `earlier` with its seed, if there are any."""

    def last(field: str, default: Any) -> Any:
        given = [getattr(level, field) for level in levels]
        return next((each for each in reversed(given) if each is not None), default)

    def located(name: str) -> str:
        return str((beside / name).absolute()) if (beside / name).is_file() else name

    def with_data(scenario: str, changes: dict[str, Any]) -> dict[str, Any]:
        stimuli = (
            None
            if is_task(scenario)
            else load_scenario(
                scenario, {k: v for k, v in changes.items() if k.startswith("stimuli")}
            ).stimuli
        )
        if stimuli and not stimuli.path and stimuli.source in study.data:
            return {**changes, "stimuli.path": str(study.data[stimuli.source].path)}
        return changes

    scenario, agent = located(last("scenario", "apples")), located(last("agent", "default"))
    changes = with_data(scenario, dict(pair for level in levels for pair in _dotted(level.set)))
    config = describe_run(scenario, agent, last("frames", None) or None, None, 0, changes)
    frames, images = (
        math.ceil(study.budget * n)
        for n in (last("frames", config.frames), last("pretrain_images", 0))
    )
    for wanted in set(study.analyses) - {"report"}:
        if (wanted in TRIAL_ANALYSES) != bool(config.task):
            needs = "a scenario" if config.task else "a trial task"
            raise InputError(f"analyses: {wanted} needs {needs}. Remove it, or split the study.")
    if config.task and (images or not frames):
        raise InputError("A trial task has no images to pretrain on. Give it frames above 0.")
    tests = {}
    for name, test in study.evaluations.items():
        if test and name in study.analyses:
            raise InputError(f"evaluations: {name} is also an analysis. Rename it.")
        if test:
            other, own = test.scenario and located(test.scenario), dict(_dotted(test.set))
            own = with_data(other, own) if other else own
            if config.scenario:
                load_scenario(other or config.scenario, own)
            else:
                load_foraging(other or config.task or {}, own)
            tests[name] = test.model_copy(update={"scenario": other, "set": own})
    settings = config.model_dump(
        exclude={"agent": {"machine", "description"}, "scenario": {"description"}, "frames": True},
        mode="json",
    )
    if not ((brain := config.agent.brain).renormalise and brain.adaptation and brain.retina):
        del settings["agent"]["brain"]["renormalise"]  # as in stored runs that trained without it
    code = [each.path.read_bytes().hex() for each in config.code if each.path.is_file()]
    lineage = [order.folder.name.partition("-")[0] for order in earlier[:1]]
    identity = _digest(json.dumps([settings, frames, images, code, *lineage]))
    for seed, after in zip_longest(study.seeds, earlier):
        own_config = config.model_copy(update={"seed": seed, "frames": frames or config.frames})
        yield Order(
            folder=out / "runs" / f"{identity}-seed{seed}",
            config=_starting_from(own_config, after.folder) if after else own_config,
            frames=frames,
            pretrain_images=images,
            evaluations=tests,
            analyses=study.analyses,
            analysis_lives=study.analysis_lives,
            after=after,
        )


def _starting_from(config: RunConfig, run: Path) -> RunConfig:
    if config.agent.transfer.path:
        raise InputError("after and transfer.path both name first weights. Keep one.")
    transfer = config.agent.transfer.model_copy(update={"path": run})
    return config.model_copy(
        update={"agent": config.agent.model_copy(update={"transfer": transfer})}
    )


def _dotted(settings: Mapping[str, Any], at: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping) and value:
            yield from _dotted(value, f"{at}{key}.")
        else:
            yield f"{at}{key}", value


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
