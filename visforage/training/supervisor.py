"""Train and resume runs. The trainer is a separate process, watched from here."""

import contextlib
import math
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from visforage.errors import InputError, VisforageError
from visforage.runs.config import AgentSpec, RunConfig, load_agent_spec, split_overrides
from visforage.runs.folder import RunFolder
from visforage.runs.planning import Habitat, describe_run, load_foraging, prepare_run
from visforage.training.job import Failure, Job, Report
from visforage.training.journal import Journal
from visforage.world.mechanisms import mechanisms_of
from visforage.world.niche import Niche, ScenarioLike
lazy from visforage.runs.transfer import inherit, newborn

_MOST_RESTARTS = 3
_RESTART_EARNED_SECONDS = 600  # a trainer that lasts this long is not failing over and over
_STOP_SECONDS = 60
TRAINER_ENVIRONMENT = {
    # Without these, glibc returns every large tensor to the system and faults it in again.
    "MALLOC_MMAP_THRESHOLD_": str(2**30),
    "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1),
    "OMP_WAIT_POLICY": "PASSIVE",  # idle learner threads must give way to the workers
    "OPENBLAS_NUM_THREADS": "1",
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",  # finds a GPU without making it unsafe to fork
    "PYTHONUNBUFFERED": "1",
}


@dataclass(frozen=True)
class Training:
    """How a call to `train` or `resume` went."""

    run: Path
    frames: int
    """The run's total."""
    seconds: float
    """This call's, start-up included."""
    frames_per_second: float
    """Frames learned from, after start-up."""
    lifespan: float = math.nan
    """The mean of about the last hundred training lives, in tics."""
    reward_per_trial: float = math.nan
    """In its place, on a trial task."""
    restarts: int = 0
    """How often a crashed worker or engine was replaced."""
    collapse: str | None = None
    """If the agent has failed to learn, an explanation."""


class Stopped(KeyboardInterrupt):
    """Ctrl-C or SIGTERM ended training, and the run was saved."""

    def __init__(self, training: Training, by: signal.Signals) -> None:
        super().__init__(f"{by.name}: {training.run} is saved at {training.frames:,} frames.")
        self.training, self.by = training, by


