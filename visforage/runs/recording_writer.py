"""Make a recording. It is written in parts as it goes, so memory does not grow with its length."""

import math
import os
from collections.abc import Callable, Collection, Mapping
from contextlib import closing, suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from visforage.errors import InputError
from visforage.folders import replacing
from visforage.runs.config import Recipe
from visforage.runs.policies import AgentPolicy, choose_forager
from visforage.runs.recording import ABOUT_FILE, TABLES, About, Recording, array_file, part_file
from visforage.runs.rollout import MAX_LIVES, Step, Steps, rollout
from visforage.world.ecology import Item
from visforage.world.niche import Niche, ScenarioLike
lazy from visforage.runs.agent import Agent

DEFAULT_LIVES = 30
_WORLDS = 8
_ROWS_PER_PART = 32_768  # over all tables; most are sightings


def record(
    run: str | Path | Agent | None = None,
    out: str | Path | None = None,
    *,
    lives: int | None = None,
    steps: int | None = None,
    frames: bool = False,
    layers: Collection[str] = (),
    policy: str | None = None,
    scenario: ScenarioLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    seed: int = 0,
    exemplars: str | None = None,
    trust_code: bool = False,
    on_progress: Callable[[int], None] | None = None,
) -> Recording:
    """Run an agent, or the reference forager `policy`, in fresh worlds and store every step.

    It records `lives` whole lives (30 by default), and begins no new one after `steps` steps.
    `out` must be new or empty; by default it is the next number in the run's `recordings/`.
    The lives are those that `evaluate` runs with the same seed.
    """
    layers = (layers,) if isinstance(layers, str) else tuple(dict.fromkeys(layers))
    if steps is not None and steps < 1:
        raise InputError(f"steps is {steps}. Use 1 or more.")
    folder = None if out is None else check_unused(out)
    forager, niche = choose_forager(run, policy, scenario, overrides, trust_code)
    agent = forager.agent if isinstance(forager, AgentPolicy) else None
    if agent:
        forager = AgentPolicy(agent, layers)
    elif layers:
        raise InputError(f"--layer: the reference forager {policy!r} has no layers. Give a run.")
    if lives is None:
        lives = min(steps, MAX_LIVES) if steps else DEFAULT_LIVES
    batches = rollout(
        forager,
        niche,
        lives,
        seed,
        exemplars=exemplars,
        worlds=_WORLDS,
        items_in_view=True,
        enough_steps=steps,
    )
    with closing(batches):
        first = next(batches)  # bad arguments fail here, before anything is written
        folder = folder or _next_folder((agent.run.path if agent else Path()) / "recordings")
        writer = open_writer(
            folder,
            niche,
            agent or str(policy),
            seed,
            exemplars,
            senses=tuple(first.observations) if frames else (),
            layers=layers,
        )
        for batch in chain([first], batches):
            writer.add(batch)
            if on_progress:
                on_progress(writer.about.steps)
        writer.commit(complete=True)
    return Recording(folder, writer.about)


def open_writer(
    folder: Path,
    niche: Niche,
    forager: Agent | str,
    seed: int,
    exemplars: str | None = None,
    **arrays: Any,
) -> Writer:
    """Begin a recording of an agent, or of a forager that has only a name."""
    agent = None if isinstance(forager, str) else forager
    about = About(
        forager=str(agent.run.path if agent else forager),
        frames_learned=agent.frames if agent else None,
        discount=(agent.config.agent.training if agent else Recipe()).discount,
        seed=seed,
        exemplars=niche.choose_exemplars(exemplars),
        stimuli_digest=niche.stimuli_digest,
        scenario=niche.scenario,
        **arrays,
    )
    return Writer(folder, about)


def check_unused(out: str | Path) -> Path:
    folder = Path(out).expanduser()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise _taken(folder)
    return folder


def _taken(folder: Path) -> InputError:
    return InputError(f"{folder} is in use, and a recording never overwrites. Choose a new folder.")


def _next_folder(parent: Path) -> Path:
    parent.mkdir(exist_ok=True)
    numbers = count(1)
    while True:
        with suppress(FileExistsError):
            (folder := parent / f"{next(numbers):03d}").mkdir()
            return folder


