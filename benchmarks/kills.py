"""Kill a trainer, a worker or an engine at a random moment, in each of twenty short runs.

    python benchmarks/kills.py [RUNS]

A run must reach its budget by itself, or else when it is resumed, and leave no process behind.
"""

import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from visforage.runs.folder import RunFolder

FRAMES = 10_240
SMALL = ["--set=machine.worlds_per_worker=2", "--set=training.batch_trajectories=4"]
COMMAND = [sys.executable, "-m", "visforage"]
ROLES = ("trainer", "worker", "engine")


def generation(process: psutil.Process, depth: int) -> list[psutil.Process]:
    found = [process]
    with suppress(psutil.NoSuchProcess):
        for _ in range(depth):
            found = [child for each in found for child in each.children()]
        return found
    return []


def trial(role: str, rng: random.Random, folder: Path) -> str:
    run, depth = RunFolder(folder / "run"), 1 + ROLES.index(role)
    train = [*COMMAND, "train", "apples", f"--frames={FRAMES}", f"--out={run.path}", *SMALL]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": folder}
    command, learning = psutil.Popen(train, **quiet), rng.random() < 0.75
    while command.poll() is None and not (
        run.frames_logged if learning else generation(command, depth)
    ):
        time.sleep(0.02)
    time.sleep(rng.uniform(0, 0.5))
    family = command.children(recursive=True)
    rng.choice(generation(command, depth)).kill()
    outcome = "carried on"
    if command.wait():
        outcome = "resumed"
        subprocess.run([*COMMAND, "resume", run.path], check=True, **quiet)
    _, alive = psutil.wait_procs(family, timeout=10)
    left = [each for each in alive if each.status() != psutil.STATUS_ZOMBIE]
    if left or run.frames != FRAMES:
        sys.exit(f"{role}: {run.frames} frames, and these were left: {left}")
    return f"{role} killed while {'learning' if learning else 'starting'}: {outcome}"


if __name__ == "__main__":
    for number in range(int(sys.argv[1]) if sys.argv[1:] else 20):
        with tempfile.TemporaryDirectory() as scratch:
            print(trial(ROLES[number % 3], random.Random(number), Path(scratch)), flush=True)
