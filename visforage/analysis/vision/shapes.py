"""Is a receptive field oriented, or centre-surround? Lengths are in pixels.

An orientation is that of the stripes, anticlockwise from horizontal, as in `stimuli.drawn.gabor`.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd
from scipy.optimize import least_squares

from visforage.analysis.checks import TooLittleData
from visforage.analysis.vision.fields import Fields

_MIN_PIXELS = 12
_EVALUATIONS = 20
_MEASURES = ["orientation_index", "orientation", "gabor_r2", "dog_r2"]


def field_shapes(layers: Fields | Iterable[Fields]) -> pd.DataFrame:
    """A row for each unit: its orientation index and both fits, or a `note` on why it has none."""
    rows = []
    for fields in [layers] if isinstance(layers, Fields) else layers:
        for unit, field in enumerate(fields.values):
            row: dict[str, object] = {"layer": fields.layer, "unit": unit}
            row |= dict.fromkeys(_MEASURES, np.nan)
            row["variability"] = np.nan if fields.variability is None else fields.variability[unit]
            try:
                plane = _plane(field)
                row["orientation_index"], row["orientation"] = orientation_index(plane)
                row |= {f"gabor_{name}": value for name, value in fit_gabor(plane).items()}
                row |= {f"dog_{name}": value for name, value in fit_centre_surround(plane).items()}
                rows.append({**row, "note": ""})
            except TooLittleData as cause:
                rows.append({**row, "note": str(cause)})
    table = pd.DataFrame(rows)
    return table[[*table.columns.drop("note"), "note"]]


def orientation_index(field: np.ndarray) -> tuple[float, float]:
    """How much of the field's power lies at one orientation (0 to 1), and which, in degrees.

    This is one minus the circular variance of its responses to gratings of all frequencies.
    """
    power, frequency, angle = _spectrum(_plane(field))
    resultant = np.sum(power * np.exp(2j * angle) * (frequency > 0)) / power.sum()
    return float(abs(resultant)), float(np.degrees(np.angle(resultant) / 2) % 180)


def fit_gabor(field: np.ndarray) -> dict[str, float]:
    """The best Gabor: adjusted `r2`, `orientation`, `cycles_per_pixel`, `width` and `length`."""
    plane = _plane(field)
    x, y, centre, size = _layout(plane)
    power, frequency, angle = _spectrum(plane)
    peak = power.argmax()

    def basis(p: np.ndarray) -> np.ndarray:
        x0, y0, width, length, theta, cycles = p
        across = (y - y0) * np.cos(theta) - (x - x0) * np.sin(theta)
        along = (x - x0) * np.cos(theta) + (y - y0) * np.sin(theta)
        envelope = np.exp(-((across / width) ** 2 + (along / length) ** 2) / 2)
        phase = 2 * np.pi * cycles * across
        return np.stack([envelope * np.cos(phase), envelope * np.sin(phase)], 1)

    side = max(plane.shape)
    start = [*centre, size, size, angle.flat[peak], max(frequency.flat[peak], 0.25 / side)]
    low, high = [-side, -side, 0.3, 0.3, -10, 0], [side, side, 2 * side, 2 * side, 10, 0.71]
    p, _, r2 = _fit(plane, basis, [start], low, high)
    shape = {"cycles_per_pixel": p[5], "width": p[2], "length": p[3]}
    return {"r2": r2, "orientation": np.degrees(p[4]) % 180, **shape}


def fit_centre_surround(field: np.ndarray) -> dict[str, float]:
    """The best difference of Gaussians: adjusted `r2`, each one's standard deviation, `balance`.

    `balance` is the surround's volume over the centre's: 1 if they cancel, 0 for a plain blob,
    and negative if they have the same sign.
    """
    plane = _plane(field)
    x, y, centre, size = _layout(plane)

    def basis(p: np.ndarray) -> np.ndarray:
        variances = np.array([p[2], p[2] * p[3]]) ** 2
        return np.exp(-((x - p[0]) ** 2 + (y - p[1]) ** 2)[:, None] / (2 * variances)) / variances

    side, peak = max(plane.shape), abs(plane).argmax()
    starts = [[*centre, size, 2], [x[peak], y[peak], max(size / 2, 0.5), 2]]
    p, weights, r2 = _fit(plane, basis, starts, [-side, -side, 0.3, 1.2], [side, side, side, 8])
    balance = -weights[1] / weights[0]
    return {"r2": r2, "centre": p[2], "surround": p[2] * p[3], "balance": balance}


def _plane(field: np.ndarray) -> np.ndarray:
    """A field along its own main axis of colour, so that opponent fields keep their shape."""
    if not np.any(field):
        raise TooLittleData("The unit is silent.")
    plane = np.asarray(field, float) / abs(field).max()
    if plane.ndim == 2:
        return plane
    pixels = plane.reshape(-1, plane.shape[-1])
    return plane @ np.linalg.eigh(pixels.T @ pixels)[1][:, -1]


def _spectrum(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Power up to half a cycle a pixel, with each point's frequency and orientation in radians."""
    side = 2 * max(*plane.shape, 16) + 1
    across, up = np.meshgrid(np.fft.fftfreq(side), -np.fft.fftfreq(side))
    frequency = np.hypot(across, up)
    power = abs(np.fft.fft2(plane, (side, side))) ** 2 * (frequency < 0.5)
    return power, frequency, np.arctan2(-across, up)


def _layout(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray, tuple[float, float], float]:
    """Each pixel's x and y (upwards), and the centre and radius of the field's power."""
    if plane.size < _MIN_PIXELS or np.ptp(plane) == 0:
        raise TooLittleData(f"The field is uniform or under {_MIN_PIXELS} pixels: nothing to fit.")
    row, x = np.indices(plane.shape).reshape(2, -1)
    y, weight = -row, plane.ravel() ** 2 / np.sum(plane**2)
    centre = weight @ x, weight @ y
    radius = np.sqrt(weight @ ((x - centre[0]) ** 2 + (y - centre[1]) ** 2))
    return x, y, centre, max(radius, 0.5)


def _fit(
    plane: np.ndarray,
    basis: Callable[[np.ndarray], np.ndarray],
    starts: Sequence[Sequence[float]],
    low: Sequence[float],
    high: Sequence[float],
) -> tuple[np.ndarray, np.ndarray, float]:
    """Search the shape's parameters, solving for its two amplitudes exactly at each try."""
    target = plane.ravel()

    def amplitudes(columns: np.ndarray) -> np.ndarray:
        return np.linalg.solve(columns.T @ columns + 1e-12 * np.eye(2), columns.T @ target)

    def residual(p: np.ndarray) -> np.ndarray:
        columns = basis(p)
        return columns @ amplitudes(columns) - target

    start = min(map(np.array, starts), key=lambda p: np.sum(residual(p) ** 2))
    best = least_squares(residual, start, bounds=(low, high), max_nfev=_EVALUATIONS, ftol=1e-3)
    unexplained = 2 * best.cost / (target.size - len(best.x) - 2)
    return best.x, amplitudes(basis(best.x)), float(1 - unexplained / target.var(ddof=1))
