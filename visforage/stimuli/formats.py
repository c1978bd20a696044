"""Read the public datasets in the formats that their makers publish."""

import gzip
import math
import struct
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import numpy as np
lazy from scipy.io.matlab import MatReadError, loadmat

from visforage.errors import InputError
from visforage.stimuli.collection import ArrayCollection
from visforage.stimuli.spec import MAX_IMAGES, MAX_PIXELS

DIGITS = tuple("0123456789")
FASHION_CLASSES = (
    *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
    *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
)
CIFAR10_CLASSES = (
    *("airplane", "automobile", "bird", "cat", "deer"),
    *("dog", "frog", "horse", "ship", "truck"),
)

_CIFAR10_FILES = (*(f"data_batch_{n}.bin" for n in range(1, 6)), "test_batch.bin")
_CIFAR100_FILES = ("train.bin", "test.bin", "fine_label_names.txt")
_CIFAR_PICKLES = {"batches.meta", "data_batch_1", "test_batch", "meta"}
_CIFAR_PIXELS = 3 * 32 * 32
_READ_FAILURES = (OSError, EOFError, ValueError, struct.error, zlib.error, tarfile.TarError)

_Part = tuple[np.ndarray, np.ndarray]
"""The pixels and labels of one file."""


def read_idx(folder: Path, class_names: Sequence[str]) -> ArrayCollection:
    """MNIST or Fashion-MNIST, from a folder of its four IDX files, gzipped or not."""
    if not folder.is_dir():
        raise InputError(f"{folder}: stimuli.path: name the folder that holds the four IDX files.")
    parts = [
        (_idx_array(folder, f"{split}-images", 3), _idx_array(folder, f"{split}-labels", 1))
        for split in ("train", "t10k")
    ]
    return _join(folder, class_names, [(images[..., None], labels) for images, labels in parts])


def read_cifar10(path: Path) -> ArrayCollection:
    """CIFAR-10, from its binary archive or the unpacked folder."""
    files = _cifar_files(path, _CIFAR10_FILES, "cifar-10-binary.tar.gz")
    parts = [_cifar_records(path / name, files[name], label_bytes=1) for name in _CIFAR10_FILES]
    return _join(path, CIFAR10_CLASSES, parts)


def read_cifar100(path: Path) -> ArrayCollection:
    """CIFAR-100's fine classes, from its binary archive or the unpacked folder."""
    files = _cifar_files(path, _CIFAR100_FILES, "cifar-100-binary.tar.gz")
    *batches, names = _CIFAR100_FILES
    parts = [_cifar_records(path / name, files[name], label_bytes=2) for name in batches]
    return _join(path, files[names].decode(errors="replace").split(), parts)


def read_svhn(path: Path) -> ArrayCollection:
    """SVHN's cropped digits, from a folder of its two `.mat` files, or from one such file."""
    files = [path / "train_32x32.mat", path / "test_32x32.mat"] if path.is_dir() else [path]
    return _join(path, DIGITS, [_svhn_arrays(file) for file in files])


