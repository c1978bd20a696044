"""Write a rollout as a video that browsers and notebooks play. No display is needed."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import imageio_ffmpeg
import pygame

from visforage.errors import InputError
from visforage.folders import replacing
from visforage.runs.rollout import Steps
from visforage.viewer.dashboard import SIZE, Dashboard


def check_video_path(path: str | Path) -> Path:
    path = Path(path).expanduser()
    if path.suffix.lower() != ".mp4":
        raise InputError(f"--video: {path}: videos are H.264 in MP4. End the name with .mp4.")
    if not path.parent.is_dir():
        raise InputError(f"--video: {path}: there is no folder {path.parent}. Create it first.")
    return path


def write_video(steps: Iterator[Steps], path: Path, steps_per_second: float) -> None:
    """One frame a step."""
    dashboard = Dashboard()
    with replacing(path) as partial:
        options = ["-preset", "veryfast", "-crf", "20", "-movflags", "+faststart"]
        frames = imageio_ffmpeg.write_frames(
            str(partial.absolute()), SIZE, fps=steps_per_second, quality=None, output_params=options
        )
        with closing(frames):
            frames.send(None)
            for batch in steps:
                dashboard.add(batch)
                frames.send(pygame.image.tobytes(dashboard.draw(), "RGB"))
