"""Keep engines on the core of the thread that drives them.

A step is eight hand-overs between Python and the engine, and each is several times slower when it
must wake another core. Binding lasts for one step only, so between steps the system can still
spread several runs over the cores, and the caller's own threads are left alone.
"""

import ctypes
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Protocol

_current_cpu = ctypes.CDLL(None).sched_getcpu if sys.platform == "linux" else None


class _Movable(Protocol):
    pid: int
    cpu: int | None


def usable_cpus() -> int:
    """How many CPUs this job was given."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class Together:
    """Within `with Together(engines):`, this thread and the engines share one core."""

    def __init__(self, engines: Iterable[_Movable]) -> None:
        self._engines = list(engines)

    def __enter__(self) -> None:
        if _current_cpu is None:
            return
        self._allowed = os.sched_getaffinity(0)
        cpu = _current_cpu()
        for engine in self._engines:
            if engine.cpu != cpu:
                with suppress(ProcessLookupError):  # its next step will say that it crashed
                    os.sched_setaffinity(engine.pid, (cpu,))
                engine.cpu = cpu
        os.sched_setaffinity(0, (cpu,))

    def __exit__(self, *_: object) -> None:
        if _current_cpu is not None:
            os.sched_setaffinity(0, self._allowed)
