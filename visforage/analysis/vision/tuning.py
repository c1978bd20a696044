"""Tuning curves, from gratings and fields of colour that fill the view."""

from collections.abc import Collection
from itertools import product

import numpy as np
import pandas as pd

from visforage.analysis.vision.probing import image_shape, responses
from visforage.brain.retina import MID_GREY
from visforage.engine.process import FIELD_OF_VIEW_DEGREES
from visforage.runs.agent import Agent

_ORIENTATIONS = np.arange(0, 180, 15)
_CYCLES_PER_PIXEL = 0.4 / 2.0 ** np.arange(5, -1, -1)
_CONTRASTS = np.array([0.0625, 0.125, 0.25, 0.5, 1])
_PHASES = np.arange(4) * np.pi / 2
_HUES = np.arange(0, 360, 30)


def tuning_curves(agent: Agent, layers: Collection[str] | None = None) -> pd.DataFrame:
    """The `response` of each unit to each `level` of each `feature`, less its response to grey.

    The features are `orientation` (degrees), `spatial frequency` (cycles per degree at the centre
    of the view) and `contrast` (Michelson), each varied around the unit's best grating and at its
    best phase; and `hue` (degrees: red 0, green 120, blue 240) at constant mean level.
    """
    layers = agent.brain.layer_names if layers is None else layers
    layers = [layers] if isinstance(layers, str) else layers
    shape = image_shape(agent)
    colours = MID_GREY * (1 + np.cos(np.radians(_HUES[:, None] - [0, 120, 240])))
    flat = np.vstack([colours, [MID_GREY] * 3]).astype(np.float32)[:, None, None]
    uniform = responses(agent, np.broadcast_to(flat, (len(flat), *shape)), layers)
    row, column = np.indices(shape[:2]) - np.array(shape[:2])[:, None, None] // 2
    shown = []
    for angle, cycles in product(np.radians(_ORIENTATIONS), _CYCLES_PER_PIXEL):
        across = -row * np.cos(angle) - column * np.sin(angle)
        waves = np.sin(2 * np.pi * cycles * across + _PHASES[:, None, None])
        levels = MID_GREY * (1 + np.multiply.outer(_CONTRASTS, waves).astype(np.float32))
        shown.append(responses(agent, levels.reshape(-1, *shape[:2], 1).repeat(3, 3), layers))
    pixels_per_degree = np.radians(shape[1] / 2 / np.tan(np.radians(FIELD_OF_VIEW_DEGREES / 2)))
    tables = []
    for layer in layers:
        grey = uniform[layer][-1]
        grid = np.stack([each[layer] for each in shown]) - grey
        grid = grid.reshape(len(_ORIENTATIONS), -1, len(_CONTRASTS), len(_PHASES), len(grey)).max(3)
        strongest, unit = grid[:, :, -1], np.arange(len(grey))
        best_angle, best_cycles = strongest.max(1).argmax(0), strongest.max(0).argmax(0)
        curves = {
            "orientation": (_ORIENTATIONS, strongest[:, best_cycles, unit].T),
            "spatial frequency": (
                _CYCLES_PER_PIXEL * pixels_per_degree,
                strongest[best_angle, :, unit],
            ),
            "contrast": (_CONTRASTS, grid[best_angle, best_cycles, :, unit]),
            "hue": (_HUES, (uniform[layer][:-1] - grey).T),
        }
        for feature, (level, response) in curves.items():
            keys = {"layer": layer, "unit": unit.repeat(len(level)), "feature": feature}
            values = {"level": np.tile(level, len(unit)), "response": response.ravel()}
            tables.append(pd.DataFrame(keys | values))
    return pd.concat(tables, ignore_index=True)
