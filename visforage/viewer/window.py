"""Show a rollout in a window, in real time, under the keyboard's control."""

import os
import time
from collections.abc import Iterator

import numpy as np
import pygame

from visforage.engine.process import ACTIONS, TICS_PER_SECOND
from visforage.errors import VisforageError
from visforage.runs.rollout import Steps
from visforage.viewer.dashboard import SIZE, Dashboard
from visforage.world.world import World

_ARROWS = (pygame.K_UP, pygame.K_DOWN, pygame.K_LEFT, pygame.K_RIGHT)
_SLOWEST, _FASTEST = 1 / 8, 32
_REDRAW_SECONDS = 1 / 40
_KEYS = "Space: pause     N: one step     + and -: speed     Q: quit"


def keyboard(world: World) -> np.ndarray:
    """The forager that does what the arrow keys say."""
    held = pygame.key.get_pressed()
    up, down, left, right = (held[key] for key in _ARROWS)
    move, turn = (up - down) % 3, (left - right) % 3  # 1 is forward or left, 2 the opposite
    return np.eye(len(ACTIONS))[3 * move + turn]


class Window:
    """A context manager. With `playing`, each life waits for the first arrow key."""

    def __init__(self, playing: bool = False) -> None:
        self.playing = playing
        self.paused = self.closed = False
        self.speed = 1.0
        self._single_steps = 0

    def __enter__(self) -> Window:
        try:
            pygame.display.init()
            if pygame.display.get_driver() in ("offscreen", "dummy") and not os.getenv(
                "SDL_VIDEODRIVER"
            ):
                raise pygame.error("none was found")
            self._screen = pygame.display.set_mode(SIZE)
        except pygame.error as error:
            pygame.display.quit()
            raise VisforageError(
                f"A window needs a display: {error}. To write a video instead, use "
                "`visforage watch --video FILE.mp4`."
            ) from None
        return self

    def __exit__(self, *_: object) -> None:
        pygame.display.quit()

    def show(self, steps: Iterator[Steps]) -> None:
        """Return when the steps run out or the user quits."""
        dashboard = Dashboard(self.playing)
        due, drawn = time.monotonic(), 0.0
        for batch in steps:
            dashboard.add(batch)
            step = batch.steps[0]
            self.paused |= self.playing and step.tic == 0
            duration = step.ecology.scenario.step_tics / TICS_PER_SECOND / self.speed
            due = max(due + duration, time.monotonic())
            shown = None
            while True:
                self._handle_events()
                if self.closed:
                    return
                now, status = (
                    time.monotonic(),
                    "paused" if self.paused else f"speed {self.speed:g}x",
                )
                if status != shown and now - drawn > _REDRAW_SECONDS:
                    arrows = "Arrow keys: forage     " if self.playing else ""
                    self._screen.blit(dashboard.draw(f"{arrows}{_KEYS}     [{status}]"), (0, 0))
                    pygame.display.set_caption(
                        f"visforage: life {step.life + 1}, tic {step.tic}, {status}"
                    )
                    shown, drawn = status, now
                if shown:
                    pygame.display.flip()
                if self._single_steps or (now >= due and not self.paused):
                    self._single_steps = max(0, self._single_steps - 1)
                    break
                time.sleep(_REDRAW_SECONDS if self.paused else min(_REDRAW_SECONDS, due - now))

    def _handle_events(self) -> None:
        for event in pygame.event.get():
            key = event.key if event.type == pygame.KEYDOWN else None
            if event.type == pygame.QUIT or key in (pygame.K_q, pygame.K_ESCAPE):
                self.closed = True
            elif key == pygame.K_SPACE:
                self.paused = not self.paused
            elif key == pygame.K_n:
                self.paused = True
                self._single_steps += 1
            elif key in (pygame.K_PLUS, pygame.K_EQUALS, pygame.K_KP_PLUS):
                self.speed = min(2 * self.speed, _FASTEST)
            elif key in (pygame.K_MINUS, pygame.K_KP_MINUS):
                self.speed = max(self.speed / 2, _SLOWEST)
            elif key in _ARROWS and self.playing:
                self.paused = False
