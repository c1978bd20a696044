"""Time each command on a small input and on one ten times as large, in seconds of CPU.

python benchmarks/commands.py
"""

import os
import shlex
import subprocess
import sys
import tempfile

import visforage

COMMANDS = {
    "scenario build apples --set stimuli.jitter.hue=20 --set stimuli.exemplars={n}": 100,
    "pretrain apples --images {n} --out eye{n}": 1000,
    "evaluate {run} --lives {n}": 6,
    "watch --video {n}.mp4 --seconds {n}": 3,
    "record --policy rescorla-wagner --scenario features --lives {n} --out lives{n}": 20,
    "encounters lives{n}": 20,
    "fit feature-rl lives{n}/encounters.csv": 20,
    "simulate blocks --model hattori2019 --steps {n} --out {n}.csv": 5000,
    "fit hattori2019 {n}.csv": 5000,
    "study satiety --dry-run --set seeds={seeds}": 100,
}


def seconds(command: str, size: int, folder: str) -> float:
    seeds = str(list(range(size))).replace(" ", "")
    words = shlex.split(
        command.format(n=size, run=shlex.quote(str(visforage.example_run())), seeds=seeds)
    )
    before = os.times()
    subprocess.run(
        [sys.executable, "-m", "visforage", *words], cwd=folder, check=True, capture_output=True
    )
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for text, small in COMMANDS.items():
            times = [seconds(text, size, scratch) for size in (small, 10 * small)]
            print(f"{times[0]:5.1f} s {times[1]:5.1f} s  n = {small}: {text}", flush=True)
