"""What the agent's value and activity may stand for, worked out for every recorded step."""

import math

import numpy as np
import pandas as pd
lazy from scipy.signal import lfilter

from visforage.runs.recording import VALENCES, Recording
from visforage.world.scenario import Scenario

FAR = 1000.0
UNITS = {
    "satiety": "points",
    "tics_to_nourishment": "tics",
    "tics_since_nourishment": "tics",
    "nourishment_distance": "map units",
    "nourishment_bearing": "degrees",
    "nourishment_in_view": "items",
    "poison_distance": "map units",
    "poison_bearing": "degrees",
    "poison_in_view": "items",
    "value": "reward units",
    "realised_return": "reward units",
    "fasting_return": "reward units",
    "value_above_fasting": "reward units",
}
_UNSEEN_WEIGHT = 0.01


def step_variables(recording: Recording, far: float = FAR) -> pd.DataFrame:
    """`recording.steps` in order of life and time, keeping its index, with these columns added.

    - `tics_to_nourishment`: until the next is eaten; NaN (censored) if none ever is.
    - `tics_since_nourishment`: since the last was eaten, or since birth.
    - `realised_return`: the discounted sum of the rewards that followed. It is NaN near the end
      of a life that was cut short, where over 1% of the discounted weight is unseen.
    - `fasting_return`: the return of never eating again, which satiety alone fixes.
    - `value_above_fasting`: `value` minus that.

    `nourishment_distance` and `poison_distance` are capped at `far` map units, which also
    stands for none in view.
    """
    table = recording.steps.sort_values(["life", "step"])
    about, life = recording.about, table["life"]
    meals = recording.pickups.query("item_value > 0").groupby(["life", "step"])["tic"]
    eaten = table[["life", "step"]].join(meals.agg(["min", "max"]), on=["life", "step"])
    eaten = eaten[["min", "max"]].astype(float)
    last_meal = eaten["max"].groupby(life).shift().groupby(life).ffill().fillna(0)
    fasting = fasting_return(table["satiety"].to_numpy(), about.scenario, about.discount)
    return table.assign(
        tics_to_nourishment=eaten["min"].groupby(life).bfill() - table["tic"],
        tics_since_nourishment=table["tic"] - last_meal,
        realised_return=_realised_return(table, recording),
        fasting_return=fasting,
        value_above_fasting=table["value"] - fasting,
        **{f"{v}_distance": table[f"{v}_distance"].fillna(far).clip(upper=far) for v in VALENCES},
    )


def fasting_return(satiety: np.ndarray, scenario: Scenario, discount: float) -> np.ndarray:
    """The discounted sum of rewards, in reward units, of a body that only drains from `satiety`."""
    drain, ceiling = scenario.satiety.drain_per_tic, scenario.satiety.ceiling
    horizon = scenario.step_tics * math.ceil(math.log(1e-12, discount))
    tics_left = np.minimum(satiety / drain if drain else np.inf, horizon).astype(int)
    tic = np.arange(tics_left.max(initial=0) + 1)
    weight = discount ** ((tic - 1) // scenario.step_tics) * (tic > 0)
    total = satiety * weight.cumsum()[tics_left] - drain * (weight * tic).cumsum()[tics_left]
    return total / (scenario.step_tics * ceiling)


def _realised_return(table: pd.DataFrame, recording: Recording) -> np.ndarray:
    discount = recording.about.discount
    running = lfilter([1], [1, -discount], table["reward"].to_numpy()[::-1])[::-1]
    steps_left = table.groupby("life").cumcount(ascending=False).to_numpy() + 1
    later_lives = np.append(running, 0)[np.arange(len(table)) + steps_left]
    unseen = discount**steps_left
    starved = table["life"].isin(recording.lives.query("outcome == 'starved'")["life"])
    return np.where(starved | (unseen <= _UNSEEN_WEIGHT), running - unseen * later_lives, np.nan)
