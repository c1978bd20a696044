"""Watch an agent, or forage yourself."""

import math
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from visforage.engine.process import TICS_PER_SECOND
from visforage.errors import InputError
from visforage.runs.folder import example_run
from visforage.runs.policies import AgentPolicy, Policy, ScriptedPolicy, choose_forager
from visforage.runs.rollout import MAX_LIVES, Steps, rollout
from visforage.viewer.video import check_video_path, write_video
from visforage.viewer.window import Window, keyboard
from visforage.world.niche import Niche, ScenarioLike, build_niche
from visforage.world.tally import Tally
lazy from visforage.runs.agent import Agent
lazy from visforage.runs.recording_writer import check_unused, open_writer

VIDEO_SECONDS = 30
MAX_SECONDS = 24 * 3600
_PLAY_IMAGE_SIZE = (320, 240)


def watch(
    run: str | Path | Agent | None = None,
    *,
    video: str | Path | None = None,
    seconds: float | None = None,
    policy: str | None = None,
    scenario: ScenarioLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    seed: int = 0,
    exemplars: str | None = None,
    trust_code: bool = False,
) -> Path | None:
    """Show a run (by default the example run) in a window, or write `video` and return its path.

    These are the lives that `evaluate` runs with the same seed. `seconds` is the world's time: by
    default 30 for a video, while a window stays until it is closed.
    """
    path = check_video_path(video) if video else None
    _check_seconds(seconds)
    forager, niche = choose_forager(
        run or (None if policy else example_run()), policy, scenario, overrides, trust_code
    )
    if isinstance(forager, AgentPolicy):
        forager = AgentPolicy(forager.agent, list(forager.agent.brain.spec.retina))
    if path:
        with _steps(forager, niche, seed, exemplars, seconds or VIDEO_SECONDS) as steps:
            write_video(steps, path, TICS_PER_SECOND / niche.scenario.step_tics)
    else:
        with Window() as window, _steps(forager, niche, seed, exemplars, seconds) as steps:
            window.show(steps)
    return path


def play(
    scenario: ScenarioLike = "apples",
    *,
    seconds: float | None = None,
    overrides: Mapping[str, Any] | None = None,
    seed: int = 0,
    record: str | Path | None = None,
) -> Tally:
    """Forage with the arrow keys, one tic at a time. Returns the finished lives.

    `record` is a new folder for a recording, in which an unfinished life counts as interrupted.
    """
    folder = check_unused(record) if record else None
    _check_seconds(seconds)
    niche = build_niche(scenario, {"step_tics": 1, **(overrides or {})})
    tally = Tally()

    def counted(batch: Steps) -> Steps:
        if batch.steps[0].ecology.over:
            tally.add(batch.steps[0].ecology)
        if writer:
            writer.add(batch)
        return batch

    person = ScriptedPolicy(keyboard, _PLAY_IMAGE_SIZE)
    with Window(playing=True) as window, _steps(person, niche, seed, None, seconds) as steps:
        writer = open_writer(folder, niche, "person", seed) if folder else None
        try:
            window.show(map(counted, steps))
        finally:
            if writer:
                writer.commit()
    return tally


def _check_seconds(seconds: float | None) -> None:
    if seconds is not None and not 0 < seconds <= MAX_SECONDS:
        raise InputError(f"seconds is {seconds}. Use a number above 0, up to {MAX_SECONDS:,}.")


@contextmanager
def _steps(
    policy: Policy, niche: Niche, seed: int, exemplars: str | None, seconds: float | None
) -> Iterator[Iterator[Steps]]:
    count = math.ceil(seconds * TICS_PER_SECOND / niche.scenario.step_tics) if seconds else None
    lives = rollout(
        policy, niche, MAX_LIVES, seed, exemplars=exemplars, worlds=1, items_in_view=True
    )
    with closing(lives) as steps:
        yield islice(steps, count)
