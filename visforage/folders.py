"""Where visforage keeps what it ships and what it caches, and how it writes there safely."""

import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PACKAGE = Path(__file__).parent


def shipped(folder: str) -> Path:
    """A data folder such as `scenarios`: inside the package in a wheel, beside it in a clone."""
    in_wheel = _PACKAGE / "shipped"
    return (in_wheel if in_wheel.is_dir() else _PACKAGE.parent) / folder


def cache(name: str) -> Path:
    """A folder for what can be made again, under `VISFORAGE_CACHE` or the user's cache folder.

    Cluster jobs often have a read-only home. They get a private folder among the temporary files.
    """
    if chosen := os.environ.get("VISFORAGE_CACHE"):
        root = Path(chosen)
    else:
        root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "visforage"
        if not os.access(next(p for p in (root, *root.parents) if p.exists()), os.W_OK):
            root = Path(tempfile.gettempdir()) / f"visforage-cache-{os.getuid()}"
            root.mkdir(mode=0o700, exist_ok=True)
            if root.lstat().st_uid != os.getuid():
                raise PermissionError(f"{root} is another user's. Set VISFORAGE_CACHE.")
    (root / name).mkdir(parents=True, exist_ok=True)
    return (root / name).absolute()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which becomes `path` only once it is whole and on disk."""
    partial = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield partial
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
