import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import ImageGrab

import visforage
from visforage.analysis.encounters import encounter_table
from visforage.runs.policies import choose_forager
from visforage.runs.rollout import rollout
from visforage.viewer import watching
from visforage.viewer.dashboard import SIZE, VIEW
from visforage.world import foragers

NO_DISPLAY = {
    name: value
    for name, value in os.environ.items()
    if name not in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER", "XDG_RUNTIME_DIR")
}


def seen_in(picture):
    """The agent's 80×60 image, read back from a picture of the dashboard."""
    return picture[VIEW.top + 4 : VIEW.bottom : 8, VIEW.left + 4 : VIEW.right : 8].astype(int)


def images_in_evaluation(count):
    steps = rollout(*choose_forager(visforage.example_run()), lives=1)
    return [batch.observations["image"][0] for batch, _ in zip(steps, range(count), strict=False)]


class Desktop:
    """A command's window on a virtual screen."""

    def __init__(self, display, process):
        self.display, self.process = display, process

    def do(self, *arguments):
        command = ["xdotool", *map(str, arguments)]
        return subprocess.run(
            command, env={**NO_DISPLAY, "DISPLAY": self.display}, capture_output=True, text=True
        ).stdout

    def wait_for(self, pattern):
        """Wait until the window's title matches, and return the tic that it shows."""
        deadline = time.monotonic() + 90
        while not re.search(
            pattern, title := self.do("search", "--onlyvisible", "--class", ".", "getwindowname")
        ):
            assert time.monotonic() < deadline and self.process.poll() is None, title
            time.sleep(0.05)
        return int(re.search(r"tic (\d+)", title)[1])

    def screenshot(self, path):
        time.sleep(0.3)
        picture = ImageGrab.grab(xdisplay=self.display)
        picture.save(path)
        return np.asarray(picture.convert("RGB"))


@contextmanager
def desktop(*arguments):
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("Xvfb and xdotool are not installed")
    screen = ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", f"{SIZE[0]}x{SIZE[1]}x24"]
    with subprocess.Popen(screen, stdout=subprocess.PIPE, text=True) as server:
        display = f":{server.stdout.readline().strip()}"
        environment = {**os.environ, "DISPLAY": display, "SDL_VIDEODRIVER": "x11"}
        command = [sys.executable, "-m", "visforage", *arguments]
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, text=True
        ) as process:
            try:
                window = Desktop(display, process)
                window.wait_for("tic")
                window.do("search", "--onlyvisible", "--class", ".", "windowfocus", "--sync")
                yield window
            finally:
                process.kill()
                server.terminate()


def test_the_window_pauses_steps_and_changes_speed(tmp_path):
    with desktop("watch") as window:
        window.do("key", "space")
        tic = window.wait_for("life 1,.*paused")
        window.do("key", "n", "n", "n")
        window.wait_for(f"tic {tic + 12}, paused")
        picture = window.screenshot(tmp_path / "watch.png")
        assert window.wait_for("paused") == tic + 12
        assert np.array_equal(seen_in(picture), images_in_evaluation(tic // 4 + 4)[-1])
        window.do("key", "plus", "plus", "minus", "space")
        window.wait_for(rf"tic (?!{tic + 12},)\d+, speed 2x")
        window.do("key", "q")
        assert window.process.wait(30) == 0


def test_a_person_forages_with_the_arrow_keys(tmp_path):
    dense = ["arena.item_range=300", "poison.initial=0", "time_limit_tics=70"]
    with desktop("play", "apples", "--json", *(f"--set={each}" for each in dense)) as window:
        assert window.wait_for("paused") == 0
        before = window.screenshot(tmp_path / "play.png")
        window.do("keydown", "Up", "keydown", "Left")
        window.wait_for("life 2")
        window.do("keyup", "Up", "keyup", "Left")
        assert (window.screenshot(tmp_path / "played.png") != before).any()
        window.do("key", "Escape")
        result = json.loads(window.process.communicate(timeout=30)[0])
    assert result["lives"] >= 1 and result["lifespan_mean"] == 70
    assert result["nourishment_share"] == 1  # a body that stood still would have eaten nothing


def test_a_video_needs_no_display_and_shows_what_the_agent_saw(cli, tmp_path):
    path = tmp_path / "-a film.mp4"
    cli("watch", f"--video={path.name}", "--seconds", 2, cwd=tmp_path, env=_headless())
    frames = imageio_ffmpeg.read_frames(str(path))
    about = next(frames)
    assert (about["codec"], about["pix_fmt"][:7], about["fps"]) == ("h264", "yuv420p", 8.75)
    pictures = [np.frombuffer(each, np.uint8).reshape(SIZE[1], SIZE[0], 3) for each in frames]
    assert len(pictures) == 18 and list(tmp_path.iterdir()) == [path]
    for picture, image in zip(pictures, images_in_evaluation(18), strict=True):
        assert np.abs(seen_in(picture) - image).mean() < 4


def test_without_a_display_the_message_names_the_video_option(cli):
    assert "--video" in cli("watch", "--policy", "idle", status=1, env=_headless()).stderr
    assert ".mp4" in cli("watch", "--video", "film.gif", status=2).stderr


def _headless():
    return {**NO_DISPLAY, "VISFORAGE_CACHE": os.environ["VISFORAGE_CACHE"]}


def test_a_persons_play_becomes_encounters(tmp_path, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(watching, "keyboard", foragers.indiscriminate)
    monkeypatch.setattr(watching.Window, "show", lambda window, steps: list(steps))
    visforage.play("features", seconds=5, record=tmp_path, overrides={"arena.item_range": 400})
    recording = visforage.load_recording(tmp_path)
    assert recording.about.forager == "person" and len(recording.steps) == 175
    assert recording.lives["outcome"].iloc[-1] == "interrupted"
    assert encounter_table(recording)["eaten"].sum() == len(recording.pickups) > 0
