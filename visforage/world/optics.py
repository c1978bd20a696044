"""Light, contrast, blur and noise: what `view` does to a frame."""

import functools

import numpy as np
lazy from scipy.ndimage import gaussian_filter1d

from visforage.world.options import View

_MID_GREY = 127.5


def tone(view: View, colours: np.ndarray) -> np.ndarray:
    """Light and contrast act on the palette, and so cost nothing a frame."""
    return _bytes(view.light * (_MID_GREY + view.contrast * (colours - _MID_GREY)))


def degrade(view: View, image: np.ndarray, seed: tuple[int, int]) -> None:
    """Blur an image, then add noise, in place."""
    levels = image.astype(np.float32)
    if view.blur:
        down, across = (_blurring(side, view.blur) for side in image.shape[:2])
        levels = (down @ levels.transpose(2, 0, 1) @ across.T).transpose(1, 2, 0)
    if view.noise:
        noise = np.random.default_rng(seed).standard_normal(image.shape, np.float32)
        levels += 255 * view.noise * noise
    image[:] = _bytes(levels)


@functools.cache
def _blurring(side: int, spread: float) -> np.ndarray:
    return gaussian_filter1d(np.eye(side, dtype=np.float32), spread, axis=0)


def _bytes(levels: np.ndarray) -> np.ndarray:
    return np.rint(levels).clip(0, 255).astype(np.uint8)
