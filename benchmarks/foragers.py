"""Two checks with scripted foragers.

python benchmarks/foragers.py recovery    # does fitting encounters recover a learning rate?
python benchmarks/foragers.py patience    # does waiting until hungry pay, at each discount?
"""

import sys
import tempfile

import pandas as pd

import visforage
from visforage import analysis
from visforage.trials.fitting import fit
from visforage.world.foragers import FORAGERS, RescorlaWagner

IMMORTAL = {"satiety": {"start": 1e4, "ceiling": 1e4}, "time_limit_tics": 3000}


def recovery() -> None:
    rows = {}
    for alpha in (0.1, 0.3, 0.6):
        FORAGERS["rescorla-wagner"] = RescorlaWagner(alpha, beta=8)
        for seed in (1, 2, 3):
            with tempfile.TemporaryDirectory() as folder:
                recording = visforage.record(
                    policy="rescorla-wagner",
                    scenario="apples-reversal",
                    overrides={**IMMORTAL, "rule.reliability": 0.8},
                    out=folder,
                    lives=20,
                    seed=seed,
                )
                result = fit("rescorla-wagner", analysis.encounter_table(recording)).summary()
            rows[alpha, seed] = {"encounters": result["trials"], **result["parameters"]}
    print(pd.DataFrame(rows).T.rename_axis(["true alpha", "seed"]).round(3))


def _returns(forager: str, apples: int) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        recording = visforage.record(
            policy=forager,
            scenario="apples-graded",
            overrides={"nourishment.initial": apples},
            out=folder,
            lives=100,
        )
        steps = recording.steps
        returns = {
            f"return at {discount}": (steps.reward * discount**steps.step).groupby(steps.life).sum()
            for discount in (0.99, 0.997, 0.999)
        }
        return pd.DataFrame(returns).assign(lifespan=recording.lives.lifespan_tics)


def patience() -> None:
    for apples in (30, 10):
        lead = _returns("patient", apples) - _returns("nearest", apples)
        print(f"With {apples} apples at first, patient leads nearest by")
        print(lead.agg(["mean", "sem"]).round(1))


if __name__ == "__main__":
    {"recovery": recovery, "patience": patience}[sys.argv[1]]()
