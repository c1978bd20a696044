"""Turn the trainer's reports into the progress bar, `progress.csv` and TensorBoard."""

import contextlib
import csv
import math
import time
from collections import deque
from collections.abc import Iterator

import psutil
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from visforage.folders import naming, replacing
from visforage.training.job import Job, Report
from visforage.world.niche import Niche
from visforage.world.tally import Tally
lazy from visforage.training.board import Board

_RECENT_LIVES = 100
_LINE_SECONDS = 15
_MEMORY_SECONDS = 30
_BLIND_AFTER_FRAMES = 1_500_000
_BLIND_LIFESPAN = 1.3  # times an idle agent's; running blind earns about 1.2
_MEASURES = {
    "lifespan_tics": "lifespan_mean",
    "nourishment_share": "nourishment_share",
    "wasted_share": "wasted_share",
}
_TRIAL_MEASURES = {"reward_per_trial": "reward_per_trial"}
"""Each column of `progress.csv`, and the property of a `Tally` that fills it."""


class Journal:
    """Everything that is written about a run in progress, except checkpoints."""

    def __init__(self, job: Job, show: bool, started: float) -> None:
        self.job = job
        self._measures = _MEASURES if job.config.scenario else _TRIAL_MEASURES
        self.recent = Tally()
        """About the last hundred lives."""
        self.console = Console(stderr=True, quiet=not show, markup=False, highlight=False)
        self._window: deque[Tally] = deque()
        self._dead_units = 0.0
        self._frames = 0
        self._clock_zero = started
        self._last_line = self._last_memory = -math.inf

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Go on from the run's checkpoint, dropping what a killed trainer logged beyond it."""
        run, console = self.job.run, self.console
        frames, columns = run.frames, ["frames", "seconds", "lives", *self._measures]
        logged = frames and run.progress_file.exists()
        lines = run.progress_file.read_text().split("\n")[1:-1] if logged else []  # whole ones
        kept = [
            row for row in csv.reader(lines) if len(row) == len(columns) and int(row[0]) <= frames
        ]
        with replacing(run.progress_file) as partial, partial.open("w", newline="") as file:
            csv.writer(file).writerows([columns, *kept])
        if kept:
            self._clock_zero = time.monotonic() - float(kept[-1][1])
        self._board = Board(run.path / "tensorboard", frames + 1)
        self._bar = Progress(
            BarColumn(bar_width=20),
            TextColumn("{task.description}"),
            TimeRemainingColumn(),
            console=console,
            refresh_per_second=2,
            transient=True,
            disable=console.quiet or not (console.is_terminal or console.is_jupyter),
        )
        self._task = self._bar.add_task("starting", total=1, start=False)
        self._bar.update(self._task, completed=self.job.config.spent(frames, run.seconds))
        with self._bar:
            yield

    def record(self, report: Report) -> None:
        self._frames = report.frames
        self._dead_units = report.scalars.get("dead_units/dense1", self._dead_units)
        self._remember(lives := report.lives)
        seconds = round(time.monotonic() - self._clock_zero, 1)
        outcome = [getattr(lives, measure) for measure in self._measures.values()]
        path = self.job.run.progress_file
        with naming(path), path.open("a", newline="") as file:
            csv.writer(file).writerow(
                [report.frames, seconds, lives.lives, *(round(each, 4) for each in outcome)]
            )
        rate = report.timed_frames / report.timed_seconds if report.timed_seconds else math.nan
        self._log_scalars(report, rate)
        self._show(report, rate)

    def collapse(self) -> str | None:
        """In plain words, why this agent has not learned to forage; None if it seems to have."""
        if self._dead_units > 0.95:
            return (
                f"This agent has gone blind: {self._dead_units:.0%} of the units in dense1 no "
                "longer respond to the image. Train again with a lower training.learning_rate."
            )
        if not self.job.config.scenario:
            return None
        satiety = self.job.config.scenario.satiety
        idle = satiety.start / satiety.drain_per_tic if satiety.drain_per_tic else math.inf
        lifespan = self.recent.lifespan_mean
        starving = self.recent.timed_out < self.recent.lives / 2
        if self._frames >= _BLIND_AFTER_FRAMES and starving and lifespan < _BLIND_LIFESPAN * idle:
            return (
                f"This agent has not learned to see food: after {self._frames:,} frames it lives "
                f"{lifespan:.0f} tics, and standing still gives {idle:.0f}. Train for longer, or "
                "try a finer retina or a lower training.learning_rate."
            )
        return None

    def _log_scalars(self, report: Report, rate: float) -> None:
        recent = self.recent
        scalars = {
            **report.scalars,
            **{f"life/{name}": getattr(recent, each) for name, each in self._measures.items()},
            "life/early_share": recent.early_share,
            **{
                f"costs_per_tic/{cause}": lost / recent.tics for cause, lost in recent.costs.items()
            },
            "speed/frames_per_second": rate,
        }
        habitat = self.job.habitat
        for kind in habitat.classes if recent.lives and isinstance(habitat, Niche) else ():
            name = f"pickups_per_life/{kind.look}_{kind.value:g}"
            scalars[name] = recent.pickups[kind] / recent.lives
        if time.monotonic() - self._last_memory > _MEMORY_SECONDS:
            self._last_memory = time.monotonic()
            scalars["speed/memory_megabytes"] = family_memory_bytes(psutil.Process()) / 1e6
        self._board.add(scalars, report.frames)

    def _show(self, report: Report, rate: float) -> None:
        text = f"{report.frames:,} frames"
        if report.timed_seconds and self.recent.lives:
            text += f", {rate:,.0f} frames/s, " + (
                f"lifespan {self.recent.lifespan_mean:,.0f} tics"
                if self.job.config.scenario
                else f"reward {self.recent.reward_per_trial:.3f} a trial"
            )
        self._bar.start_task(self._task)
        self._bar.update(
            self._task,
            description=text,
            completed=report.spent,
        )
        if self._bar.disable and time.monotonic() - self._last_line > _LINE_SECONDS:
            self._last_line = time.monotonic()
            left = self.recent.lives and self._bar.tasks[0].time_remaining
            self.console.print(text + (f", {left:.0f} s left" if left else ""))

    def _remember(self, lives: Tally) -> None:
        if lives.lives:
            self._window.append(lives)
        while sum(each.lives for each in list(self._window)[1:]) >= _RECENT_LIVES:
            self._window.popleft()
        self.recent = Tally()
        for each in self._window:
            self.recent.merge(each)


def family_memory_bytes(process: psutil.Process) -> int:
    """The memory of a process and all its descendants, with shared pages counted once."""
    total = 0
    for member in [process, *process.children(recursive=True)]:
        with contextlib.suppress(psutil.Error):  # it ended meanwhile
            memory = member.memory_full_info()
            total += getattr(memory, "pss", memory.rss)
    return total