def _idx_array(folder: Path, stem: str, dimensions: int) -> np.ndarray:
    name = f"{stem}-idx{dimensions}-ubyte"
    spellings = (name, f"{name}.gz", name.replace("-idx", ".idx"))
    path = next((folder / each for each in spellings if (folder / each).is_file()), None)
    if path is None:
        raise InputError(f"{folder}: stimuli.path: {name}.gz is missing. Add it, gzipped or not.")
    with (
        _reading(path, "an IDX file"),
        (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file,
    ):
        magic, *shape = struct.unpack(f">{1 + dimensions}I", file.read(4 + 4 * dimensions))
        if magic != 0x800 + dimensions:
            raise ValueError(f"its magic number is {magic}")
        if not 0 < math.prod(shape) <= MAX_PIXELS:
            raise ValueError(f"its header gives the shape {shape}")
        return np.frombuffer(file.read(math.prod(shape) + 1), np.uint8).reshape(shape)


def _cifar_files(path: Path, wanted: Sequence[str], archive_name: str) -> dict[str, bytes]:
    """The contents of the `wanted` files. An archive is read in memory, never unpacked."""
    files, present = {}, set()
    if path.is_dir():
        present = {file.name for file in path.iterdir()}
        with _reading(path, f"the contents of {archive_name}"):
            files = {name: (path / name).read_bytes() for name in wanted if name in present}
    elif path.name in _CIFAR_PICKLES:
        present = {path.name}
    else:
        with _reading(path, archive_name), tarfile.open(path) as archive:
            for member in archive:
                present.add(name := PurePosixPath(member.name).name)
                if name in _CIFAR_PICKLES:
                    break
                if name in wanted and (content := archive.extractfile(member)):
                    files[name] = content.read()
    if not (missing := [name for name in wanted if name not in files]):
        return files
    if present & _CIFAR_PICKLES:
        raise InputError(
            f"{path}: stimuli.path: this is CIFAR's Python version, whose pickles can run code. "
            f"Use the binary version, {archive_name}."
        )
    raise InputError(f"{path}: stimuli.path: {missing[0]} is missing. Use {archive_name}.")


def _cifar_records(path: Path, content: bytes, label_bytes: int) -> _Part:
    """Each record is its labels, finest last, then a red, a green and a blue plane."""
    with _reading(path, "a CIFAR batch"):
        records = np.frombuffer(content, np.uint8).reshape(-1, label_bytes + _CIFAR_PIXELS)
    planes = records[:, label_bytes:].reshape(-1, 3, 32, 32)
    return planes.transpose(0, 2, 3, 1), records[:, label_bytes - 1]


def _svhn_arrays(path: Path) -> _Part:
    with _reading(path, "a MATLAB file", MatReadError, NotImplementedError, IndexError):
        arrays = loadmat(str(path), appendmat=False, variable_names=("X", "y"))
    images, labels = (np.asarray(arrays.get(name, ())) for name in ("X", "y"))
    if not (
        images.dtype == np.uint8
        and images.shape == (32, 32, 3, labels.size)
        and np.isin(labels, range(11)).all()
    ):
        raise InputError(
            f"{path}: expected X, uint8 (32, 32, 3, N), and y, N labels from 1 to 10. "
            "Use SVHN's cropped digits, such as train_32x32.mat."
        )
    return np.moveaxis(images, -1, 0), labels.ravel().astype(int) % 10  # 10 stands for digit 0


def _join(origin: Path, class_names: Sequence[str], parts: Sequence[_Part]) -> ArrayCollection:
    """One collection from several files, of which the last is the test split."""
    for images, labels in parts:
        if len(images) != len(labels) or images.shape[1:] != parts[0][0].shape[1:]:
            raise InputError(
                f"{origin}: the files do not belong together: {len(labels):,} labels for images "
                f"of shape {images.shape}. Fetch them again."
            )
        if (labels >= len(class_names)).any():
            raise InputError(
                f"{origin}: found label {labels.max()}, but there are {len(class_names)} classes. "
                "Check that stimuli.source names this dataset."
            )
    labels = np.concatenate([labels for _, labels in parts])
    if len(labels) > MAX_IMAGES:
        raise InputError(f"{origin}: {len(labels):,} images is too many. Keep {MAX_IMAGES:,}.")
    first_test = len(labels) - len(parts[-1][1])
    in_test_split = np.arange(len(labels)) >= first_test if len(parts) > 1 else None
    pixels = np.concatenate([images for images, _ in parts])
    return ArrayCollection(origin, tuple(class_names), labels, in_test_split, pixels)


@contextmanager
def _reading(path: Path, kind: str, *others: type[Exception]) -> Iterator[None]:
    failures: tuple[type[Exception], ...] = (*_READ_FAILURES, *others)
    try:
        yield
    except failures as error:
        reason = str(error).partition("\n")[0].rstrip(":")
        raise InputError(
            f"{path}: cannot be read as {kind} ({reason}). Check stimuli.path, or fetch it again."
        ) from None