def train(
    scenario: ScenarioLike,
    agent: str | Path | AgentSpec = "default",
    *,
    frames: int | None = None,
    minutes: float | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> Training:
    """Train a new agent until `frames` or `minutes` are spent; with neither, 3 million frames.

    `scenario` can also be a two-armed trial task, on which a frame is a trial.
    `overrides` has dotted keys of the scenario or the agent, such as `{"brain.core.kind": "lstm"}`.
    Ctrl-C and SIGTERM save the run, then raise `Stopped`, which is a `KeyboardInterrupt`.
    """
    started = time.monotonic()
    _check_minutes(minutes)
    config = describe_run(scenario, agent, frames, minutes, seed, overrides)
    job = begin_run(*prepare_run(config, scenario), out or _unused_folder(scenario, agent, seed))
    with job.run.locked():
        return _supervise(job, progress, started)


def begin_run(config: RunConfig, habitat: Habitat, out: str | Path) -> Job:
    """Try out the user's code and any transfer, and only then create the run's folder."""
    _require_trainer()
    if isinstance(habitat, Niche):
        mechanisms_of(habitat.scenario)
    if config.code or config.agent.transfer.path:
        inherit(newborn(config)[0], config)
    return Job(RunFolder.create(out, config), config, habitat)


def resume(
    run: str | Path,
    *,
    frames: int | None = None,
    minutes: float | None = None,
    overrides: Mapping[str, Any] | None = None,
    progress: bool = True,
    trust_code: bool = False,
) -> Training:
    """Continue a run to a total of `frames`, for `minutes` more, or to the end of its budget.

    `overrides` can change `stimuli.path` and the `machine` settings, for a run that has moved.
    """
    started = time.monotonic()
    _check_minutes(minutes)
    _require_trainer()
    folder = RunFolder.open(run, trust_code)
    for key in overrides or ():
        if key != "stimuli.path" and key.partition(".")[0] != "machine":
            raise InputError(
                f"--set: {key}: a resumed run keeps its niche, brain and recipe. Only stimuli.path "
                "and machine settings can change; for anything else, train a new run."
            )
    if frames is not None and frames < 1:
        raise InputError(f"frames is {frames}. Use 1 or more.")
    for_scenario, for_agent = split_overrides(overrides)
    with folder.locked():
        config = folder.read_config()
        if frames is None and minutes is None:
            frames, minutes = config.frames, None if config.frames else config.minutes
        elif minutes is not None:
            minutes += folder.seconds / 60
        config = config.model_copy(update={"frames": frames, "minutes": minutes})
        if config.spent(folder.frames, folder.seconds) >= 1:
            return Training(folder.path, folder.frames, time.monotonic() - started, 0.0)
        habitat = load_foraging(config.task) if config.task else folder.niche(for_scenario)
        scenario = habitat.scenario if isinstance(habitat, Niche) else None
        agent = load_agent_spec(config.agent, for_agent)
        config = config.model_copy(update={"scenario": scenario, "agent": agent})
        folder.write_config(config)
        return _supervise(Job(folder, config, habitat), progress, started)


def _require_trainer() -> None:
    if not any(each.version == "2.1.1" for each in distributions(name="sample-factory")):
        raise VisforageError(
            "Training needs Sample Factory. Run: pip install --no-deps sample-factory==2.1.1"
        )


def _check_minutes(minutes: float | None) -> None:
    if minutes is not None and not 0 < minutes < math.inf:
        raise InputError(f"minutes is {minutes}. Use a number above 0.")


def _unused_folder(scenario: object, agent: object, seed: int) -> Path:
    names = [
        Path(each).stem if isinstance(each, str | Path) else "custom" for each in (scenario, agent)
    ]
    name = f"{names[0]}-{names[1]}-seed{seed}"
    path, number = Path("runs", name), 1
    while path.exists():
        number += 1
        path = Path("runs", f"{name}-{number}")
    return path


def _supervise(job: Job, progress: bool, started: float) -> Training:
    timed_frames = restarts = failures = 0
    timed_seconds = 0.0
    journal = Journal(job, progress, started)
    with _noting_signals() as received:
        while True:
            last, failure = _run_trainer(job, journal, received)
            timed_frames += last.timed_frames if last else 0
            timed_seconds += (seconds := last.timed_seconds if last else 0.0)
            if not failure or (received and failure.retry):  # a scheduler signals workers too
                break
            failures = 1 if seconds > _RESTART_EARNED_SECONDS else failures + 1
            if not failure.retry or not (last or restarts) or failures > _MOST_RESTARTS:
                raise VisforageError(
                    f"Training stopped, with {job.run.frames:,} frames saved. The log is "
                    f"{job.run.log_file}.\n{failure.message}"
                )
            restarts += 1
            journal.console.print(f"{failure.message}\nRestarting at {job.run.frames:,} frames.")
    done = Training(
        run=job.run.path,
        frames=job.run.frames,
        seconds=time.monotonic() - started,
        frames_per_second=timed_frames / timed_seconds if timed_seconds else 0.0,
        lifespan=math.nan if job.config.task else journal.recent.lifespan_mean,
        reward_per_trial=journal.recent.reward_per_trial if job.config.task else math.nan,
        restarts=restarts,
        collapse=journal.collapse(),
    )
    if received:
        raise Stopped(done, received[0])
    return done


def _run_trainer(
    job: Job, journal: Journal, received: list[signal.Signals]
) -> tuple[Report | None, Failure | None]:
    """Run one trainer process to its end, and leave nothing of it behind."""
    ours, theirs = multiprocessing.Pipe()
    last, failure, deadline = None, None, math.inf
    with ours, tempfile.TemporaryDirectory(prefix="visforage-") as scratch:
        with theirs, job.run.log_file.open("ab") as log:
            trainer = subprocess.Popen(
                [sys.executable, "-m", "visforage.training.trainer", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                cwd=scratch,  # so that no file of the user's shadows a module
                env={**os.environ, **TRAINER_ENVIRONMENT, "TMPDIR": scratch},
                start_new_session=True,  # Ctrl-C reaches only us, and we ask for a clean stop
            )
        try:
            with journal.writing(), contextlib.suppress(EOFError, ConnectionError):  # it has ended
                ours.send(replace(job, run=RunFolder(job.run.path.absolute())))
                while time.monotonic() < deadline:
                    if received and deadline == math.inf:
                        trainer.terminate()
                        deadline = time.monotonic() + _STOP_SECONDS
                    if not ours.poll(0.2):
                        continue
                    if isinstance(message := ours.recv(), Failure):
                        failure = message
                    else:
                        journal.record(last := message)
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(trainer.pid, signal.SIGKILL)
            status = trainer.wait()
    if status and not failure:
        failure = Failure(f"The trainer ended with status {status}.", retry=True)
    return last, failure


@contextlib.contextmanager
def _noting_signals() -> Iterator[list[signal.Signals]]:
    """Collect Ctrl-C and SIGTERM in a list, in place of their usual effect."""
    received: list[signal.Signals] = []
    on_main_thread = threading.current_thread() is threading.main_thread()
    previous = {
        number: signal.signal(number, lambda got, _: received.append(signal.Signals(got)))
        for number in ((signal.SIGINT, signal.SIGTERM) if on_main_thread else ())
    }
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
