"""Train and measure one run of a study, in a process of its own. Whatever is done is skipped."""

import atexit
import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, cast

from visforage.engine.launcher import die_with_parent
from visforage.errors import VisforageError
from visforage.exiting import skip_last_collection
from visforage.folders import replacing
from visforage.runs.folder import RunFolder
from visforage.runs.planning import prepare_run
from visforage.studies.plan import Order
from visforage.studies.spec import Analysis
from visforage.training.supervisor import begin_run, resume
lazy from visforage.analysis import TooLittleData
lazy from visforage.runs.agent import load
lazy from visforage.studies.measures import ANALYSES, Specimen, evaluation
lazy from visforage.training.pretraining import pretrain_run


def log_file(order: Order) -> Path:
    return order.folder.with_suffix(".log")


def launch(
    order: Order, cpus: Collection[int] = (), environment: Mapping[str, str] | None = None
) -> subprocess.Popen:
    """Start the process, on `cpus` if any are named. SIGTERM makes it save and end."""
    order.folder.parent.mkdir(parents=True, exist_ok=True)
    with log_file(order).open("ab") as log, tempfile.TemporaryFile() as orders:
        orders.write(order.model_dump_json().encode())
        orders.seek(0)
        return subprocess.Popen(
            [sys.executable, "-m", "visforage.studies.worker", *map(str, cpus)],
            stdin=orders,
            stdout=log,
            stderr=log,
            cwd=order.folder.parent,  # so that no file of the user's shadows a module
            env={**os.environ, "OMP_NUM_THREADS": str(len(cpus) or 1), **(environment or {})},
            start_new_session=True,
        )


def _train(order: Order) -> None:
    run = RunFolder(order.folder)
    by_classifying = order.pretrain_images or not order.frames
    if not (run.checkpoints() if by_classifying else run.config_file.exists()):
        shutil.rmtree(order.folder, ignore_errors=True)  # cut short before anything was learned
        config, habitat = prepare_run(order.config)
        if by_classifying:
            print(pretrain_run(config, order.folder, order.pretrain_images))
        else:
            begin_run(config, habitat, order.folder)
    if order.frames:
        machine = {f"machine.{name}": value for name, value in order.config.agent.machine}
        done = resume(
            order.folder, frames=order.frames, overrides=machine, trust_code=bool(order.config.code)
        )
        print(done)


def _measure(order: Order) -> None:
    agent = load(order.folder, trust_code=bool(order.config.code))
    with tempfile.TemporaryDirectory(prefix=".recording-", dir=order.folder) as scratch:
        specimen = Specimen(agent, order.analysis_lives, Path(scratch))
        for name, file in order.result_files().items():
            if file.exists():
                continue
            try:
                test = order.evaluations.get(name)
                measures = (
                    evaluation(agent, test) if test else ANALYSES[cast(Analysis, name)](specimen)
                )
                result: dict[str, Any] = {
                    "measures": {key: float(value) for key, value in measures.items()}
                }
            except TooLittleData as cause:
                result = {"measures": {}, "note": str(cause)}
            file.parent.mkdir(exist_ok=True)
            with replacing(file) as partial:
                partial.write_text(json.dumps({"frames": agent.frames, **result}))


def _carry_out(order: Order) -> None:
    with log_file(order).open("ab") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)  # another job or study may have this run in hand
        if not order.finished:
            if order.after:
                _carry_out(order.after)
            _train(order)
            _measure(order)


def main() -> None:
    die_with_parent()
    atexit.register(skip_last_collection)
    if (cpus := sys.argv[1:]) and sys.platform == "linux":
        os.sched_setaffinity(0, map(int, cpus))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that scratch folders are removed
    # Slurm can warn every process of a job. The trainer and engines inherit this.
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    order = Order.model_validate_json(sys.stdin.read())
    try:
        _carry_out(order)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGTERM)
    except (VisforageError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
