"""Measure training speed against stock Sample Factory and the hardware's limit, in one run.

    python benchmarks/speed.py peer/bin/python [--seconds 30] [--skip-paper]

Stock Sample Factory runs in an environment of its own, which docs/performance.md describes.

Use an idle machine. Stock Sample Factory needs libGL, and much memory for the paper's network.
"""

import argparse
import csv
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil
import torch

from visforage.engine.affinity import usable_cpus
from visforage.training.hardware import has_native_bfloat16
from visforage.training.journal import family_memory_bytes
from visforage.training.supervisor import TRAINER_ENVIRONMENT

HERE = Path(__file__).absolute().parent
VISFORAGE = Path(sys.executable).with_name("visforage")
STEP_TICS = 4


def measure(*command: object, environment: dict[str, str] | None = None) -> dict[str, float]:
    """The JSON that a command prints last, with the peak memory of all its processes."""
    print("running", *command, file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        output, errors = Path(folder, "output"), Path(folder, "errors")
        with output.open("w") as out, errors.open("w") as err:
            process = psutil.Popen(
                list(map(str, command)),
                cwd=folder,
                stdout=out,
                stderr=err,
                env={**os.environ, **(environment or {})},
            )
        peak = 0
        while psutil.wait_procs([process], timeout=3)[1]:
            peak = max(peak, family_memory_bytes(process))
        if process.returncode:
            sys.exit(errors.read_text()[-3000:])
        result = {**json.loads(output.read_text().splitlines()[-1]), "gigabytes": peak / 1e9}
        for progress in Path(folder).glob("runs/*/progress.csv"):
            rows = list(csv.DictReader(progress.read_text().splitlines()))
            learning = float(rows[-1]["seconds"]) - float(rows[0]["seconds"])
            result["start_seconds"] = result["seconds"] - learning
        return result


def help_seconds() -> float:
    started = time.perf_counter()
    subprocess.run([VISFORAGE, "--help"], check=True, capture_output=True)
    return time.perf_counter() - started


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    return (
        f"{usable_cpus()} CPUs ({name[1] if name else platform.machine()}), native bfloat16: "
        f"{has_native_bfloat16('cpu')}, {gpu}, PyTorch {torch.__version__}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, help="the Python that runs stock Sample Factory")
    parser.add_argument("--seconds", type=float, default=30, help="of learning in each run")
    parser.add_argument("--skip-paper", action="store_true", help="leave out the two slow runs")
    options = parser.parse_args()

    def stock(network: str) -> dict[str, float]:
        return measure(
            options.peer.absolute(), HERE / "stock.py", network, options.seconds, usable_cpus()
        )

    def ours(agent: str) -> dict[str, float]:
        minutes = options.seconds / 60
        return measure(
            VISFORAGE, "train", "apples", "--agent", agent, "--minutes", minutes, "--json"
        )

    parts = measure(sys.executable, HERE / "parts.py", environment=TRAINER_ENVIRONMENT)
    pairs = {"default": (stock("yardstick"), ours("default"))}
    belief = ours("belief")["frames_per_second"]
    if not options.skip_paper:
        pairs["paper-rnn"] = (stock("paper"), ours("paper-rnn"))

    print(hardware(), "\n\n| Training | Frames/s | Ratio | Peak memory (GB) |\n|---|---|---|---|")
    for agent, (peer, own) in pairs.items():
        peer_name = "the yardstick" if agent == "default" else f"{agent} in stock Sample Factory"
        for name, result in ((peer_name, peer), (agent, own)):
            rate = result["frames_per_second"]
            ratio = rate / peer["frames_per_second"]
            print(f"| {name} | {rate:,.0f} | {ratio:.1f} | {result['gigabytes']:.1f} |")
    yardstick, default = pairs["default"]
    limit = usable_cpus() * STEP_TICS * 1e6 / (parts["engine"] + parts["network"])
    print(
        f"| the limit for default | {limit:,.0f} | {limit / yardstick['frames_per_second']:.1f} | |"
    )

    print("\n| µs a step | 40 items | Ratio | 400 items | Ratio |\n|---|---|---|---|---|")
    for name in ("engine", "gymnasium", "batch"):
        cells = [
            f"{parts[name + size]:.0f} | {parts[name + size] / parts['engine' + size]:.2f}"
            for size in ("", "_crowded")
        ]
        print(f"| {name} | {' | '.join(cells)} |")
    print(f"\nThe bare network takes {parts['network']:.0f} µs a step.")
    print(f"default reaches {default['frames_per_second'] / limit:.0%} of the limit.")
    print(f"belief trains at {belief / default['frames_per_second']:.0%} of default's rate.")
    print(f"Start-up and shut-down take {default['start_seconds']:.1f} s.")
    print(f"--help takes {median(help_seconds() for _ in range(5)):.2f} s.")


if __name__ == "__main__":
    main()
