"""Time a step of every drawn niche against `apples`, resets included, on one core.

    python benchmarks/niches.py

The niches take turns, so that a change in the machine's speed affects them alike. Actions are
random walks, so lives are short and the share of resets is as large as it gets in training.
"""

import time

import numpy as np
import pandas as pd

import visforage
from visforage.folders import shipped
from visforage.settings import names_in
from visforage.stimuli.spec import DRAWN_SOURCES

WORLDS, STEPS, ROUNDS = 4, 150, 9
TENFOLD = {
    "apples": {"nourishment.initial": 300, "poison.initial": 100},
    "apples-reversal": {"nourishment.initial": 300, "poison.initial": 300},
    "predators": {"nourishment.initial": 300, "poison.initial": 100, "predators.count": 50},
}


def main() -> None:
    scenarios = {name: visforage.load_scenario(name) for name in names_in(shipped("scenarios"))}
    drawn = {name: each for name, each in scenarios.items() if each.stimuli.source in DRAWN_SOURCES}
    drawn |= {f"{name} × 10": visforage.load_scenario(name, more) for name, more in TENFOLD.items()}
    batches = {name: visforage.ForageVectorEnv(WORLDS, each) for name, each in drawn.items()}
    rng, rounds = np.random.default_rng(0), []
    for batch in batches.values():
        batch.reset(seed=0)
    for _ in range(ROUNDS):
        rounds.append({})
        for name, batch in batches.items():
            started = time.perf_counter()
            for actions in rng.integers(9, size=(STEPS, WORLDS)):
                batch.step(actions)
            rounds[-1][name] = (time.perf_counter() - started) / STEPS / WORLDS * 1e6
    times = pd.DataFrame(rounds)
    speeds = times.rdiv(times["apples"], axis="index").median()
    print(pd.DataFrame({"µs a step": times.median(), "speed against apples": speeds}).round(2))


if __name__ == "__main__":
    main()
