"""Which pixels the value rests on."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.special import roots_legendre

from visforage.analysis.checks import require_at_least
from visforage.analysis.vision.probing import batches, image_shape
from visforage.brain.retina import MID_GREY
from visforage.errors import InputError
from visforage.runs.replay import Replay


class Attribution(NamedTuple):
    """Integrated gradients of value, in reward units."""

    table: pd.DataFrame
    """A row a frame: `value`, `baseline_value`, and the `attributed` sum, nearly their gap."""
    frames: np.ndarray
    pixels: np.ndarray
    """Each pixel's signed part of that sum: (frames, height, width, RGB)."""


def integrated_gradients(
    replay: Replay, baseline: float | np.ndarray = MID_GREY, points: int = 200
) -> Attribution:
    """Attribute the value at each replayed step to its pixels, holding memory and other senses.

    The path runs from `baseline`, a level or an image in 0-255, to the frame, and is integrated at
    `points` Gauss-Legendre points. Mid-grey is the image that gives the retina no input.
    """
    require_at_least(1, points=points)
    agent, frames = replay.agent, replay.senses["image"]
    if np.shape(baseline) not in ((), (3,), image_shape(agent)):
        raise InputError(f"baseline: give a level, or an image of shape {image_shape(agent)}.")
    start = torch.tensor(np.broadcast_to(baseline, image_shape(agent)), dtype=torch.float32)
    nodes, weights = (torch.tensor(each, dtype=torch.float32) for each in roots_legendre(points))

    def value(row: int, images: torch.Tensor) -> torch.Tensor:
        same = [row] * len(images)
        others = {name: sense for name, sense in replay.senses.items() if name != "image"}
        senses = {name: torch.from_numpy(sense[same]) for name, sense in others.items()}
        return agent.brain({**senses, "image": images}, torch.from_numpy(replay.state[same])).value

    pixels = np.zeros(frames.shape, np.float32)
    for row, frame in enumerate(frames):
        change = torch.from_numpy(frame) - start
        for batch in batches(agent, points):
            path = (start + (nodes[batch, None, None, None] + 1) / 2 * change).requires_grad_()
            with torch.enable_grad():
                (gradient,) = torch.autograd.grad(value(row, path) @ weights[batch] / 2, path)
            pixels[row] += (gradient.sum(0) * change).numpy()
    table = replay.steps[["life", "tic"]].assign(
        value=replay.value,
        baseline_value=[value(row, start[None]).item() for row in range(len(frames))],
        attributed=pixels.sum((1, 2, 3), float),
    )
    return Attribution(table, frames, pixels)
