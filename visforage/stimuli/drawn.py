"""Items, props and scenery, drawn from formulas so that they need no download."""

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np

DRAWING_VERSION = 1
"""Part of every drawn set's digest. Raise it whenever an item's pixels change."""

ITEM_SIDE = 64

Colour = tuple[int, int, int]

_APPLES: dict[str, Colour] = {
    "red": (220, 30, 30),
    "blue": (30, 60, 225),
    "green": (110, 215, 30),
    "yellow": (240, 215, 35),
    "orange": (245, 130, 20),
    "purple": (150, 40, 195),
}
_GRADED_APPLES: dict[str, Colour] = {
    "red-1": (250, 175, 170),
    "red-2": (245, 115, 110),
    "red-3": (230, 50, 48),
    "red-4": (170, 18, 22),
    "red-5": (105, 6, 14),
    "blue-1": (145, 165, 250),
    "blue-2": (95, 120, 245),
    "blue-3": (42, 70, 230),
    "blue-4": (18, 36, 168),
    "blue-5": (6, 14, 105),
}
DIMENSIONS = ("color", "shape", "pattern")
FEATURES = (("red", "blue", "green"), ("square", "circle", "triangle"), ("plaid", "dots", "waves"))
"""A look such as `red-square-dots` has one feature of each dimension."""
_GABOR_CYCLES = {"low": 2, "high": 4}


def apple(colour: Colour, size: int = ITEM_SIDE) -> np.ndarray:
    """A shaded apple with a stem and a leaf on a transparent square: uint8 (size, size, 4)."""
    x, y = _grid(size)
    body_x, body_y = x / (0.95 + 0.09 * y), (y + 0.10) / 0.90
    from_top = np.arctan2(body_x, body_y)
    outline = (
        1
        - 0.24 * np.exp(-((from_top / 0.30) ** 2))
        - 0.09 * np.exp(-(((np.pi - abs(from_top)) / 0.22) ** 2))
    )
    radius = np.hypot(body_x, body_y) / outline
    bulge = np.sqrt(np.clip(1 - radius**2, 0, 1))
    light = np.clip(0.66 + 0.36 * bulge - 0.12 * body_x + 0.10 * body_y, 0, 1)
    gleam = 0.55 * np.exp(-(((x + 0.42) / 0.15) ** 2) - ((y - 0.24) / 0.21) ** 2)
    rgb = _blend(light[..., None] * colour, (255, 255, 255), gleam)

    along, across = 0.94 * (x - 0.33) + 0.34 * (y - 0.83), 0.94 * (y - 0.83) - 0.34 * (x - 0.33)
    leaf = abs(across) < 0.10 * (1 - (along / 0.26) ** 2)
    stem = (abs(x + 0.5 * (y - 0.5) ** 2) < 0.05) & (y > 0.48) & (y < 0.98)
    rgb[leaf] = (40, 125, 45)
    rgb[stem] = (85, 55, 28)
    return _cut_out(rgb, (radius < 1) | leaf | stem)


def gabor(
    size: int,
    orientation_degrees: float,
    cycles: float,
    *,
    contrast: float = 0.9,
    phase_degrees: float = 0,
    sigma: float = 0.27,
) -> np.ndarray:
    """A Gabor patch on an opaque mid-grey square: uint8 (size, size, 4).

    The stripes are horizontal at 0 degrees and turn anticlockwise. `cycles` is per image, and
    `sigma`, the envelope's width, is a fraction of the image. At phase 0 the patch is odd, so
    its mean brightness says nothing about its orientation or frequency.
    """
    x, y = _grid(size)
    angle = np.radians(orientation_degrees)
    across = y * np.cos(angle) - x * np.sin(angle)
    carrier = np.sin(np.pi * cycles * across + np.radians(phase_degrees))
    envelope = np.exp(-(x**2 + y**2) / (2 * (2 * sigma) ** 2))
    grey = 128 + 127 * contrast * carrier * envelope
    return _bytes(np.dstack([grey, grey, grey, np.full_like(grey, 255)]))


def token(colour: str, shape: str, pattern: str) -> np.ndarray:
    """A coloured shape with a pale pattern, on a transparent square."""
    x, y = _grid(ITEM_SIDE)
    inside = {
        "square": np.maximum(abs(x), abs(y + 0.18)) < 0.82,
        "circle": np.hypot(x, y + 0.06) < 0.94,
        "triangle": abs(x) < (1 - y) / 2,
    }[shape]
    marked = {
        "plaid": (np.cos(3 * np.pi * x) > 0.8) | (np.cos(3 * np.pi * y) > 0.8),
        "dots": np.cos(3 * np.pi * x) + np.cos(3 * np.pi * y) > 0.6,
        "waves": np.cos(3 * np.pi * y + 1.3 * np.sin(2.5 * np.pi * x)) > 0.55,
    }[pattern]
    return _cut_out(np.where(marked[..., None], (250, 250, 235), _APPLES[colour]), inside)


def rock() -> np.ndarray:
    """A grey boulder."""
    x, y = _grid(ITEM_SIDE)
    angle = np.arctan2(x, y + 1)
    inside = np.hypot(x, (y + 0.7) / 1.5) < 0.93 + 0.05 * np.cos(7 * angle + 1)
    light = 1 - 0.16 * x + 0.14 * y + 0.06 * _tiling_noise((ITEM_SIDE, ITEM_SIDE), (2, 2), seed=6)
    return _cut_out(light[..., None] * (128, 126, 122), inside)


