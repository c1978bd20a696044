"""Read a folder that holds one folder of images for each class."""

import hashlib
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from visforage.errors import InputError
from visforage.stimuli.collection import Collection, to_sprite
from visforage.stimuli.spec import MAX_IMAGES, MAX_SIDE

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_NOT_IMAGES = {".csv", ".db", ".ini", ".json", ".md", ".txt", ".xml", ".xmp", ".yaml", ".yml"}


@dataclass(frozen=True)
class FolderCollection(Collection):
    """Image files of any sizes, decoded only when they are chosen."""

    files: tuple[Path, ...]

    @cached_property
    def side(self) -> int:
        """The longest side in any class, so that a sprite is the same whatever is chosen."""
        longest = 1
        for file in self.files:
            with _opened(file) as image:
                longest = max(longest, *image.size)
        return min(longest, MAX_SIDE)

    def sprites(self, indices: np.ndarray) -> np.ndarray:
        sprites = np.empty((len(indices), self.side, self.side, 4), np.uint8)
        for sprite, index in zip(sprites, indices, strict=True):
            with _opened(self.files[index]) as image:
                image.draft(None, (2 * self.side, 2 * self.side))  # large JPEGs decode far faster
                sprite[:] = to_sprite(_to_rgba(ImageOps.exif_transpose(image)), self.side)
            if not sprite[..., 3].any():
                raise InputError(f"{self.files[index]}: is transparent all over. Remove it.")
        return sprites

    def checksum(self, indices: np.ndarray) -> str:
        checksum = hashlib.sha256()
        for index in indices:
            checksum.update(hashlib.sha256(self.files[index].read_bytes()).digest())
        return checksum.hexdigest()


def read_image_folder(folder: Path) -> FolderCollection:
    """Each subfolder is a class, and holds its images at any depth."""
    classes = [entry for entry in _visible(folder) if entry.is_dir()]
    if not classes:
        raise InputError(
            f"{folder}: stimuli.path: found no class folders. Put each class's images in a folder "
            f"of its own, such as {folder / 'berry' / 'first.png'}."
        )
    labelled = ((label, file) for label, each in enumerate(classes) for file in _images_in(each))
    found = list(islice(labelled, MAX_IMAGES + 1))
    if len(found) > MAX_IMAGES:
        raise InputError(f"{folder}: stimuli.path: too many images. Keep {MAX_IMAGES:,} or fewer.")
    return FolderCollection(
        origin=folder,
        class_names=tuple(map(_name, classes)),
        labels=np.array([label for label, _ in found], int),
        in_test_split=None,
        files=tuple(file for _, file in found),
    )


def read_texture(file: Path, size: tuple[int, int]) -> np.ndarray:
    """One image, stretched to (width, height), as uint8 RGB."""
    with _opened(file) as image:
        rgb = _to_rgba(ImageOps.exif_transpose(image)).convert("RGB")
        return np.array(rgb.resize(size, Image.Resampling.LANCZOS, reducing_gap=3))


def _name(path: Path) -> str:
    """macOS stores an accent apart from its letter, which would change the order of files."""
    return unicodedata.normalize("NFC", path.name)


def _visible(folder: Path) -> list[Path]:
    entries = (entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX")))
    return sorted(entries, key=_name)


def _images_in(folder: Path) -> Iterator[Path]:
    for entry in _visible(folder):
        if entry.is_dir():
            yield from _images_in(entry)
        elif entry.suffix.lower() not in _NOT_IMAGES:
            yield entry


@contextmanager
def _opened(file: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(file, formats=_FORMATS) as image:
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(
            f"{file}: cannot be read as an image ({error}). "
            f"Remove it, or save it as one of {', '.join(_FORMATS)}."
        ) from None


def _to_rgba(image: Image.Image) -> Image.Image:
    """Pillow's own conversion would clip deep greys at 255 instead of scaling them."""
    if image.mode.startswith(("I", "F")):
        full_scale = 1 if image.mode == "F" else 65535
        levels = np.asarray(image) / full_scale
        if not (levels.min() >= 0 and levels.max() <= 1):
            raise ValueError(f"its values are not all between 0 and {full_scale}")
        image = Image.fromarray(np.rint(255 * levels).astype(np.uint8))
    return image.convert("RGBA")
