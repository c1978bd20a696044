"""Receptive fields, from gradients and from activation-triggered averages."""

from dataclasses import dataclass

import numpy as np
import torch

from visforage.analysis.checks import TooLittleData, require_at_least
from visforage.analysis.vision.probing import batches, central, image_shape, look, responses, window
from visforage.brain.retina import MID_GREY
from visforage.errors import InputError
from visforage.runs.agent import Agent

_NOISE_FRAMES = 2000
_NOISE_LEVELS = 64


@dataclass(frozen=True)
class Fields:
    """The fields of a layer's units; in a retinal layer, of each channel's central unit."""

    layer: str
    values: np.ndarray
    """(units, height, width, RGB), cut to the pixels that can reach them. Silent units are 0."""
    variability: np.ndarray | None = None
    """The share of each gradient's power that changes with the image: 0 for a linear unit."""


def receptive_fields(
    agent: Agent,
    layer: str,
    around: np.ndarray | None = None,
    *,
    units: int | None = None,
    seed: int = 0,
) -> Fields:
    """The gradient of the first `units` units (by default all), in activity per pixel level.

    It is averaged over the images `around`. By default these are twelve of white noise on
    mid-grey, because a rectified unit is often off at a blank image, where its gradient is 0.
    """
    rows, columns = window(agent, layer)
    require_at_least(1, units=1 if units is None else units)
    images = white_noise(agent, 12, seed) if around is None else _some(around, 1)
    total, power = np.zeros(()), np.zeros(())
    for batch in batches(agent, len(images)):
        pixels = torch.tensor(images[batch], dtype=torch.float32, requires_grad=True)
        with torch.enable_grad():
            activity = central(look(agent, pixels, [layer]).activity[layer]).sum(0)[:units]
            each = (torch.autograd.grad(unit, pixels, retain_graph=True)[0] for unit in activity)
            cut = (gradient[:, rows, columns] for gradient in each)
            sums, squares = zip(*((g.sum(0), g.square().sum()) for g in cut), strict=True)
        total, power = total + np.stack(sums), power + np.stack(squares)
    mean = total / len(images)
    steady = np.square(mean).sum((1, 2, 3)) * len(images) / np.where(power > 0, power, np.nan)
    return Fields(layer, mean, np.clip(1 - steady, 0, 1))


def triggered_averages(
    agent: Agent,
    layer: str,
    frames: np.ndarray | None = None,
    activity: np.ndarray | None = None,
    *,
    units: int | None = None,
    seed: int = 0,
) -> Fields:
    """How frames differ from their mean, in pixel levels, per standard deviation of activity.

    `frames` are by default 2,000 of white noise. With recorded ones the average also carries the
    world's own correlations. Give the `activity` of a recording or replay to include memory.
    """
    rows, columns = window(agent, layer)
    require_at_least(1, units=1 if units is None else units)
    frames = white_noise(agent, _NOISE_FRAMES, seed) if frames is None else _some(frames, 2)
    if activity is None:
        activity = responses(agent, frames, [layer])[layer]
    if len(activity) != len(frames):
        raise InputError(f"activity has {len(activity):,} rows for {len(frames):,} frames.")
    weights = central(activity)[:, :units].astype(float)
    spread = np.where(np.ptp(weights, axis=0) > 0, weights.std(0), np.inf)
    weights = ((weights - weights.mean(0)) / spread / len(frames)).astype(np.float32)
    parts = (
        np.tensordot(weights[batch], frames[batch, rows, columns] - np.float32(MID_GREY), (0, 0))
        for batch in batches(agent, len(frames))
    )
    return Fields(layer, sum(parts, np.zeros(())))


def _some(images: np.ndarray, least: int) -> np.ndarray:
    if len(images) < least:
        raise TooLittleData(f"This needs at least {least} frames, not {len(images)}. Give more.")
    return images


def white_noise(agent: Agent, count: int, seed: int) -> np.ndarray:
    """Each colour of each pixel is uniform within 64 levels of mid-grey."""
    shape = (count, *image_shape(agent))
    rng = np.random.default_rng(seed)
    return rng.integers(128 - _NOISE_LEVELS, 128 + _NOISE_LEVELS, shape, np.uint8)
