"""Find the reader for the files that the settings name."""

from pathlib import Path

from visforage.errors import InputError, suggest
from visforage.stimuli.collection import Collection
from visforage.stimuli.datasets import DATASETS, Dataset
from visforage.stimuli.image_folder import read_image_folder
from visforage.stimuli.npz import read_npz
from visforage.stimuli.spec import Stimuli
lazy from visforage.stimuli.download import download


def read_collection(spec: Stimuli) -> Collection:
    """The labelled images of a source that is not drawn."""
    if spec.path is None:
        return _read(download(spec.source), DATASETS[spec.source])
    try:
        return _read(spec.path, DATASETS.get(spec.source))
    except OSError as error:
        raise InputError(f"{error.filename}: stimuli.path: {error.strerror}.") from None


def _read(path: Path, dataset: Dataset | None) -> Collection:
    if not path.exists():
        beside = sorted(entry.name for entry in path.parent.glob("[!.]*"))
        hint = suggest(path.name, beside) if beside else "Check its folder."
        raise InputError(f"{path}: stimuli.path: no such file or folder. {hint}")
    if path.is_dir():
        copy = _copy_in(path, dataset) if dataset else None
        return dataset.read(copy) if dataset and copy else read_image_folder(path)
    if path.suffix.lower() == ".npz":
        return read_npz(path, dataset.class_names if dataset else ())
    if dataset is None:
        raise InputError(
            f"{path}: stimuli.path: expected a folder of class folders, or an .npz file. "
            f"For a dataset's own files, set stimuli.source to one of {', '.join(DATASETS)}."
        )
    return dataset.read(path)


def _copy_in(folder: Path, dataset: Dataset) -> Path | None:
    """The dataset's archive or folder: `folder` itself, or directly within it, as tar leaves it."""
    for marker in dataset.markers:
        files = list(folder.glob(marker)) or list(folder.glob(f"*/{marker}"))
        copies = sorted({file if file.name.endswith(".tar.gz") else file.parent for file in files})
        if len(copies) > 1:
            raise InputError(
                f"{folder}: stimuli.path: holds several datasets. Name one of "
                f"{', '.join(map(str, copies))}."
            )
        if copies:
            return copies[0]
    return None
