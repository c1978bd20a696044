"""Labelled images from any source, and their conversion to square RGBA sprites."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from visforage.stimuli.spec import MAX_SIDE


@dataclass(frozen=True)
class Collection(ABC):
    """Labelled images, which become sprites only when they are chosen."""

    origin: Path
    class_names: tuple[str, ...]
    labels: np.ndarray
    """Each image's index into `class_names`."""
    in_test_split: np.ndarray | None
    """Which images the dataset's makers set aside, if they did."""

    @property
    @abstractmethod
    def side(self) -> int:
        """The width and height of every sprite, in pixels."""

    @abstractmethod
    def sprites(self, indices: np.ndarray) -> np.ndarray:
        """The images at `indices` as uint8 (N, side, side, 4), with alpha 0 or 255."""

    @abstractmethod
    def checksum(self, indices: np.ndarray) -> str:
        """A hash of the images at `indices` as stored, before any decoding or resizing."""


@dataclass(frozen=True)
class ArrayCollection(Collection):
    """Images of one size, held in memory."""

    pixels: np.ndarray
    """uint8 (N, H, W, C): grey, RGB or RGBA."""

    @property
    def side(self) -> int:
        return min(max(self.pixels.shape[1:3]), MAX_SIDE)

    def sprites(self, indices: np.ndarray) -> np.ndarray:
        if self.pixels.shape[1:3] == (self.side, self.side):
            return _hard_edged(_with_alpha(self.pixels[indices]))
        images = (Image.fromarray(_with_alpha(self.pixels[index])) for index in indices)
        return np.stack([to_sprite(image, self.side) for image in images])

    def checksum(self, indices: np.ndarray) -> str:
        checksum = hashlib.sha256(str(self.pixels.shape[1:]).encode())
        for index in indices:
            checksum.update(self.pixels[index].tobytes())
        return checksum.hexdigest()


def to_sprite(image: Image.Image, side: int) -> np.ndarray:
    """Scale an RGBA image to fit a transparent square, keeping its proportions."""
    width, height = (max(1, round(length * side / max(image.size))) for length in image.size)
    scaled = image.resize((width, height), Image.Resampling.LANCZOS, reducing_gap=3)
    square = Image.new("RGBA", (side, side))
    square.paste(scaled, ((side - width) // 2, (side - height) // 2))
    return _hard_edged(np.array(square))


def _with_alpha(pixels: np.ndarray) -> np.ndarray:
    rgba = np.full((*pixels.shape[:-1], 4), 255, np.uint8)
    channels = pixels.shape[-1]
    for channel in range(max(channels, 3)):
        rgba[..., channel] = pixels[..., channel % channels]
    return rgba


def _hard_edged(rgba: np.ndarray) -> np.ndarray:
    """Round alpha in place, as the renderer has no partial transparency, and blank what is hid."""
    hidden = rgba[..., 3] < 128
    rgba[..., 3] = 255
    rgba[hidden] = 0
    return rgba
