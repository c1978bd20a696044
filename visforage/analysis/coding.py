"""Efficient coding: how much and how sparsely layers fire, and what a decoder can redraw."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from visforage.analysis.checks import TooLittleData
from visforage.brain.auxiliary import ReconstructionLoss
from visforage.brain.retina import CONTRAST_UNIT, MID_GREY, to_contrast
from visforage.errors import InputError
from visforage.runs.replay import Replay

_FRAMES_AT_ONCE = 64


def sparsity(replay: Replay) -> pd.DataFrame:
    """For each layer, the `mean_activity` (absolute, as a cost counts it) and two sparsenesses.

    Both are Vinje and Gallant's index of absolute activity: 0 if all are equal and 1 if only one is
    active. `population_sparseness` is over a frame's units, `lifetime_sparseness` a unit's frames.
    """
    rows = []
    for layer, activity in replay.activity.items():
        rates = np.abs(activity.reshape(len(activity), -1))
        rows.append((layer, rates.mean(dtype=float), _sparseness(rates), _sparseness(rates.T)))
    return pd.DataFrame(
        rows, columns=["layer", "mean_activity", "population_sparseness", "lifetime_sparseness"]
    )


def _sparseness(rates: np.ndarray) -> float:
    power = np.square(rates).mean(1)
    if rates.shape[1] < 2 or not power.any():
        return np.nan
    ratio = np.square(rates.mean(1))[power > 0] / power[power > 0]
    return float((1 - ratio.mean()) / (1 - 1 / rates.shape[1]))


class Reconstructions(NamedTuple):
    frames: np.ndarray
    redrawn: np.ndarray
    """uint8, like `frames`."""
    table: pd.DataFrame
    """The root mean squared `error` in pixel levels, that of always drawing the mean frame, and
    the share of the variance about that frame which is `explained`."""


def reconstructions(replay: Replay) -> Reconstructions:
    """What the agent's own decoder draws from the replayed activity."""
    loss = dict(replay.agent.auxiliary.items()).get("reconstruction")
    if not isinstance(loss, ReconstructionLoss):
        raise TooLittleData("This agent has no decoder. Train one with auxiliary.reconstruction.")
    if (layer := loss.spec.layer) not in replay.activity:
        raise InputError(f"The decoder reads {layer}. Keep that layer in the replay.")
    parts = torch.from_numpy(replay.activity[layer]).split(_FRAMES_AT_ONCE)
    drawn = torch.cat([loss.decoder(part) for part in parts])
    truth = to_contrast(torch.from_numpy(frames := replay.senses["image"]), loss.grey)
    error, baseline = (
        CONTRAST_UNIT * float((x - truth).square().mean().sqrt()) for x in (drawn, truth.mean(0))
    )
    explained = 1 - (error / baseline) ** 2 if baseline else np.nan
    table = pd.DataFrame(
        [{"layer": layer, "error": error, "mean_frame_error": baseline, "explained": explained}]
    )
    levels = (MID_GREY + CONTRAST_UNIT * drawn).round().clip(0, 255).byte().permute(0, 2, 3, 1)
    return Reconstructions(frames, levels.expand(frames.shape).numpy(), table)
