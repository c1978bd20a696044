"""The trainer process: Sample Factory's buffers and learner, fed by samplers forked from here.

The supervisor starts it with `python -m`, and speaks to it over the connection named in argv.
"""

import contextlib
import multiprocessing
import os
import signal
import sys
import time
import traceback
import warnings
from collections import deque
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import cast

import numpy as np
import torch

from visforage.engine import screen
from visforage.engine.launcher import die_with_parent
from visforage.engine.shared_memory import cleaning_up_after
from visforage.errors import VisforageError
from visforage.training import hardware
from visforage.training.appo import TRAIN_STATS, BufferMgr, stream_handler
from visforage.training.job import Failure, Job, Report
from visforage.training.learner import ForageLearner
from visforage.training.sampler import work
from visforage.world.tally import Tally

_SAVE_SECONDS = 60
_REPORT_SECONDS = 1
_PATIENCE_SECONDS = 60


class WorkerError(VisforageError):
    """A worker died or got stuck."""


class Workers:
    """The sampler processes, and the rows of the buffers that they have filled."""

    def __init__(self, job: Job, learner: ForageLearner, buffers: BufferMgr) -> None:
        self.lives = Tally()
        self._free = buffers.traj_buffer_queues["cpu"]
        self._filled: deque[int] = deque()
        self._slice_rows = job.config.agent.machine.worlds_per_worker
        self._processes = {}
        fork = multiprocessing.get_context("fork")
        for index, cpu in enumerate(hardware.worker_cpus(buffers.cfg.num_workers)):
            ours, theirs = fork.Pipe(duplex=False)
            arguments = (job, index, cpu, learner.acting, buffers, theirs)
            self._processes[ours] = fork.Process(
                target=work, args=arguments, name=f"Worker {index}"
            )
            self._processes[ours].start()
            theirs.close()
        self._waited = dict.fromkeys(self._processes, 0.0)
        self._usual_wait = 0.0

    def take(self, count: int) -> list[int] | None:
        """The oldest `count` filled rows, or None if they are not ready within a moment."""
        self._listen(0)
        if len(self._filled) < count:
            self._listen(0.2)
        return (
            [self._filled.popleft() for _ in range(count)] if len(self._filled) >= count else None
        )

    def release(self, rows: list[int]) -> None:
        """Give back each slice whose last row is among `rows`."""
        for row in rows:
            if (row + 1) % self._slice_rows == 0:
                self._free.put(slice(row + 1 - self._slice_rows, row + 1))

    def kill(self) -> None:
        for process in filter(BaseProcess.is_alive, self._processes.values()):
            with cleaning_up_after(cast(int, process.pid)):
                process.kill()
                process.join()

    def _listen(self, seconds: float) -> None:
        started = time.monotonic()
        ready = wait([*self._processes, *(p.sentinel for p in self._processes.values())], seconds)
        waited = min(time.monotonic() - started, seconds)  # time spent suspended does not count
        for connection, process in self._processes.items():
            self._waited[connection] += waited
            if connection in ready or process.sentinel in ready:
                rows, lives = _receive(connection, process)
                self._filled.extend(range(rows.start, rows.stop))
                self.lives.merge(lives)
                self._usual_wait = max(self._usual_wait, self._waited[connection])
                self._waited[connection] = 0.0
            elif self._waited[connection] > _PATIENCE_SECONDS + 3 * self._usual_wait:
                raise WorkerError(f"{process.name}, or one of its engines, is stuck.")


def _receive(connection: Connection, process: BaseProcess) -> tuple[slice, Tally]:
    with contextlib.suppress(EOFError):
        if connection.poll():
            if isinstance(message := connection.recv(), str):
                raise WorkerError(f"{process.name} failed:\n{message}")
            return message
    process.join(1)
    raise WorkerError(f"{process.name} ended with status {process.exitcode}.")


def _load_numba() -> None:
    """Numba's first call takes a second or two, which each forked worker would spend again."""
    pixel = np.zeros((1, 1, 3), np.uint8)
    screen.develop(np.zeros((1, 1), np.uint8), screen.pack(pixel[0]), pixel)


def run(job: Job, supervisor: Connection) -> None:
    """Learn until the budget is spent or SIGTERM arrives, and save however that ends."""
    machine = hardware.fill_in(job.config.agent)
    learner = ForageLearner(job, machine)
    stop: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: stop.append(number))  # workers inherit this
    _load_numba()
    workers = Workers(job, learner, learner.buffers)  # fork before any thread or CUDA exists
    first: tuple[int, float] | None = None
    timed, seconds_before = (0, 0.0), learner.seconds
    scalars: dict[str, float] = {}
    saved, reported = time.monotonic(), 0.0

    def report() -> None:
        supervisor.send(Report(learner.env_steps, learner.spent, *timed, workers.lives, scalars))
        workers.lives = Tally()

    try:
        learner.init()
        while learner.spent < 1 and not stop:
            if not (rows := workers.take(job.config.agent.training.batch_trajectories)):
                continue
            batch = learner.copy_batch(rows)
            if not machine.reproducible:
                workers.release(rows)
            scalars = (learner.train(batch) or {}).get(TRAIN_STATS, scalars)
            if machine.reproducible:
                workers.release(rows)
            now = time.monotonic()
            first = first or (learner.env_steps, now)
            timed = learner.env_steps - first[0], now - first[1]
            learner.seconds = seconds_before + timed[1]
            if now - saved > _SAVE_SECONDS:
                learner.save()
                saved = now
            if now - reported > _REPORT_SECONDS and learner.spent < 1:
                report()
                reported = now
    finally:
        workers.kill()
        if first:
            learner.save()
            report()
            print(learner.timing)


def main() -> None:
    die_with_parent()
    supervisor = Connection(int(sys.argv[1]))
    stream_handler.setFormatter(None)  # Sample Factory's log goes to a file, so without colours
    warnings.filterwarnings("ignore", "Converting a tensor with requires_grad")
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # saturated units make them, and they are slow
    try:
        run(supervisor.recv(), supervisor)
    except Exception as error:
        with contextlib.suppress(OSError):  # the log's disk may be the trouble
            traceback.print_exc()
        explained = isinstance(error, VisforageError | OSError)
        message = str(error) if explained else traceback.format_exc()
        supervisor.send(Failure(message, retry=isinstance(error, WorkerError)))
        os._exit(1)
    os._exit(0)  # unloading PyTorch takes a second, and nothing is left to flush


if __name__ == "__main__":
    main()
