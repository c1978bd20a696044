"""Turn the trainer's reports into the progress bar, `progress.csv` and TensorBoard."""

import contextlib
import csv
import math
import time
from collections import deque
from types import TracebackType

import psutil
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from visforage.folders import replacing
from visforage.training.job import Job, Report
from visforage.world.tally import Tally

_RECENT_LIVES = 100
_LINE_SECONDS = 15
_MEMORY_SECONDS = 30
_BLIND_AFTER_FRAMES = 1_500_000
_BLIND_LIFESPAN = 1.3  # times an idle agent's; running blind earns about 1.2
_COLUMNS = ["frames", "seconds", "lives", "lifespan_tics", "nourishment_share", "wasted_share"]


class Journal:
    """Everything that is written about a run in progress, except checkpoints."""

    def __init__(self, job: Job, show: bool) -> None:
        self.job = job
        self.recent = Tally()
        """About the last hundred lives."""
        self._window: deque[Tally] = deque()
        self._scalars: dict[str, float] = {}
        self._started = time.monotonic()
        self._last_line = self._last_memory = -math.inf
        self._frames = job.run.frames
        self.console = Console(stderr=True, quiet=not show, markup=False, highlight=False)
        self._bar = Progress(
            BarColumn(bar_width=20),
            TextColumn("{task.description}"),
            TimeRemainingColumn(),
            console=self.console,
            refresh_per_second=2,
            transient=True,
            disable=not (show and (self.console.is_terminal or self.console.is_jupyter)),
        )
        self._task = self._bar.add_task("starting", total=1, completed=job.spent(self._frames, 0))

    def __enter__(self) -> "Journal":
        self._bar.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self._bar.stop()
        if hasattr(self, "_board"):
            self._board.close()

    def open_files(self) -> None:
        """Start at the run's checkpoint: drop what a killed trainer logged beyond it."""
        from tensorboardX import SummaryWriter  # slow to import, so done while the trainer starts

        run = self.job.run
        rows = run.progress_file.read_text().splitlines()[1:] if run.progress_file.exists() else []
        kept = [
            row
            for row in csv.reader(rows)
            if len(row) == len(_COLUMNS) and int(row[0]) <= run.frames
        ]
        with replacing(run.progress_file) as partial, partial.open("w", newline="") as file:
            csv.writer(file).writerows([_COLUMNS, *kept])
        self._started = time.monotonic() - (
            float(kept[-1][1]) if kept else time.monotonic() - self._started
        )
        if hasattr(self, "_board"):
            self._board.close()
        self._board = SummaryWriter(
            str(run.path / "tensorboard"), purge_step=run.frames + 1, flush_secs=10
        )

    def record(self, report: Report) -> None:
        now, lives = time.monotonic(), report.lives
        self._frames = report.frames
        self._scalars = report.scalars or self._scalars
        self._remember(lives)
        rate = report.timed_frames / report.timed_seconds if report.timed_seconds else math.nan
        outcome = [lives.lifespan_mean, lives.nourishment_share, lives.wasted_share]
        with self.job.run.progress_file.open("a", newline="") as file:
            rounded = [round(each, 4) for each in outcome]
            csv.writer(file).writerow(
                [report.frames, round(now - self._started, 1), lives.lives, *rounded]
            )

        recent = self.recent
        scalars = {
            **report.scalars,
            "life/lifespan_tics": recent.lifespan_mean,
            "life/nourishment_share": recent.nourishment_share,
            "life/wasted_share": recent.wasted_share,
            "speed/frames_per_second": rate,
        }
        for kind in self.job.niche.classes if recent.lives else ():
            scalars[f"pickups_per_life/{kind.look}_{kind.value:g}"] = (
                recent.pickups[kind] / recent.lives
            )
        if now - self._last_memory > _MEMORY_SECONDS:
            self._last_memory = now
            scalars["speed/memory_megabytes"] = family_memory_bytes(psutil.Process()) / 1e6
        for name, value in scalars.items():
            if math.isfinite(value):
                self._board.add_scalar(name, value, report.frames)

        text = f"{report.frames:,} frames"
        if report.timed_seconds and recent.lives:
            text += f", {rate:,.0f} frames/s, lifespan {recent.lifespan_mean:,.0f} tics"
        spent = self.job.spent(report.frames, report.timed_seconds)
        self._bar.update(self._task, description=text, completed=spent)
        if self._bar.disable and now - self._last_line > _LINE_SECONDS:
            self._last_line = now
            left = self._bar.tasks[0].time_remaining
            self.console.print(text + (f", {left:.0f} s left" if left else ""))

    def collapse(self) -> str | None:
        """In plain words, why this agent has not learned to forage; None if it seems to have."""
        dead = self._scalars.get("dead_units/dense1", 0)
        if dead > 0.95:
            return (
                f"This agent has gone blind: {dead:.0%} of the units in dense1 no longer respond "
                "to the image. Train again with a lower training.learning_rate."
            )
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
