"""Show still images to a brain, and find the unit at the centre of each channel."""

import math
from collections.abc import Callable, Collection

import numpy as np
import torch

from visforage.brain.model import Thought
from visforage.engine.process import ACTIONS
from visforage.errors import InputError
from visforage.runs.agent import Agent

_PIXELS_AT_ONCE = 300_000


def image_shape(agent: Agent) -> tuple[int, int, int]:
    width, height = agent.brain.spec.image_size
    return height, width, 3


def batches(agent: Agent, count: int) -> list[slice]:
    """Cut `count` images into batches that are small enough to stay in a CPU's cache."""
    size = max(1, _PIXELS_AT_ONCE // math.prod(agent.brain.spec.image_size))
    return [slice(start, start + size) for start in range(0, count, size)]


def look(
    agent: Agent,
    images: torch.Tensor,
    layers: Collection[str] = (),
    satiety: float = 0.5,
    steps: int = 1,
) -> Thought:
    """A newborn's response after `steps` views of `images` (0-255), with gradients if they ask.

    `satiety` is a fraction of the ceiling. The agent senses no intake and no previous action.
    """
    agent.brain.check_layers(layers)
    if images.shape[1:] != image_shape(agent):
        raise InputError(
            f"This agent sees images of shape {image_shape(agent)}, not {tuple(images.shape[1:])}."
        )
    count = len(images)
    senses = {
        "image": images,
        "satiety": torch.full((count, 1), float(satiety)),
        "intake": torch.zeros(count, 1),
        "previous_action": torch.zeros(count, len(ACTIONS)),
    }
    state = agent.brain.initial_state(count)
    for _ in range(steps - 1 if agent.brain.spec.remembers else 0):
        state = agent.brain(senses, state).state
    return agent.brain(senses, state, layers)


def central[Array: (np.ndarray, torch.Tensor)](activity: Array) -> Array:
    """(frames, units): each channel's central unit, or every unit of a layer that has no map."""
    if activity.ndim == 2:
        return activity
    return activity[:, :, activity.shape[2] // 2, activity.shape[3] // 2]


def responses(
    agent: Agent,
    images: np.ndarray,
    layers: Collection[str],
    select: Callable[[np.ndarray], np.ndarray] = central,
) -> dict[str, np.ndarray]:
    """For each layer, what `select` keeps of its activity to each image."""
    parts: dict[str, list[np.ndarray]] = {name: [] for name in layers}
    for batch in batches(agent, len(images)):
        for name, activity in look(agent, torch.tensor(images[batch]), layers).activity.items():
            parts[name].append(select(activity.numpy()).copy())
    return {name: np.concatenate(arrays) for name, arrays in parts.items()}


def window(agent: Agent, layer: str) -> tuple[slice, slice]:
    """The rows and columns of the image that can reach a layer's central unit."""
    agent.brain.check_layers([layer])
    spec = agent.brain.spec
    size = np.array(image_shape(agent)[:2])
    first, last = np.zeros(2, int), size - 1
    if layer in spec.retina and not any(each.code for each in spec.retina.values()):
        first = last = np.array(spec.retina_shapes()[layer][1:]) // 2
        for each in list(spec.retina.values())[list(spec.retina).index(layer) :: -1]:
            first = first * each.pool * each.stride - each.padding
            last = ((last + 1) * each.pool - 1) * each.stride - each.padding + each.kernel - 1
    rows, columns = map(slice, np.maximum(first, 0), np.minimum(last + 1, size), strict=True)
    return rows, columns
