"""Become an engine that leaves no litter, ignores the terminal's Ctrl-C and dies with its parent.

Run as a script: `launcher.py ENGINE ARGUMENTS...`, where `-config` names a private folder's file.
"""

import ctypes
import os
import sys

_SET_PARENT_DEATH_SIGNAL, _KILL = 1, 9


def die_with_parent() -> None:
    """Have Linux end this process when its parent ends, however that happens."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, _KILL)


if __name__ == "__main__":
    os.setpgid(0, 0)  # a session of its own would also be a scheduling group, and slower
    die_with_parent()
    os.chdir(sys.argv[sys.argv.index("-config") + 1].rpartition("/")[0])
    with open("pid", "w") as file:  # noqa: PTH123 (pathlib would double this script's time)
        file.write(str(os.getpid()))
    for stream in (0, 1, 2):  # the engine sends its errors to Python; the rest is chatter
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    os.execv(sys.argv[1], sys.argv[1:])
