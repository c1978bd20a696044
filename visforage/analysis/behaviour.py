"""What an agent eats, when it rests, and how directly it travels."""

import numpy as np
import pandas as pd

from visforage.analysis.checks import TooLittleData, require_at_least
from visforage.engine.process import ACTIONS
from visforage.runs.recording import Recording
from visforage.world.niche import ItemClass

_CLASS = ["look", "item_value"]
_IN_PLACE = [n for n, action in enumerate(ACTIONS) if action in ("stay", "left", "right")]


def pickup_frequency(recording: Recording) -> pd.DataFrame:
    """A row for each class that appeared, from the most poisonous to the most nourishing.

    `share` is of all pickups. `available_share` is of all the time that items stood in the arena,
    which is what a forager that cannot tell them apart would meet. `preference` is their ratio.
    """
    pickups = recording.pickups
    if pickups.empty:
        raise TooLittleData("There were no pickups. Record more lives, or train for longer.")
    items = recording.items.join(
        pickups.set_index(["life", "item"])["tic"].rename("eaten"), on=["life", "item"]
    )
    lifespan = items["life"].map(recording.lives.set_index("life")["lifespan_tics"])
    revalued = items.groupby(["life", "item"])["tic"].shift(-1)
    items["eaten"] = items["eaten"].where(revalued.isna())
    items["standing"] = revalued.fillna(items["eaten"]).fillna(lifespan) - items["tic"]
    table = items.groupby(_CLASS, as_index=False).agg(
        appeared=("item", "size"), pickups=("eaten", "count"), available_share=("standing", "sum")
    )
    table["available_share"] /= table["available_share"].sum()
    table["share"] = table["pickups"] / len(pickups)
    table["preference"] = table["share"] / table["available_share"]
    return _by_class(table)


def wasted_nourishment(recording: Recording) -> pd.DataFrame:
    """For each class of nourishment, the satiety points `eaten`, and those above the ceiling."""
    table = _meals(recording).groupby(_CLASS, as_index=False)
    table = table.agg(pickups=("item", "size"), eaten=("intake", "sum"), wasted=("waste", "sum"))
    return _by_class(table.assign(wasted_share=table["wasted"] / table["eaten"]))


def standing_still(recording: Recording, bins: int = 10) -> pd.DataFrame:
    """In each bin of satiety, the share of steps without a move; turning on the spot is `still`.

    `motionless` counts only steps without a turn either. `still_sem` treats lives as the
    independent unit. Bins that were never visited are NaN.
    """
    require_at_least(1, bins=bins)
    steps = recording.steps
    edges = np.linspace(0, recording.about.scenario.satiety.ceiling, bins + 1)
    counts = {"steps": 1, "still": steps["action"].isin(_IN_PLACE), "stay": steps["action"] == 0}
    which = pd.cut(steps["satiety"], edges, labels=False).rename("bin")
    by_life = pd.DataFrame(counts).groupby([which, steps["life"]]).sum()
    total, lives = by_life.groupby("bin").sum(), by_life.groupby("bin").size()
    still = total["still"] / total["steps"]
    residual = by_life["still"] - by_life["steps"].mul(still, level="bin")
    variance = (residual**2).groupby("bin").sum() * lives / (lives - 1).where(lives > 1)
    table = pd.DataFrame({"satiety": (edges[:-1] + edges[1:]) / 2})
    return table.assign(
        steps=total["steps"].reindex(table.index, fill_value=0),
        still=still,
        still_sem=np.sqrt(variance) / total["steps"],
        motionless=total["stay"] / total["steps"],
    )


def path_efficiency(recording: Recording) -> pd.DataFrame:
    """A row for each leg of a path, from birth or one nourishment to the next.

    `efficiency` is the `straight` distance over the distance `travelled`, both in map units.
    """
    _meals(recording)
    steps = recording.steps.sort_values(["life", "step"])
    life = steps["life"]
    moves = steps.groupby("life")[["x", "y"]].diff(-1).dropna()
    ate = steps["nourishment_eaten"] > 0
    moves = moves.assign(life=life, leg=ate.groupby(life).cumsum() - ate, ate=ate)
    moves["travelled"] = np.hypot(moves["x"], moves["y"])
    legs = moves.assign(steps=1).groupby(["life", "leg"], as_index=False).sum()
    legs = legs.query("ate > 0 and travelled > 0")
    if legs.empty:
        raise TooLittleData("The agent never travelled to nourishment. Record more lives.")
    legs = legs.assign(straight=np.hypot(legs["x"], legs["y"]))
    legs = legs[["life", "leg", "steps", "straight", "travelled"]].reset_index(drop=True)
    return legs.assign(efficiency=legs["straight"] / legs["travelled"])


def _meals(recording: Recording) -> pd.DataFrame:
    meals = recording.pickups.query("item_value > 0")
    if meals.empty:
        raise TooLittleData("No nourishment was eaten. Record more lives, or train for longer.")
    return meals


def _by_class(table: pd.DataFrame) -> pd.DataFrame:
    table = table.sort_values(_CLASS[::-1], ignore_index=True)
    table.insert(0, "class", [ItemClass(*pair).name for pair in table[_CLASS].to_numpy()])
    return table
