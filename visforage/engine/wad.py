"""Doom's binary formats: the WAD archive, pictures and colour tables."""

import struct
from collections.abc import Iterable
from pathlib import Path

import numba
import numpy as np

from visforage.stimuli.palette import quantise

Lump = tuple[str, bytes]
_HEADER_BYTES = 12
LIGHT_LEVELS = 32


def write_wad(path: Path, lumps: Iterable[Lump]) -> None:
    """Write named lumps, in order, as a whole game that needs none of Doom's own data."""
    directory = []
    with path.open("wb") as file:
        file.seek(_HEADER_BYTES)
        for name, data in lumps:
            directory.append(struct.pack("<ii8s", file.tell(), len(data), name.encode("ascii")))
            file.write(data)
        header = struct.pack("<4sii", b"IWAD", len(directory), file.tell())
        file.writelines(directory)
        file.seek(0)
        file.write(header)


def is_whole(path: Path) -> bool:
    """Whether the file exists, and ends where its header says."""
    header = np.fromfile(path, "<i4", count=3) if path.exists() else np.empty(0)
    return len(header) == 3 and header[2] + 16 * header[1] == path.stat().st_size


def read_colours(path: Path) -> np.ndarray:
    """The 256 RGB colours of a WAD that begins with `colour_tables`."""
    return np.fromfile(path, np.uint8, count=256 * 3, offset=_HEADER_BYTES).reshape(256, 3)


def colour_tables(palette: np.ndarray, fade: np.ndarray, towards: np.ndarray) -> list[Lump]:
    """The palette, and its colours at each light level: blended by `fade` `towards` one colour."""
    colours = np.concatenate([palette[:1], palette])  # entry 0 is kept for transparency
    faded = colours + fade[1:, None, None] * (towards - colours)
    identity = np.arange(256, dtype=np.uint8)
    table = np.vstack(
        [identity, quantise(np.rint(faded).astype(np.uint8), palette) + 1, identity, identity]
    ).astype(np.uint8)
    return [("PLAYPAL", colours.tobytes()), ("COLORMAP", table.tobytes())]


def picture(indices: np.ndarray) -> bytes:
    """A picture that stands on the middle of its bottom edge. Index 0 is transparent."""
    height, width = indices.shape
    columns, starts = _columns(np.ascontiguousarray(indices))
    header = struct.pack("<4h", width, height, width // 2, height)
    return header + (starts + len(header) + 4 * width).astype("<i4").tobytes() + columns.tobytes()


@numba.njit(cache=True)
def _columns(indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column as runs of opaque pixels (top, length, padding, pixels, padding), then 255."""
    height, width = indices.shape
    out = np.zeros(width * (3 * height + 4), np.uint8)
    starts = np.zeros(width, np.int32)
    size = 0
    for x in range(width):
        starts[x] = size
        y = 0
        while y < height:
            top = y
            while y < height and indices[y, x]:
                out[size + 3 + y - top] = indices[y, x]
                y += 1
            if y > top:
                out[size] = top
                out[size + 1] = y - top
                size += y - top + 4
            y += 1
        out[size] = 255
        size += 1
    return out[:size], starts
