"""Turn, tint, fade and speckle sprites."""

import numpy as np
from numba import njit

from visforage.stimuli.spec import Jitter

_BATCH = 256


def apply_jitter(
    sprites: np.ndarray, jitter: Jitter, stream: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray]:
    """Jittered copies of `sprites`, and the hue, contrast, noise and orientation drawn for each.

    Sprite i gets the same jitter however many follow it.
    """
    noise_stream = np.random.RandomState(stream.randint(2**32, dtype=np.uint32))
    limits = (jitter.hue, jitter.contrast, 0, jitter.orientation)
    values = stream.uniform(-1, 1, (len(sprites), 4)) * limits
    values[:, 2] = jitter.noise
    jittered = np.empty(sprites.shape, np.uint8)
    for start in range(0, len(sprites), _BATCH):
        batch = slice(start, start + _BATCH)
        shape = sprites[batch].shape[:3]
        noise = noise_stream.standard_normal(shape) if jitter.noise else np.zeros(shape)
        _render(sprites[batch].copy(), values[batch], noise, jittered[batch])
    return jittered, values


@njit(cache=True)
def _render(sprites: np.ndarray, values: np.ndarray, noise: np.ndarray, out: np.ndarray) -> None:
    side = sprites.shape[1]
    centre = (side - 1) / 2
    for i in range(len(sprites)):
        sprite = sprites[i]
        hue, gain, spread = values[i, 0], 1 + values[i, 1], 255 * values[i, 2]
        cos, sin = np.cos(np.radians(values[i, 3])), np.sin(np.radians(values[i, 3]))
        mean, opaque = _mean_level(sprite)
        for row in range(side):
            for column in range(side):
                x = (column - centre) * cos - (row - centre) * sin
                y = (column - centre) * sin + (row - centre) * cos
                red, green, blue, cover = _sample(sprite, centre + y, centre + x)
                # An opaque image stays a full square, with its edges drawn out into the corners.
                if cover < 0.5 or (not opaque and max(abs(x), abs(y)) > side / 2):
                    for channel in range(4):
                        out[i, row, column, channel] = 0
                    continue
                rgb = _turn_hue(red / cover, green / cover, blue / cover, hue)
                offset = mean * (1 - gain) + spread * noise[i, row, column]
                for channel in range(3):
                    level = rgb[channel] * gain + offset
                    out[i, row, column, channel] = int(min(max(level, 0.0), 255.0) + 0.5)
                out[i, row, column, 3] = 255


@njit(cache=True)
def _mean_level(sprite: np.ndarray) -> tuple[float, bool]:
    """The mean level of the visible pixels, and whether all are visible."""
    total, visible = 0.0, 0
    for row in range(len(sprite)):
        for column in range(len(sprite)):
            if sprite[row, column, 3]:
                visible += 1
                for channel in range(3):
                    total += sprite[row, column, channel]
    return total / max(3 * visible, 1), visible == len(sprite) ** 2


@njit(cache=True, inline="always")
def _sample(sprite: np.ndarray, y: float, x: float) -> tuple[float, float, float, float]:
    """Bilinear colour and coverage. Hidden pixels are black, so colour comes scaled by coverage."""
    last = len(sprite) - 1
    y, x = min(max(y, 0.0), last), min(max(x, 0.0), last)
    top, left = int(y), int(x)
    red = green = blue = alpha = 0.0
    for down in range(2):
        for right in range(2):
            row, column = min(top + down, last), min(left + right, last)
            weight = abs(1 - down - (y - top)) * abs(1 - right - (x - left))
            red += weight * sprite[row, column, 0]
            green += weight * sprite[row, column, 1]
            blue += weight * sprite[row, column, 2]
            alpha += weight * sprite[row, column, 3]
    return red, green, blue, alpha / 255


@njit(cache=True)
def _turn_hue(red: float, green: float, blue: float, degrees: float) -> tuple[float, float, float]:
    """Turn the HSV hue, keeping saturation and value."""
    value = max(red, green, blue)
    chroma = value - min(red, green, blue)
    if degrees == 0 or chroma == 0:
        return red, green, blue
    if value == red:
        sextant = (green - blue) / chroma
    elif value == green:
        sextant = 2 + (blue - red) / chroma
    else:
        sextant = 4 + (red - green) / chroma
    sextant += degrees / 60
    return (
        value - chroma * _absence(sextant),
        value - chroma * _absence(sextant - 2),
        value - chroma * _absence(sextant - 4),
    )


@njit(cache=True)
def _absence(sextants: float) -> float:
    """How far a primary has faded at a hue this many sixths of a turn from its own."""
    distance = abs(sextants - 6 * np.floor(sextants / 6 + 0.5))
    return min(max(distance - 1, 0.0), 1.0)
