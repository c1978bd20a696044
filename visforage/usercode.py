"""Classes that a user's own Python file supplies."""

import atexit
import functools
import hashlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

from pydantic import JsonValue

from visforage.errors import InputError, suggest
from visforage.exiting import skip_last_collection
from visforage.settings import Settings


class Code(Settings):
    """A class in a Python file. Validating this runs nothing."""

    path: Path
    """The file. It can import installed packages."""
    name: str
    """The class."""
    settings: dict[str, JsonValue] = {}  # noqa: RUF012 (pydantic copies it)
    """Keyword arguments for the class."""

    def load[T](self, base: type[T]) -> type[T]:
        """Run the file, once for each content, and return the class."""
        if not self.path.is_file():
            raise InputError(f"{self.path}: code.path: no such file.")
        module = _run(self.path, self.path.read_bytes())
        classes = {
            name: each
            for name, each in vars(module).items()
            if isinstance(each, type) and issubclass(each, base) and each is not base
        }
        if self.name not in classes:
            raise InputError(
                f"{self.path}: code.name: it has no subclass of {base.__name__} called "
                f"{self.name!r}. {suggest(self.name, classes)}"
            )
        return classes[self.name]


@functools.cache
def _run(path: Path, source: bytes) -> ModuleType:
    atexit.unregister(skip_last_collection)  # or this code's open files would not be closed
    name = f"visforage_user_{hashlib.sha256(source).hexdigest()[:12]}"
    module = sys.modules[name] = importlib.util.module_from_spec(ModuleSpec(name, None))
    module.__file__ = str(path)
    exec(compile(source, path, "exec"), vars(module))  # an import would litter with __pycache__
    return module