def flower() -> np.ndarray:
    """A yellow flower on a stalk."""
    x, y = _grid(ITEM_SIDE)
    radius, angle = np.hypot(x, y - 0.2), np.arctan2(x, y - 0.2)
    head = radius < 0.62 + 0.17 * np.cos(8 * angle)
    rgb = np.where(head[..., None], (245, 205, 40), (40, 105, 40))
    rgb[radius < 0.25] = (120, 70, 25)
    return _cut_out(rgb, head | ((abs(x) < 0.06) & (y < 0)))


def wolf() -> np.ndarray:
    """A dark head with pointed ears and bright eyes."""
    x, y = _grid(ITEM_SIDE)
    head = (np.hypot(x / 0.9, (y + 0.05) / 0.62) < 1) | ((abs(x) < 0.75 * (y + 1.25)) & (y < 0))
    ears = (abs(abs(x) - 0.55) < 0.42 * (1 - y)) & (y > 0.2)
    rgb = (1 + 0.3 * y)[..., None] * (38, 34, 40)
    rgb[np.hypot((abs(x) - 0.36) / 0.18, (y - 0.3 * abs(x) + 0.05) / 0.09) < 1] = (255, 235, 120)
    rgb[(y < -0.5) & (y > -0.78 + 1.6 * abs(abs(x) - 0.16))] = (240, 240, 240)
    return _cut_out(rgb, head | ears)


PROPS = {each.__name__: each for each in (rock, flower, wolf)}
"""Looks that any scenario can give to its obstacles, distractors and predators."""

DRAWINGS: dict[str, dict[str, Callable[[], np.ndarray]]] = {
    "apples": {look: partial(apple, colour) for look, colour in _APPLES.items()},
    "apples-graded": {look: partial(apple, colour) for look, colour in _GRADED_APPLES.items()},
    "gabors": {
        f"{degrees}-{frequency}": partial(gabor, ITEM_SIDE, degrees, cycles)
        for frequency, cycles in _GABOR_CYCLES.items()
        for degrees in (0, 45, 90, 135)
    },
    "features": {"-".join(look): partial(token, *look) for look in product(*FEATURES)},
}
"""For each drawn source, the function that draws each look."""


def ground() -> np.ndarray:
    """Low-contrast grass that tiles both ways: uint8 (128, 128, 3)."""
    patches = _tiling_noise((128, 128), blur=(5, 5), seed=1)
    blades = _tiling_noise((128, 128), blur=(1.6, 0.6), seed=2)
    return _bytes((1 + 0.03 * patches + 0.04 * blades)[..., None] * (82, 122, 62))


def sky() -> np.ndarray:
    """A pale sky with faint clouds that tiles sideways: uint8 (128, 256, 3)."""
    depth = np.linspace(0, 1, 128)[:, None].repeat(256, axis=1)
    clear = _blend(np.array([196, 220, 232]), (224, 234, 234), depth)
    billows = _tiling_noise((128, 256), (4, 12), 3) + 0.3 * _tiling_noise((128, 256), (1.5, 3), 4)
    return _bytes(_blend(clear, (244, 245, 243), 0.7 * np.clip((billows - 0.3) / 1.5, 0, 1)))


def wall() -> np.ndarray:
    """Low-contrast sandstone blocks that tile both ways: uint8 (128, 128, 3)."""
    row, column = np.indices((128, 128))
    mortar = (row % 32 < 2) | ((column + 32 * (row // 32)) % 64 < 2)
    grain = _tiling_noise((128, 128), blur=(1.2, 2), seed=5)
    return _bytes((1 + 0.025 * grain - 0.14 * mortar)[..., None] * (158, 146, 122))


def _grid(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Pixel centres from -1 to 1, with x to the right and y upwards."""
    axis = (2 * np.arange(size) + 1) / size - 1
    x, y = np.meshgrid(axis, -axis)
    return x, y


def _tiling_noise(shape: tuple[int, int], blur: tuple[float, float], seed: int) -> np.ndarray:
    """White noise blurred around a torus, with mean 0 and standard deviation 1."""
    white = np.random.RandomState(seed).standard_normal(shape)
    down = np.fft.fftfreq(shape[0])[:, None] * blur[0]
    along = np.fft.rfftfreq(shape[1]) * blur[1]
    smooth = np.fft.irfft2(np.fft.rfft2(white) * np.exp(-2 * np.pi**2 * (down**2 + along**2)))
    return (smooth - smooth.mean()) / smooth.std()


def _blend(rgb: np.ndarray, colour: Colour, amount: np.ndarray) -> np.ndarray:
    return rgb + amount[..., None] * (np.array(colour) - rgb)


def _cut_out(rgb: np.ndarray, visible: np.ndarray) -> np.ndarray:
    return _bytes(np.dstack([rgb, np.full(visible.shape, 255)]) * visible[..., None])


def _bytes(levels: np.ndarray) -> np.ndarray:
    return np.clip(np.rint(levels), 0, 255).astype(np.uint8)
