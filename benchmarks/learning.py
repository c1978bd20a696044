"""Train several seeds, and evaluate each on 300 fresh lives at one or more budgets.

    python benchmarks/learning.py apples --seeds 1 2 3 --frames 2000000 3000000 --out runs/apples

Each seed is trained to the first budget, then resumed to the next. Run again with the same folder,
it continues where it stopped and prints the whole table.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from pathlib import Path

import pandas as pd

import visforage
from visforage.engine.affinity import usable_cpus
from visforage.settings import parse_overrides

COMPETENT_TICS = 1000
RECENT_LIVES = 100


def seconds_to_competence(run: Path) -> float:
    """From launch until the last hundred training lives average 1,000 tics."""
    rows = pd.read_csv(run / "progress.csv").dropna(subset="lifespan_tics")
    lives = rows.loc[rows.index.repeat(rows.lives)]
    return lives.seconds[lives.lifespan_tics.rolling(RECENT_LIVES).mean() > COMPETENT_TICS].min()


def evaluate(run: Path, frames: int) -> dict[str, float]:
    file = run / f"evaluation-{frames}.json"
    if not file.exists():
        file.write_text(json.dumps(asdict(visforage.evaluate(run))))
    result = json.loads(file.read_text())
    return {key: result[key] for key in ("lifespan_mean", "lifespan_sem", "nourishment_share")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario")
    parser.add_argument("--agent", default="default")
    parser.add_argument("--seeds", type=int, nargs="+", required=True)
    parser.add_argument("--frames", type=int, nargs="+", required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    overrides = parse_overrides(options.set)
    runs = {seed: options.out / f"seed{seed}" for seed in options.seeds}
    for frames in sorted(options.frames):
        for seed, run in runs.items():
            if run.exists():
                visforage.resume(run, frames=frames)
            else:
                visforage.train(
                    options.scenario,
                    options.agent,
                    frames=frames,
                    seed=seed,
                    out=run,
                    overrides=overrides,
                )
        with ProcessPoolExecutor(usable_cpus()) as pool:
            table = pd.DataFrame(
                pool.map(evaluate, runs.values(), [frames] * len(runs)), list(runs)
            )
        table["seconds_to_1000_tics"] = [seconds_to_competence(run) for run in runs.values()]
        summary = table.agg(["mean", "std", "median"])
        print(f"\n{options.scenario}, {frames:,} frames, by seed")
        print(pd.concat([table, summary]).round(3).to_string())


if __name__ == "__main__":
    main()
