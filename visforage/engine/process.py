"""Drive one ViZDoom process: place things, move the body, and read what it sees and touches."""

import functools
import hashlib
import os
import shlex
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import vizdoom

from visforage.engine import screen, script, shared_memory, wad
from visforage.engine.watchdog import Watch
from visforage.errors import VisforageError
from visforage.folders import cache, replacing

TICS_PER_SECOND = 35
FIELD_OF_VIEW_DEGREES = 90
ACTIONS = tuple(
    " ".join(filter(None, (move, turn))) or "stay"
    for move in ("", "forward", "backward")
    for turn in ("", "left", "right")
)
"""Action `3 * move + turn`, with move in (none, forward, backward), turn in (none, left, right)."""

_BUTTONS = {
    "left": vizdoom.Button.TURN_LEFT,
    "right": vizdoom.Button.TURN_RIGHT,
    "forward": vizdoom.Button.MOVE_FORWARD,
    "backward": vizdoom.Button.MOVE_BACKWARD,
}
_PRESSED = [[float(name in action) for name in _BUTTONS] for action in ACTIONS]
_TOUCH_COUNT, *_TOUCHES = (
    getattr(vizdoom.GameVariable, f"USER{number}") for number in range(1, script.TOUCH_QUEUE + 2)
)
_FORKING = threading.Lock()
_START_SECONDS = 120
_FIXED_POINT = 65536
_COMMANDS_PER_MESSAGE = 18  # a message holds 1,023 bytes
_COMMANDS_PER_TIC = 450  # about 880 crash the engine
# An engine leaks about 3 kB in a life of 50 commands, so it is replaced every thousand or so.
_WEAR_A_LIFE, _MOST_WEAR = 50, 100_000


class Pose(NamedTuple):
    """Where the body is, in map units. Its heading is in degrees anticlockwise from +x."""

    x: float
    y: float
    heading: float


