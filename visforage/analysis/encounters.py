"""A recording as a series of decisions: each item met, and whether it was eaten."""

import numpy as np
import pandas as pd

from visforage.runs.recording import Recording
from visforage.world.foragers import ENCOUNTER_DISTANCE, ENCOUNTER_GAP_TICS, ENCOUNTER_TICS


def encounter_table(recording: Recording) -> pd.DataFrame:
    """A row for each encounter, which `fit` reads. `nourished` is empty for an item passed by.

    An encounter begins when an item is in view within 200 units, and not again for that item
    within 350 tics. It is `eaten` if that follows within 105 tics. Any other pickup, such as one
    walked into backwards, has a row that is not `decided`: it teaches, but shows no choice. So does
    an encounter that the end of the life cut short.
    """
    near = recording.sightings.query(f"distance <= {ENCOUNTER_DISTANCE}")
    near = near.assign(tic=near["step"] * recording.about.scenario.step_tics)
    last: dict[tuple[int, int], float] = {}
    begins = np.zeros(len(near), bool)
    for row, (life, item, tic) in enumerate(near[["life", "item", "tic"]].to_numpy().tolist()):
        if tic - last.get((life, item), -np.inf) >= ENCOUNTER_GAP_TICS:
            begins[row], last[life, item] = True, tic
    pickups = recording.pickups.assign(nourished=lambda table: (table["item_value"] > 0) * 1)
    outcomes = pickups.set_index(["life", "item"])[["tic", "nourished"]]
    met = near[begins].join(outcomes, on=["life", "item"], suffixes=("", "_eaten"))
    met["eaten"] = (met["tic_eaten"] - met["tic"] <= ENCOUNTER_TICS) * 1
    met["nourished"] = met["nourished"].where(met["eaten"] == 1)
    lifespan = met["life"].map(recording.lives.set_index("life")["lifespan_tics"])
    met["decided"] = (met["tic"] + ENCOUNTER_TICS <= lifespan) * 1
    chosen = pd.MultiIndex.from_frame(met.query("eaten == 1")[["life", "item"]])
    others = pickups[~outcomes.index.isin(chosen)].assign(eaten=1, decided=0)
    columns = ["life", "tic", "item", "look", "eaten", "decided", "nourished"]
    table = pd.concat([part[columns].astype({"nourished": "Int64"}) for part in (met, others)])
    table = table.sort_values(["life", "tic"], kind="stable", ignore_index=True)
    table.insert(1, "trial", table.groupby("life").cumcount())
    return table
