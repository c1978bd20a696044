"""Submit a study's runs as one Slurm job array."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass

import submitit

from visforage.errors import InputError, VisforageError
from visforage.studies.plan import Order, Plan
from visforage.studies.worker import launch, log_file
lazy from visforage.studies.results import write_results

_WARNING_SECONDS = 90
_MOST_REQUEUES = 1000
_POLL_SECONDS = 2


@dataclass(frozen=True)
class Slurm:
    """What each run asks of the cluster."""

    partition: str | None = None
    minutes: int = 240
    """A run that needs longer saves and requeues."""
    cpus: int = 4
    gpus: int = 0
    gigabytes: int = 8
    account: str | None = None
    wait: bool = False
    """Return only when every job has ended."""


class _Job(submitit.helpers.Checkpointable):
    """Carries out one order, then brings the study's table and report up to date."""

    process: subprocess.Popen

    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def __call__(self, order: Order) -> None:
        self.process = launch(order)
        # Slurm sends SIGTERM before it requeues or cancels a job, and the run saves itself.
        signal.signal(signal.SIGTERM, lambda *_: self.process.terminate())
        if self.process.wait():
            raise VisforageError(f"The run ended early. Its log is {log_file(order)}.")
        write_results(self.plan)

    def checkpoint(self, order: Order) -> submitit.helpers.DelayedSubmission:
        """Called shortly before the time limit, or on pre-emption."""
        self.process.terminate()
        os.waitpid(self.process.pid, 0)
        return submitit.helpers.DelayedSubmission(_Job(self.plan), order)


def submit(plan: Plan, slurm: Slurm) -> str | None:
    """Queue the unfinished runs, unless they are queued already. Returns the array's number."""
    for name, word in {"partition": slurm.partition, "account": slurm.account}.items():
        if word and not re.fullmatch(r"[\w.,+-]+", word):
            raise InputError(f"--{name}: {word!r} is not a Slurm name. See `sinfo`.")
    if slurm.minutes * 60 < 2 * _WARNING_SECONDS:
        raise InputError(f"--minutes: {slurm.minutes} leaves no time to save. Use 3 or more.")
    if re.search(r"[%\\\n\r]", str(folder := plan.folder / "slurm")):
        raise InputError(
            f"--out: Slurm would misread a % or \\ in {folder}. Choose another folder."
        )
    if not shutil.which("sbatch"):
        raise VisforageError(
            "There is no sbatch here. Use a cluster's login node, or drop --slurm."
        )
    note = folder / "array"
    number = note.read_text() if note.exists() else None
    if not _queued(number):
        if not (orders := plan.unfinished):
            return None
        executor = submitit.SlurmExecutor(
            folder, _MOST_REQUEUES, python=shlex.quote(sys.executable)
        )
        executor.update_parameters(
            job_name="visforage",
            partition=slurm.partition,
            account=slurm.account,
            time=slurm.minutes,
            cpus_per_task=slurm.cpus,
            gres=f"gpu:{slurm.gpus}" if slurm.gpus else None,
            mem=f"{slurm.gigabytes}G",
            signal_delay_s=_WARNING_SECONDS,
            array_parallelism=len(orders),
            additional_parameters={"requeue": True},
        )
        try:
            number = executor.map_array(_Job(plan), orders)[0].job_id.partition("_")[0]
        except submitit.core.utils.FailedJobError as error:
            raise VisforageError(f"Slurm refused the study: {error}") from None
        note.write_text(number)
    while slurm.wait and _queued(number):
        time.sleep(_POLL_SECONDS)
    return number


def _queued(number: str | None) -> bool:
    if not number:
        return False
    listed = subprocess.run(
        ["squeue", "--me", "--noheader", "--format=%F"], capture_output=True, text=True
    )
    if listed.returncode:
        raise VisforageError(f"squeue failed: {listed.stderr.strip()}")
    return number in listed.stdout.split()