class Engine:
    """One engine on one stage. Step it inside `affinity.Together` for full speed."""

    def __init__(
        self,
        stage: Path,
        size: tuple[int, int],
        view_bob: bool = False,
        tone: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> None:
        """`tone` turns the stage's colours into those that are drawn."""
        self.pose = Pose(0.0, 0.0, 0.0)
        self._colours = screen.pack(tone(wad.read_colours(stage)))
        self._commands: list[str] = []
        self._touch_count = 0.0
        shared_memory.require(shared_memory.engine_bytes(size), "An engine")
        self.game = game = vizdoom.DoomGame()
        game.set_vizdoom_path(str(_launcher()))
        game.set_doom_game_path(str(stage))
        width, height = screen.RENDERED_SIZES[size]
        game.set_screen_resolution(getattr(vizdoom.ScreenResolution, f"RES_{width}X{height}"))
        game.set_screen_format(vizdoom.ScreenFormat.DOOM_256_COLORS8)
        game.set_window_visible(False)
        game.set_render_hud(False)
        game.set_render_weapon(False)
        game.set_render_particles(False)
        game.set_render_screen_flashes(False)  # they would show the agent its pickups
        game.set_available_buttons(list(_BUTTONS.values()))
        variables = vizdoom.GameVariable
        game.set_available_game_variables(
            [variables.POSITION_X, variables.POSITION_Y, variables.ANGLE, _TOUCH_COUNT]
        )
        game.add_game_args(f"+movebob {0.25 if view_bob else 0}")
        self._launch()

    def clear(self, pose: Pose) -> None:
        """Empty the arena and stand the body at `pose`. Call `settle` after placing items."""
        self._wear += _WEAR_A_LIFE
        if self._wear > _MOST_WEAR:
            self.close()
            self._launch()
        with self._watch:
            self.game.new_episode()
        self._commands.clear()
        self._run(script.PLACE_BODY, _fixed(pose.x), _fixed(pose.y), _fixed(pose.heading / 360))

    def place(self, item: int, sprite: int, x: float, y: float) -> None:
        """Put an item, numbered from 1, on the ground at the next tic."""
        self._run(script.PLACE_ITEM, item, sprite, _fixed(x), _fixed(y))

    def make_prop(self, item: int, solid: bool) -> None:
        """Make a placed item inedible. The body is stopped by it, or walks through it."""
        self._run(script.MAKE_PROP, item, int(solid))

    def move(self, item: int, x: float, y: float) -> None:
        self._run(script.MOVE, item, _fixed(x), _fixed(y))

    def remove(self, item: int) -> None:
        self._commands.append(f"special {script.REMOVE} {item}")

    def settle(self) -> None:
        """Carry out what was placed, however much, while the body stands still."""
        commands = self._commands
        for start in range(0, len(commands), _COMMANDS_PER_TIC):
            self._commands = commands[start : start + _COMMANDS_PER_TIC]
            self._touch_count = self._advance(0, 1)

    def step(self, action: int, tics: int) -> list[tuple[int, int]]:
        """Hold an action. Returns each (tic within the step, from 1; item) touched, in order."""
        if len(self._commands) > _COMMANDS_PER_TIC:
            raise VisforageError(
                f"{len(self._commands)} things appeared, moved or went in one step, and the engine "
                f"takes {_COMMANDS_PER_TIC}. Spread the changes over several steps."
            )
        count = self._advance(action, tics)
        if count == self._touch_count:
            return []
        new, self._touch_count = int(count - self._touch_count), count
        if new > len(_TOUCHES):
            raise VisforageError(
                f"The body touched {new} items in one step, and at most {len(_TOUCHES)} can be "
                "told apart. Spread the items out with arena.item_range."
            )
        start = self._state.tic - tics
        touches = [int(self.game.get_game_variable(slot)) for slot in reversed(_TOUCHES[:new])]
        clock = 2**script.TIC_BITS
        return [((touch - start) % clock + 1, touch // clock) for touch in touches]

    def draw(self, out: np.ndarray) -> None:
        """Write the present view into a (height, width, 3) uint8 array."""
        screen.develop(self._state.screen_buffer, self._colours, out)

    def close(self) -> None:
        with self._watch:
            self.game.close()

    def _launch(self) -> None:
        game = self.game
        self.cpu: int | None = None
        self._wear = 0
        # The engine needs its folder and its shared memory's names only while it starts.
        # Removing them at once leaves nothing to leak, however this process ends.
        with tempfile.TemporaryDirectory(prefix="visforage-engine-") as folder:
            game.set_doom_config_path(f"{folder}/engine.ini")
            try:
                self.pid = _start(game, Path(folder, "pid"))
            finally:
                with suppress(vizdoom.ViZDoomIsNotRunningException):  # it failed, and has tidied up
                    shared_memory.unlink(game.get_instance_id())
        self._watch = Watch(self.pid)
        if sys.platform == "linux":  # or a woken engine interrupts its driver, only to wait for it
            os.sched_setscheduler(self.pid, os.SCHED_BATCH, os.sched_param(0))

    def _run(self, *arguments: int) -> None:
        self._commands.append(f"special {script.RUN_SCRIPT} {' '.join(map(str, arguments))}")

    def _advance(self, action: int, tics: int) -> float:
        game = self.game
        with self._watch:
            if commands := self._commands:
                for at in range(0, len(commands), _COMMANDS_PER_MESSAGE):
                    game.send_game_command(";".join(commands[at : at + _COMMANDS_PER_MESSAGE]))
                self._wear += len(commands)
                commands.clear()
            game.make_action(_PRESSED[action], tics)
            self._state = cast(Any, game.get_state())  # None only after an episode, and none ends
        x, y, heading, touch_count = self._state.game_variables.tolist()
        self.pose = Pose(x, y, heading)
        return touch_count


def _start(game: vizdoom.DoomGame, pid_file: Path) -> int:
    """Start an engine within a deadline, and return its process id.

    Engines can load side by side, but are forked one at a time. Two forks at once can deadlock,
    probably in a library's fork handler such as OpenBLAS's.
    """
    started: Future[None] = Future()
    deadline = time.monotonic() + _START_SECONDS

    def start() -> None:
        try:
            game.init()
            started.set_result(None)
        except Exception as error:
            started.set_exception(error)

    with _FORKING:
        threading.Thread(target=start, daemon=True).start()
        while not (started.done() or pid_file.exists()) and time.monotonic() < deadline:
            time.sleep(0.002)
    if not wait([started], deadline - time.monotonic()).done:
        if pid_file.exists():
            os.kill(int(pid_file.read_text()), signal.SIGKILL)
        raise VisforageError(f"An engine did not start within {_START_SECONDS} seconds.")
    if error := started.exception():
        raise VisforageError(f"An engine failed to start: {error}") from error
    return int(pid_file.read_text())


def _fixed(number: float) -> int:
    return round(number * _FIXED_POINT)


@functools.cache
def _launcher() -> Path:
    """An executable for ViZDoom to start in place of the engine."""
    command = [sys.executable, "-IS", Path(__file__).with_name("launcher.py"), vizdoom.exe_path]
    text = f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n'
    path = cache("launchers") / hashlib.sha256(text.encode()).hexdigest()[:16]
    if not path.exists() or path.read_text() != text:
        with replacing(path) as partial:
            partial.write_text(text)
            partial.chmod(0o755)
    return path
