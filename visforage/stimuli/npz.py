"""Read labelled images from a NumPy `.npz` file, without unpickling anything."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np

from visforage.errors import InputError
from visforage.stimuli.collection import ArrayCollection
from visforage.stimuli.spec import MAX_IMAGES

MAX_UNPACKED_BYTES = 4 * 2**30


def read_npz(path: Path, usual_names: Sequence[str] = ()) -> ArrayCollection:
    """Read `images`, `labels` and, if present, `class_names`, which replace `usual_names`."""
    arrays = _read_arrays(path)
    pixels = _pixels(path, arrays["images"])
    if pixels.shape[3] == 4 and not (visible := pixels[..., 3].max(axis=(1, 2)) >= 128).all():
        raise InputError(
            f"{path}: images: image {visible.argmin()} is transparent all over. "
            "Remove it, or give what should be seen an alpha of 255."
        )
    labels = arrays["labels"]
    if labels.shape not in ((len(pixels),), (len(pixels), 1)):
        raise InputError(
            f"{path}: labels: expected one label for each of {len(pixels):,} images, "
            f"not an array of shape {labels.shape}."
        )
    names = arrays.get("class_names", np.array(usual_names))
    class_names, labels = _classes(path, labels.ravel(), names)
    return ArrayCollection(path, class_names, labels, None, pixels)


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked <= MAX_UNPACKED_BYTES:
            with np.load(path, allow_pickle=False) as file:
                held = file.files
                arrays = {k: file[k] for k in ("images", "labels", "class_names") if k in held}
    except (OSError, ValueError, EOFError, BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path}: not a readable .npz file ({error}). Save arrays of numbers or strings, "
            "not Python objects, with numpy.savez."
        ) from None
    if unpacked > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path}: unpacks to more than {MAX_UNPACKED_BYTES / 2**30:g} GiB. "
            "Save fewer or smaller images."
        )
    for key in ("images", "labels"):
        if key not in arrays:
            raise InputError(
                f"{path}: {key}: missing; the file holds {', '.join(held) or 'nothing'}. "
                "Save it with numpy.savez(file, images=..., labels=...)."
            )
    return arrays


def _pixels(path: Path, images: np.ndarray) -> np.ndarray:
    shape = images.shape
    if images.ndim == 3:
        images = images[..., None]
    if images.ndim != 4 or images.shape[3] not in (1, 3, 4) or not images.size:
        raise InputError(
            f"{path}: images: expected (N, height, width), or (N, height, width, channels) with "
            f"1, 3 or 4 channels last, not {shape}."
        )
    if len(images) > MAX_IMAGES:
        raise InputError(f"{path}: images: {len(images):,} is too many. Keep {MAX_IMAGES:,}.")
    if images.dtype == np.uint8:
        return images
    if images.dtype.kind not in "biuf":
        raise InputError(f"{path}: images: expected numbers, not {images.dtype}. Save uint8.")
    low, high = images.min(), images.max()
    if images.dtype.kind in "bf":
        full_scale = 1
    else:
        full_scale = 65535 if images.dtype == np.uint16 and high > 255 else 255
    if not (low >= 0 and high <= full_scale):
        raise InputError(
            f"{path}: images: {images.dtype} values run from {low} to {high}. "
            f"Scale them to between 0 and {full_scale}, or save uint8."
        )
    return np.rint(images * np.float32(255 / full_scale)).astype(np.uint8)


def _classes(
    path: Path, labels: np.ndarray, names: np.ndarray
) -> tuple[tuple[str, ...], np.ndarray]:
    if labels.dtype.kind in "biuf" and np.isfinite(labels).all() and not (labels % 1).any():
        labels = labels.astype(np.int64)
    elif labels.dtype.kind not in "US":
        raise InputError(f"{path}: labels: use whole numbers or class names.")
    if labels.dtype.kind in "US" or not names.size:
        names, labels = np.unique(labels, return_inverse=True)
    class_names = tuple(
        name.decode(errors="replace") if isinstance(name, bytes) else str(name)
        for name in names.ravel().tolist()
    )
    if len(set(class_names)) < len(class_names):
        raise InputError(f"{path}: class_names: a name is repeated. Give each class its own.")
    if labels.min() < 0 or labels.max() >= len(class_names):
        raise InputError(
            f"{path}: labels: run from {labels.min()} to {labels.max()}, but there are "
            f"{len(class_names)} class_names. Use 0 to {len(class_names) - 1}."
        )
    return class_names, labels
