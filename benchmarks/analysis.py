"""Time the report and a large regression, and measure a recording's memory.

    python benchmarks/analysis.py [RUN]

RUN is by default the example run, which is left as it is. Exits with 1 if a target is missed.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from scipy.signal import lfilter

import visforage
from visforage.analysis import PREDICTORS, regress

SHORT_STEPS = 5_000


def command(*arguments: object) -> tuple[float, float]:
    """Run a visforage command. Returns its seconds, and its peak memory in MB with its engines."""
    start, peak = time.perf_counter(), 0
    line = [sys.executable, "-m", "visforage", *map(str, arguments)]
    process = psutil.Popen(line, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.2)
    if process.returncode:
        sys.exit(f"{' '.join(line)} failed.")
    return time.perf_counter() - start, peak / 1e6


def regression_seconds(steps: int, steps_per_life: int) -> float:
    """Seven autocorrelated predictors, with the default folds, bootstraps and shifts."""
    rng = np.random.default_rng(0)
    signals = lfilter([1], [1, -0.9], rng.normal(size=(len(PREDICTORS) + 1, steps)))
    table = pd.DataFrame(signals[1:].T, columns=PREDICTORS).assign(value=signals[:3].sum(0))
    table["life"], table["step"] = np.divmod(np.arange(steps), steps_per_life)
    start = time.perf_counter()
    regress(table)
    return time.perf_counter() - start


def main(run: Path) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["VISFORAGE_CACHE"] = f"{folder}/cache"
        for cache in ("empty", "filled"):
            seconds, _ = command("analyze", run, "--out", f"{folder}/report")
            rows.append((f"analyze, cache {cache}", f"{seconds:.1f} s", seconds < 60))
        peaks, steps = [], SHORT_STEPS
        for out in (f"{folder}/short", f"{folder}/long"):
            options = "--frames", "--layer", "core", "--out", out
            peaks.append(command("record", run, "--steps", steps, *options)[1])
            steps = visforage.load_recording(out).about.steps
            flat = peaks[-1] < 1.05 * peaks[0]
            rows.append((f"record, {steps:,} steps, peak memory", f"{peaks[-1]:.0f} MB", flat))
            steps *= 10
        tables = [
            pd.read_csv(f"{folder}/report/tables/{name}.csv")
            for name in ("regression", "regression_coefficients")
        ]
    for length in (400, 50):
        seconds = regression_seconds(1_000_000, length)
        rows.append((f"regress, 1M steps in lives of {length}", f"{seconds:.1f} s", seconds < 10))
    for table in tables:
        print(table.to_string(index=False, float_format="{:.3g}".format), end="\n\n")
    for name, figure, met in rows:
        print(f"{name:44}{figure:>10}  {'' if met else 'MISSED'}")
    sys.exit(not all(met for *_, met in rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else visforage.example_run())
