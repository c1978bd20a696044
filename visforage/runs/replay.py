"""Show a recording's frames to any agent, so that two brains can be compared on the same input."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from visforage.errors import InputError
from visforage.runs.agent import Agent
from visforage.runs.recording import Recording

MAX_BYTES = 8 * 2**30
_LIVES_AT_ONCE = 128


@dataclass(frozen=True, repr=False)
class Replay:
    """An agent's responses to recorded steps. Row `i` of every array belongs to `steps.iloc[i]`."""

    agent: Agent
    recording: Recording
    steps: pd.DataFrame
    """The recording's own rows: its `value` column is that of the agent that was recorded."""
    senses: dict[str, np.ndarray]
    state: np.ndarray
    """The memory with which the agent met each step."""
    value: np.ndarray
    probabilities: np.ndarray
    activity: dict[str, np.ndarray]


def replay(
    agent: Agent,
    recording: Recording,
    layers: Collection[str] | None = None,
    rows: Sequence[int] | np.ndarray | pd.Index | None = None,
) -> Replay:
    """Run `agent` through each recorded life from birth, keeping `layers` (by default all).

    `rows` are the steps to keep, as labels of `recording.steps`; by default all. Frames are
    averaged down for an agent with a smaller image.
    """
    layers = agent.brain.layer_names if layers is None else layers
    layers = [layers] if isinstance(layers, str) else layers
    agent.brain.check_layers(layers)
    steps = recording.steps
    index = steps.index if rows is None else pd.Index(rows)
    if index.empty or not index.is_unique or not index.isin(steps.index).all():
        raise InputError(
            f"rows: name steps 0 to {len(steps) - 1:,} of {recording.path}, once each."
        )
    wanted = steps.loc[index]

    def respond(at: np.ndarray, state: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        senses = _senses(agent, recording, at)
        thought = agent.think(senses, state, layers)
        arrays = {f"sense {name}": values for name, values in senses.items()}
        arrays |= {f"layer {name}": values.numpy() for name, values in thought.activity.items()}
        arrays |= {"value": thought.value.numpy(), "policy": thought.logits.softmax(1).numpy()}
        return {**arrays, "state": state}, thought.state.numpy()

    like, _ = respond(index.to_numpy()[:1], agent.brain.initial_state(1).numpy())
    if (size := len(index) * sum(values.nbytes for values in like.values())) > MAX_BYTES:
        raise InputError(
            f"This replay would take {size / 2**30:.0f} GiB, and the limit is "
            f"{MAX_BYTES // 2**30}. Choose fewer `layers` or `rows`."
        )
    kept = {name: np.empty((len(index), *a.shape[1:]), a.dtype) for name, a in like.items()}
    needed = wanted
    if agent.brain.spec.remembers:
        needed = steps[steps["step"] <= steps["life"].map(wanted.groupby("life")["step"].max())]
    needed = needed[["life", "step"]].sort_values(["life", "step"])
    group, slot = np.divmod(pd.factorize(needed["life"])[0], _LIVES_AT_ONCE)
    turn = needed.groupby("life").cumcount().to_numpy()
    labels, places = needed.index.to_numpy(), index.get_indexer(needed.index)
    memory = agent.brain.initial_state(_LIVES_AT_ONCE).numpy()
    for (_, moment), batch in sorted(needed.groupby([group, turn]).indices.items()):
        if moment == 0:
            memory[:] = 0
        arrays, memory[slot[batch]] = respond(labels[batch], memory[slot[batch]])
        if (keep := places[batch] >= 0).any():
            for name, values in arrays.items():
                kept[name][places[batch][keep]] = values[keep]
    return Replay(
        agent,
        recording,
        wanted,
        {name: kept[f"sense {name}"] for name in recording.senses if f"sense {name}" in kept},
        kept["state"],
        kept["value"],
        kept["policy"],
        {name: kept[f"layer {name}"] for name in layers},
    )


def _senses(agent: Agent, recording: Recording, rows: np.ndarray) -> dict[str, np.ndarray]:
    senses = {name: np.asarray(values[rows]) for name, values in recording.senses.items()}
    width, height = agent.brain.spec.image_size
    if "noise" in senses and senses["noise"].shape[1] != agent.brain.spec.noise_size:
        del senses["noise"]  # another brain's
    side = senses["image"].shape[2] // width
    if side == 0:
        raise InputError(
            f"{recording.path} has frames {senses['image'].shape[2]} pixels wide, and "
            f"{agent.run.path} needs {width}. Record the agent with the larger image instead."
        )
    if side > 1:
        squares = senses["image"].reshape(len(rows), height, side, width, side, 3)
        senses["image"] = (squares.mean((2, 4)) + 0.5).astype(np.uint8)
    return senses
