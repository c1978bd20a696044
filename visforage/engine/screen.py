"""Turn the engine's palette indices into the RGB image that an eye receives."""

import numba
import numpy as np

RENDERED_SIZES = {
    (40, 30): (160, 120),
    (80, 60): (160, 120),
    (160, 120): (160, 120),
    (320, 240): (320, 240),
    (640, 480): (640, 480),
}
"""For each image size (width, height), what the engine draws. Smaller images average its pixels."""


def pack(colours: np.ndarray) -> np.ndarray:
    """Each RGB colour as three 16-bit lanes of one integer, so one addition sums all three."""
    return colours.astype(np.int64) @ np.array([1, 1 << 16, 1 << 32])


@numba.njit(inline="always")
def _average(indices: np.ndarray, packed: np.ndarray, out: np.ndarray, level: int) -> None:
    side = 1 << level
    half = (side * side // 2) * (1 + (1 << 16) + (1 << 32))
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            total = half
            for dy in range(side):
                for dx in range(side):
                    total += packed[indices[np.uintp(y * side + dy), np.uintp(x * side + dx)]]
            total >>= 2 * level
            out[y, x, 0] = total & 255
            out[y, x, 1] = (total >> 16) & 255
            out[y, x, 2] = (total >> 32) & 255


@numba.njit(cache=True)
def develop(indices: np.ndarray, packed: np.ndarray, out: np.ndarray) -> None:
    """Write into `out` the mean colour of each square of 1, 4 or 16 pixels of `indices`."""
    side = indices.shape[0] // out.shape[0]
    if side == 1:  # constant sizes let the compiler unroll the inner loops
        _average(indices, packed, out, 0)
    elif side == 2:
        _average(indices, packed, out, 1)
    else:
        _average(indices, packed, out, 2)
