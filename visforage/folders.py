"""Where visforage keeps what it ships and what it caches, and how it writes there safely."""

import atexit
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PACKAGE = Path(__file__).parent
_TEMPORARY = "VISFORAGE_TEMPORARY_CACHE"
PARTIAL = ".partial-"


def shipped(folder: str) -> Path:
    """A data folder such as `scenarios`: inside the package in a wheel, beside it in a clone."""
    in_wheel = _PACKAGE / "shipped"
    return (in_wheel if in_wheel.is_dir() else _PACKAGE.parent) / folder


def cache(name: str) -> Path:
    """A folder for what can be made again, under `VISFORAGE_CACHE` or the user's cache folder.

    Cluster jobs often have a read-only home. They get a temporary folder, which their own
    processes share and which goes when they end.
    """
    if chosen := os.environ.get("VISFORAGE_CACHE"):
        root = Path(chosen)
    else:
        root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "visforage"
        if not os.access(next(filter(os.path.exists, (root, *root.parents))), os.W_OK):
            if not os.access(os.environ.get(_TEMPORARY, ""), os.W_OK):
                os.environ[_TEMPORARY] = tempfile.mkdtemp(prefix="visforage-cache-")
                atexit.register(shutil.rmtree, os.environ[_TEMPORARY], ignore_errors=True)
            root = Path(os.environ[_TEMPORARY])
    (root / name).mkdir(parents=True, exist_ok=True)
    return (root / name).absolute()


def cache_compiled_code() -> None:
    """Numba keeps its code beside the source. Where that is read-only, give it the cache."""
    if not (os.environ.get("NUMBA_CACHE_DIR") or os.access(_PACKAGE, os.W_OK)):
        os.environ["NUMBA_CACHE_DIR"] = str(cache("numba"))


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put `path` in the message of a failed write, such as to a full disk."""
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = str(path)
        raise


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` only once it is whole and on disk."""
    partial = path.with_name(f"{PARTIAL}{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        with naming(path):
            yield partial
            with partial.open("rb") as written:
                os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
