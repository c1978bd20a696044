"""The files in /dev/shm through which engines speak: room for them, and their removal."""

import math
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from visforage.engine.screen import RENDERED_SIZES
from visforage.errors import VisforageError

_FOLDER = "/dev/shm"
_PREFIXES = tuple(f"{_FOLDER}/ViZDoom{name}" for name in ("MQCtr", "MQDoom", "SM"))


def engine_bytes(size: tuple[int, int]) -> int:
    """What one engine touches, with a margin."""
    return 350_000 + math.prod(RENDERED_SIZES[size])


def require(needed: int, user: str) -> None:
    """Running out later would end the process with a bus error, and no explanation."""
    if sys.platform == "linux" and (free := shutil.disk_usage(_FOLDER).free) < needed:
        raise VisforageError(
            f"{user} needs {needed / 1e6:,.1f} MB of shared memory, and {_FOLDER} has "
            f"{free / 1e6:,.1f} MB free. Enlarge it (in Docker, with --shm-size), or lower "
            "machine.workers or machine.worlds_per_worker."
        )


def unlink(instance: str) -> None:
    """Remove an engine's names. It needs them only while it starts."""
    for prefix in _PREFIXES:
        Path(prefix + instance).unlink(missing_ok=True)


@contextmanager
def cleaning_up_after(pid: int) -> Iterator[None]:
    """Around the killing of a process, whose engines may be starting and so still have names."""
    paths, engines = [], []
    with suppress(psutil.Error, AttributeError):  # it has ended, or this is not Linux
        (process := psutil.Process(pid)).suspend()
        paths, engines = [each.path for each in process.memory_maps()], process.children()
    yield
    for engine in engines:
        with suppress(psutil.Error):
            engine.kill()
    for path in paths:
        if path.startswith(_PREFIXES[0]):
            unlink(path.removeprefix(_PREFIXES[0]))
