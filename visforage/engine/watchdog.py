"""Give every call into an engine a deadline.

A call to an engine that has stopped or died can block for good, and Python handles no signal
meanwhile. Killing the engine usually frees the caller. If not, only ending the process does.
"""

import contextlib
import os
import signal
import sys
import threading
import time
from weakref import WeakSet

import psutil
import vizdoom

from visforage.errors import VisforageError

_PATIENCE_SECONDS = 60
_GRACE_SECONDS = 5
_ENGINE_ERRORS = (
    vizdoom.ViZDoomErrorException,
    vizdoom.ViZDoomIsNotRunningException,
    vizdoom.ViZDoomUnexpectedExitException,
    vizdoom.MessageQueueException,
)
_watches: WeakSet[Watch] = WeakSet()
_lock = threading.Lock()
_patrolled_pid = 0


class Watch:
    """Within `with watch:`, the engine `pid` is expected to answer."""

    def __init__(self, pid: int) -> None:
        global _patrolled_pid
        self.pid, self.driver = pid, os.getpid()
        self.busy, self.waited = False, 0
        """Seconds in the present call, as counted by the patrol, so that suspension adds none."""
        self.fate = "crashed"
        with _lock:
            _watches.add(self)
            if _patrolled_pid != self.driver:  # threads do not survive a fork
                _patrolled_pid = self.driver
                threading.Thread(target=_patrol, daemon=True).start()

    def __enter__(self) -> None:
        self.busy, self.waited = True, 0

    def __exit__(self, kind: type | None, error: BaseException | None, _: object) -> None:
        self.busy = False
        if isinstance(error, _ENGINE_ERRORS):
            raise VisforageError(f"{self}.") from error

    def __str__(self) -> str:
        return f"The engine with process id {self.pid} {self.fate}"

    @property
    def alive(self) -> bool:
        with contextlib.suppress(psutil.NoSuchProcess):
            return psutil.Process(self.pid).status() != psutil.STATUS_ZOMBIE
        return False

    def check(self) -> None:
        if not self.busy or self.driver != os.getpid():
            return
        self.waited = waited = self.waited + 1
        if waited > _PATIENCE_SECONDS and self.alive:
            self.fate, self.waited = f"did not answer for {_PATIENCE_SECONDS} s, and was ended", 0
            os.kill(self.pid, signal.SIGKILL)
        elif waited > _GRACE_SECONDS and not self.alive:
            print(f"error: {self}, and its caller cannot be freed.", file=sys.stderr, flush=True)
            os._exit(1)


def _patrol() -> None:
    while True:
        time.sleep(1)
        with _lock:
            list(map(Watch.check, list(_watches)))
