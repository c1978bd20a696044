"""Download a dataset into the cache, once."""

import fcntl
import os
from pathlib import Path

import pooch
from rich.console import Console
from rich.progress import DownloadColumn, Progress, TransferSpeedColumn

from visforage import folders
from visforage.errors import InputError
from visforage.stimuli.datasets import DATASETS


def download(name: str) -> Path:
    """The folder of a dataset's files, having fetched any that are missing or damaged."""
    dataset = DATASETS[name]
    mirror = os.environ.get("VISFORAGE_MIRROR")
    # A mirror has a folder for each dataset, as MNIST and Fashion-MNIST share their file names.
    base_url = f"{mirror.rstrip('/')}/{name}" if mirror else dataset.base_url
    folder = folders.cache("datasets") / name
    folder.mkdir(exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for abandoned in folder.glob("tmp*"):  # left by pooch when a download is killed
            abandoned.unlink()
        for file, md5 in dataset.md5.items():
            url, bar = f"{base_url}/{file}", _Bar(file)
            downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=2**16, timeout=30)
            try:
                pooch.retrieve(url, f"md5:{md5}", file, folder, downloader=downloader)
            except (OSError, ValueError) as error:
                raise InputError(
                    f"stimuli.source: could not download {url}: {error}\n"
                    f"Try again, or put {', '.join(dataset.md5)} in a folder and use "
                    "--set stimuli.path=FOLDER."
                ) from None
            finally:
                bar.close()
    return folder


class _Bar:
    """A rich progress bar on standard error, with the methods that pooch calls."""

    def __init__(self, file: str) -> None:
        self.total = 0
        columns = (*Progress.get_default_columns(), DownloadColumn(), TransferSpeedColumn())
        self._progress = Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
        self._task = self._progress.add_task(file)

    def update(self, size: int) -> None:
        self._progress.start()
        self._progress.update(self._task, total=self.total or None, advance=size)

    def reset(self) -> None:
        self._progress.update(self._task, completed=0)

    def close(self) -> None:
        if self._progress.live.is_started:
            self._progress.stop()
