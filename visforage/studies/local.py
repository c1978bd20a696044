"""Pack a study's runs onto this machine's cores or GPUs, under one progress display."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import psutil
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn
lazy import torch

from visforage.runs.folder import RunFolder
from visforage.studies.plan import Order, Plan
from visforage.studies.worker import launch

_BYTES_A_RUN = {False: 1.2e9, True: 3e9}  # by whether the retina is heavy
_POLL_SECONDS = 0.5
_WORTH_A_RESTART_SECONDS = 120  # of training left, by the plan's estimate
_ENOUGH_CPUS = 8  # a CPU run has nearly its most workers with these


class _Running(NamedTuple):
    order: Order
    process: subprocess.Popen
    cpus: list[int]
    gpu: str | None

    def seconds_to_share(self) -> float:
        """The training that is left, if more cores would shorten it, and otherwise zero."""
        order, agent = self.order, self.order.config.agent
        fixed = agent.machine.reproducible or agent.machine.workers or not agent.brain.retina
        frames = RunFolder(order.folder).frames_logged
        if fixed or not frames or len(self.cpus) >= _ENOUGH_CPUS:
            return 0.0
        return (order.core_seconds(frames) - order.core_seconds(order.frames)) / len(self.cpus)


def own_cpus() -> list[int]:
    return sorted(
        os.sched_getaffinity(0) if sys.platform == "linux" else range(os.cpu_count() or 1)
    )


def own_gpus() -> list[str]:
    if not shutil.which("nvidia-smi"):
        return []
    named = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    return [named[n] if named[0] else str(n) for n in range(torch.cuda.device_count())]


def run_locally(plan: Plan, jobs: int | None, show: bool) -> None:
    """By default one run a core, as memory allows, or one a GPU. The last runs get more cores."""
    orders = plan.unfinished
    waiting, running = {order.folder: order for order in orders}, list[_Running]()
    cpus, gpus = own_cpus(), own_gpus()
    heavy = any(order.config.agent.brain.heavy for order in orders)
    room = int(psutil.virtual_memory().available / _BYTES_A_RUN[heavy])
    slots = min(jobs or max(1, min(len(gpus) or len(cpus), room)), len(cpus))
    names = {order.folder: describe(labels, order) for labels, order in plan.runs}
    console = Console(stderr=True, quiet=not show, markup=False, highlight=False)
    columns = BarColumn(20), TextColumn("{task.description}", markup=False), TimeRemainingColumn()
    bar = Progress(
        *columns,
        console=console,
        auto_refresh=False,
        transient=True,
        disable=not (show and console.is_terminal),
    )
    total, ended = len(waiting), 0
    whole = bar.add_task("", total=sum(order.core_seconds() for order in orders))
    rows, spent = dict[Path, TaskID](), 0.0
    try:
        with bar:
            while waiting or running:
                if cpus and not _ready(waiting, running):
                    _stop(cramped := _cramped(running, len(cpus)))
                    for each in cramped:
                        running.remove(each)
                        bar.remove_task(rows.pop(each.order.folder))
                        waiting[each.order.folder], cpus = each.order, cpus + each.cpus
                while cpus and len(running) < slots and (ready := _ready(waiting, running)):
                    share = len(cpus) // min(len(ready), slots - len(running), len(cpus))
                    order, own, cpus = waiting.pop(ready[0]), cpus[:share], cpus[share:]
                    gpu = min(gpus, key=[each.gpu for each in running].count, default=None)
                    process = launch(order, own, {"CUDA_VISIBLE_DEVICES": gpu} if gpu else None)
                    running.append(_Running(order, process, own, gpu))
                    rows[order.folder] = bar.add_task(
                        names[order.folder], total=order.frames or None
                    )
                time.sleep(_POLL_SECONDS)
                under_way = 0.0
                for each in running.copy():
                    order, frames = each.order, RunFolder(each.order.folder).frames_logged
                    stage = ": measuring" if 0 < order.frames <= frames else ""
                    label = names[order.folder] + stage
                    bar.update(rows[order.folder], completed=frames, description=label)
                    if each.process.poll() is None:
                        under_way += order.core_seconds() - order.core_seconds(frames)
                        continue
                    running.remove(each)
                    bar.remove_task(rows.pop(order.folder))
                    cpus, ended, spent = cpus + each.cpus, ended + 1, spent + order.core_seconds()
                    outcome = "finished" if order.finished else "failed"
                    console.print(f"{ended}/{total} {outcome}: {names[order.folder]}")
                bar.update(
                    whole, completed=spent + under_way, description=f"{ended} of {total} runs"
                )
                bar.refresh()
    finally:
        _stop(running)


def _stop(runs: list[_Running]) -> None:
    for each in runs:
        each.process.terminate()  # which saves it
    for each in runs:
        each.process.wait()


def _cramped(running: list[_Running], spare: int) -> list[_Running]:
    """Of the long runs with the fewest cores, as many as `spare` cores can double."""
    long = [each for each in running if each.seconds_to_share() > _WORTH_A_RESTART_SECONDS]
    fewest = min((len(each.cpus) for each in long), default=1)
    narrowest = [each for each in long if len(each.cpus) == fewest]
    return sorted(narrowest, key=_Running.seconds_to_share, reverse=True)[: spare // fewest]


def _ready(waiting: dict[Path, Order], running: list[_Running]) -> list[Path]:
    """The waiting runs that need no weights from a run that has yet to end."""
    unended = {*waiting, *(each.order.folder for each in running)}
    return [
        folder
        for folder, order in waiting.items()
        if not (order.after and order.after.folder in unended)
    ]


def describe(labels: dict[str, str], order: Order) -> str:
    return ", ".join(
        f"{axis} {level}" for axis, level in {**labels, "seed": order.config.seed}.items()
    )