class Writer:
    """Arrays go straight to disk. Rows wait for `commit`, which makes both count."""

    def __init__(self, folder: Path, about: About) -> None:
        self.folder, self.about = folder, about
        self.rows: dict[str, list[tuple]] = {name: [] for name in TABLES}
        self._arrays: dict[Path, np.ndarray] = {}
        self._history_seen: dict[int, int] = {}
        try:
            for name in TABLES:
                (folder / name).mkdir(parents=True)
        except FileExistsError:
            raise _taken(folder) from None
        self._describe()

    def add(self, batch: Steps) -> None:
        decisions = batch.decisions
        values, probabilities = decisions.value.tolist(), decisions.probabilities.tolist()
        for row, step in enumerate(batch.steps):
            believed = decisions.belief.variables(row, step.action) if decisions.belief else {}
            self._add_step(step, values[row], probabilities[row], believed)
        for name in self.about.senses:
            self._append(array_file(self.folder, "senses", name), batch.observations[name])
        for name in self.about.layers:
            self._append(array_file(self.folder, "layers", name), decisions.activity[name])
        if sum(map(len, self.rows.values())) >= _ROWS_PER_PART:
            self.commit()

    def commit(self, complete: bool = False) -> None:
        about = self.about
        steps, lives = about.steps + len(self.rows["steps"]), about.lives + len(self.rows["lives"])
        for path in self._arrays:
            self._write_header(path, steps)
        for name, rows in self.rows.items():
            schema = TABLES[name]
            columns = list(zip(*rows, strict=True)) or [()] * len(schema)
            with replacing(part_file(self.folder, name, about.parts)) as partial:
                pyarrow.parquet.write_table(pa.table(columns, schema=schema), partial)
            rows.clear()
        counts = {"parts": about.parts + 1, "steps": steps, "lives": lives, "complete": complete}
        self.about = about.model_copy(update=counts)
        self._describe()

    def _describe(self) -> None:
        with replacing(self.folder / ABOUT_FILE) as partial:
            partial.write_text(self.about.model_dump_json(indent=1), encoding="utf-8")

    def _append(self, path: Path, values: np.ndarray) -> None:
        if path not in self._arrays:
            self._arrays[path] = values
            path.parent.mkdir(exist_ok=True)
            path.touch()
            self._write_header(path, 0)
        with path.open("ab") as file:
            file.write(values.tobytes())

    def _write_header(self, path: Path, rows: int) -> None:
        """NumPy pads a header so that the number of rows can grow in place."""
        like = self._arrays[path]
        header = {"descr": like.dtype.str, "fortran_order": False, "shape": (rows, *like.shape[1:])}
        with path.open("r+b") as file:
            np.lib.format.write_array_header_1_0(file, header)
            file.flush()
            os.fsync(file.fileno())

    def _add_step(
        self, step: Step, value: float, probabilities: list[float], believed: dict[str, float]
    ) -> None:
        rows, ecology = self.rows, step.ecology
        when = step.life, step.tic // self.about.scenario.step_tics
        intake = sum(pickup.intake for pickup in step.pickups)
        row = [*when, step.tic, step.action, *step.pose, step.satiety, value, step.reward, intake]
        for nourishes in (True, False):
            eaten = sum((pickup.value > 0) == nourishes for pickup in step.pickups)
            seen = [s for s in step.items_in_view if (s.item.kind.value > 0) == nourishes]
            nearest = (seen[0].distance, seen[0].bearing) if seen else (math.nan, math.nan)
            row += eaten, len(seen), *nearest
        rows["steps"].append((*row, *probabilities))
        rows["sightings"] += [
            (*when, *_identity(s.item), s.distance, s.bearing) for s in step.items_in_view
        ]
        rows["pickups"] += [
            (*when, p.tic, *_identity(p.item), p.item.x, p.item.y, p.intake, p.waste)
            for p in step.pickups
        ]
        rows["items"] += [
            (step.life, tic, *_identity(item), item.x, item.y, item.sprite)
            for tic, item in ecology.history[self._history_seen.get(step.life, 0) :]
        ]
        self._history_seen[step.life] = len(ecology.history)
        rows["variables"] += [(*when, *pair) for pair in (step.variables | believed).items()]
        if ecology.over:
            outcome = "starved" if ecology.starved else "timed out"
            rows["lives"].append((step.life, ecology.tics, outcome))
            del self._history_seen[step.life]


def _identity(item: Item) -> tuple[int, str, float]:
    return item.id, item.kind.look, item.kind.value
