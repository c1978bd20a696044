"""Do a study's runs, side by side, learn as many frames a second as one run on every core?

python benchmarks/packing.py [FRAMES_A_CORE]
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

import visforage
from visforage.engine.affinity import usable_cpus


def rate(run: Path) -> float:
    """Frames a second between a run's first and last reports."""
    rows = pd.read_csv(run / "progress.csv")
    span = rows.iloc[-1] - rows.iloc[0]
    return span["frames"] / span["seconds"]


def main(frames: int = 150_000) -> None:
    cpus = usable_cpus()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        alone = visforage.train("apples", frames=frames * cpus, out=folder / "one", progress=False)
        (file := folder / "packed.yaml").write_text(
            f"{{frames: {frames}, seeds: {list(range(cpus))}, evaluations: {{test: {{lives: 2}}}}}}"
        )
        visforage.study(file, folder, progress=False)
        single = rate(alone.run)
        packed = sum(rate(run) for run in (folder / "runs").iterdir() if run.is_dir())
    print(
        f"One run: {single:,.0f} frames/s. {cpus} together: {packed:,.0f}, {packed / single:.0%}."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
