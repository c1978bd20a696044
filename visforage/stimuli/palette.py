"""Fit the renderer's 255 colours to a niche's images, and map pixels onto them."""

import heapq
from collections.abc import Sequence

import numpy as np

COLOURS = 255

_SAMPLED_PIXELS = 150_000
_BACKDROP_WEIGHT = 0.05
"""How much each backdrop counts, beside 1 for all the sprites together."""
_REFINEMENTS = 12


def fit_palette(images_rgba: np.ndarray, backdrops: Sequence[np.ndarray]) -> np.ndarray:
    """The uint8 (255, 3) colours that best show the visible pixels and the RGB backdrops.

    This is k-means, started from a repeated split of the colours. It is exact if 255 suffice.
    """
    pixels = np.asarray(images_rgba).reshape(-1, 4)
    if len(pixels) > _SAMPLED_PIXELS:
        pixels = pixels[np.random.RandomState(0).randint(len(pixels), size=_SAMPLED_PIXELS)]
    parts = [(pixels[pixels[:, 3] > 0, :3], 1.0)]
    parts += [(backdrop.reshape(-1, 3), _BACKDROP_WEIGHT) for backdrop in backdrops]
    codes, colour_of_pixel = np.unique(
        np.concatenate([_encode(rgb) for rgb, _ in parts]), return_inverse=True
    )
    colours = _decode(codes)
    if len(colours) <= COLOURS:
        return np.resize(colours, (COLOURS, 3))
    shares = np.concatenate([np.full(len(rgb), share / max(len(rgb), 1)) for rgb, share in parts])
    weights = np.bincount(colour_of_pixel, shares)

    cluster = _split(colours, weights)
    palette = np.zeros((COLOURS, 3), np.uint8)
    for _ in range(_REFINEMENTS):
        mass = np.bincount(cluster, weights, COLOURS)
        sums = np.stack([np.bincount(cluster, weights * level, COLOURS) for level in colours.T], 1)
        palette[mass > 0] = np.rint(sums[mass > 0] / mass[mass > 0, None])
        cluster = _nearest(colours, palette)
    return palette


def quantise(rgb: np.ndarray, palette: np.ndarray) -> np.ndarray:
    """The index of the palette colour nearest to each uint8 (..., 3) pixel."""
    codes = _encode(rgb)
    present = np.zeros(2**24, bool)
    present[codes] = True
    distinct = np.flatnonzero(present)
    table = np.zeros(2**24, np.uint8)
    table[distinct] = _nearest(_decode(distinct), palette)
    return table[codes]


def _split(colours: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Make 255 clusters by always cutting the one with most error, across its widest channel."""
    cluster = np.zeros(len(colours), np.uint8)
    worst_first: list[tuple[float, int, np.ndarray]] = []

    def add(number: int, members: np.ndarray) -> None:
        cluster[members] = number
        levels, weight = colours[members], weights[members, None]
        offsets = levels - (weight * levels).sum(0) / weight.sum()
        errors = (weight * offsets**2).sum(0)
        if len(members) > 1:
            upper = members[offsets[:, errors.argmax()] > 0]
            heapq.heappush(worst_first, (-errors.sum(), number, upper))

    add(0, np.arange(len(colours)))
    for new in range(1, COLOURS):
        _, old, upper = heapq.heappop(worst_first)
        add(new, upper)
        add(old, np.flatnonzero(cluster == old))
    return cluster


def _nearest(colours: np.ndarray, palette: np.ndarray) -> np.ndarray:
    # Squared distance, less a term common to all entries. Every sum is a whole number below
    # 2**24, so float32 is exact and the answer is the same with any linear algebra library.
    entries = palette.astype(np.float32)
    scores = np.vstack([-2 * entries.T, (entries**2).sum(1)])
    nearest = np.empty(len(colours), np.uint8)
    rows = np.ones((256, 4), np.float32)  # few enough for their scores to stay in the CPU's cache
    for start in range(0, len(colours), len(rows)):
        batch = colours[start : start + len(rows)]
        rows[: len(batch), :3] = batch
        nearest[start : start + len(batch)] = (rows[: len(batch)] @ scores).argmin(1)
    return nearest


def _encode(rgb: np.ndarray) -> np.ndarray:
    """Each colour as one 24-bit number."""
    codes = rgb[..., 0].astype(np.int32)
    for channel in (1, 2):
        codes <<= 8
        codes |= rgb[..., channel]
    return codes


def _decode(codes: np.ndarray) -> np.ndarray:
    return np.stack([(codes >> shift).astype(np.uint8) for shift in (16, 8, 0)], axis=-1)
