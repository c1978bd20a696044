import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from visforage.engine import process, screen
from visforage.engine.affinity import Together
from visforage.engine.process import ACTIONS, Engine, Pose
from visforage.engine.stage import MAX_SPRITES, Scenery, compile_stage
from visforage.errors import InputError, VisforageError
from visforage.stimuli.load import load_stimuli
from visforage.stimuli.spec import Stimuli
from visforage.world.niche import build_niche

FORWARD = ACTIONS.index("forward")
SIZE = (640, 480)


def view(engine, size=SIZE):
    image = np.empty((size[1], size[0], 3), np.uint8)
    engine.draw(image)
    return image


def photograph(engine, sprite, side):
    """The middle of each texel of an item 64 units ahead, where a unit covers five pixels."""
    engine.clear(Pose(0, 0, 0))
    engine.place(1, sprite, 64, 0)
    engine.settle()
    middles = (np.arange(side) + 0.5) * 320 / side
    top = 240 + 41 * 5 * 1.2 - 320
    rows = (top + middles).astype(int)
    return view(engine)[rows[rows < 480]][:, (160 + middles).astype(int)]


@pytest.fixture(scope="module")
def engine():
    with closing(Engine(build_niche("apples").stage, (80, 60))) as engine:
        yield engine


def test_touches_come_with_their_tic_in_order(engine):
    def walk(tics):
        engine.clear(Pose(0, 0, 0))
        for item, x in enumerate([300, 100, 200, 203], 1):
            engine.place(item, 0, x, 0)
        engine.place(5, 1, 150, 40)  # just out of reach
        engine.settle()
        steps = [engine.step(FORWARD, tics) for _ in range(48 // tics)]
        return [(n * tics + tic, item) for n, step in enumerate(steps) for tic, item in step]

    assert [item for _, item in walk(1)] == [2, 3, 4, 1]
    assert walk(4) == walk(16) == walk(1)


def test_the_body_obeys_from_its_first_tic(engine):
    for action, check in {
        "forward": lambda pose: pose.y > 20,
        "backward": lambda pose: pose.y < 20,
        "left": lambda pose: pose.heading > 90,
        "right": lambda pose: pose.heading < 90,
        "stay": lambda pose: pose == pytest.approx((10, 20, 90)),
    }.items():
        engine.clear(Pose(10, 20, 90))
        engine.settle()
        engine.step(ACTIONS.index(action), 1)
        assert check(engine.pose), action


def test_thousands_of_items_can_be_placed_at_once(engine):
    engine.clear(Pose(0, 0, 0))
    for item in range(1, 3000):
        engine.place(item, 0, -1000 - item, 0)
    engine.place(3000, 1, 50, 0)
    engine.settle()
    assert [item for _, item in engine.step(FORWARD, 16)] == [3000]


def test_a_heap_is_reported_whole_or_refused(engine):
    def eat_heap(count):
        engine.clear(Pose(0, 0, 0))
        for item in range(1, count + 1):
            engine.place(item, 0, 0, 0)
        engine.settle()
        return sorted(item for _, item in engine.step(FORWARD, 4))

    assert eat_heap(59) == list(range(1, 60))
    with pytest.raises(VisforageError, match="touched 60 items"):
        eat_heap(60)


def test_eating_leaves_no_trace_in_the_image(engine):
    def after_a_step(with_item):
        engine.clear(Pose(0, 0, 0))
        if with_item:
            engine.place(1, 0, 20, 0)
        engine.settle()
        return engine.step(FORWARD, 4), view(engine, (80, 60))

    (eaten, image), (nothing, plain) = after_a_step(True), after_a_step(False)
    assert eaten and not nothing
    assert np.array_equal(image, plain)


def test_an_engine_leaves_no_files_even_while_it_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with closing(Engine(build_niche("apples").stage, (80, 60))) as engine:
        assert not any(engine.game.get_instance_id() in name for name in os.listdir("/dev/shm"))  # noqa: PTH208
    assert not psutil.pid_exists(engine.pid)
    assert not list(tmp_path.iterdir())


def test_engines_are_forked_one_at_a_time(tmp_path, monkeypatch):
    """Simultaneous forks deadlock now and then, so each waits for the last."""
    launcher = tmp_path / "launcher"
    launcher.write_text(
        f"#!/bin/sh\ncd '{tmp_path}'\nmkdir busy || touch overlapped\nsleep 0.2\nrmdir busy\n"
        f"exec '{process._launcher()}' \"$@\"\n"
    )
    launcher.chmod(0o755)
    monkeypatch.setattr(process, "_launcher", lambda: launcher)
    stage = build_niche("apples").stage
    with ThreadPoolExecutor(3) as pool:
        for engine in pool.map(lambda _: Engine(stage, (80, 60)), range(3)):
            engine.close()
    assert not (tmp_path / "overlapped").exists()


@pytest.fixture
def start_script(tmp_path, monkeypatch):
    """Start a shell script in place of an engine, with the value of `option` as its $2."""

    def start(option, script):
        launcher = tmp_path / "launcher"
        launcher.write_text(f'#!/bin/sh\nwhile [ "$1" != {option} ]; do shift; done\n{script}\n')
        launcher.chmod(0o755)
        monkeypatch.setattr(process, "_launcher", lambda: launcher)
        Engine(build_niche("apples").stage, (80, 60))

    return start


def test_an_engine_that_hangs_at_the_start_is_ended_and_named(tmp_path, monkeypatch, start_script):
    monkeypatch.setattr(process, "_START_SECONDS", 1)
    script = f'echo $$ | tee "$(dirname "$2")/pid" > "{tmp_path}/pid"\nexec sleep 100'
    with pytest.raises(VisforageError, match="did not start within 1 seconds"):
        start_script("-config", script)
    with suppress(psutil.NoSuchProcess):
        psutil.Process(int((tmp_path / "pid").read_text())).wait(5)


def test_an_engine_that_dies_at_the_start_is_named_and_leaves_nothing(tmp_path, start_script):
    with pytest.raises(VisforageError, match="failed to start"):
        start_script("+viz_instance_id", f'printf %s "$2" > "{tmp_path}/instance"\nexit 1')
    assert not list(Path("/dev/shm").glob(f"ViZDoom*{(tmp_path / 'instance').read_text()}"))


def test_the_caller_is_bound_to_a_core_only_during_a_step(engine):
    before = os.sched_getaffinity(0)
    with Together([engine]):
        assert os.sched_getaffinity(0) == os.sched_getaffinity(engine.pid) == {engine.cpu}
    assert os.sched_getaffinity(0) == before


@pytest.mark.parametrize("side", [1, 2, 4])
def test_small_images_are_the_mean_of_the_rendered_pixels(side):
    rng = np.random.default_rng(side)
    colours = rng.integers(256, size=(256, 3), dtype=np.uint8)
    indices = rng.integers(256, size=(120, 160), dtype=np.uint8)
    out = np.empty((120 // side, 160 // side, 3), np.uint8)
    screen.develop(indices, screen.pack(colours), out)
    mean = colours[indices].reshape(len(out), side, -1, side, 3).mean((1, 3))
    assert np.array_equal(out, np.floor(mean + 0.5))


def test_rendered_cifar_sprites_are_within_31_decibels(reference_data):
    looks = np.load(reference_data / "cifar10_sample.npz")["class_names"].tolist()
    stimuli = load_stimuli(
        Stimuli(source="cifar10", path=reference_data / "cifar10_sample.npz"), looks
    )
    errors = []
    with closing(Engine(compile_stage(stimuli, Scenery(8000)), SIZE)) as engine:
        for sprite in range(0, len(stimuli.images), 25):
            seen = photograph(engine, sprite, 32).astype(float)
            errors.append(np.mean((seen - stimuli.images[sprite, : len(seen), :, :3]) ** 2))
    decibels = 10 * np.log10(255**2 / np.mean(errors))
    print(f"{decibels:.1f} dB")
    assert decibels >= 31


def test_any_image_of_the_largest_set_can_appear(tmp_path):
    """Each image spells its own number in black and white squares."""
    count = MAX_SPRITES + 5000
    bits = (np.arange(count)[:, None] >> np.arange(64).clip(max=20)) & 1
    images = (255 * bits).astype(np.uint8).reshape(count, 8, 8)
    np.savez(tmp_path / "codes.npz", images=images, labels=np.arange(count) % 2)
    spec = Stimuli(source="images", path=tmp_path / "codes.npz", held_out=2500)
    stimuli = load_stimuli(spec, ["0", "1"])
    with pytest.raises(InputError, match="not 70,000"):
        compile_stage(stimuli, Scenery(8000))
    for chosen in (~stimuli.held_out, stimuli.held_out):
        numbers = np.flatnonzero(chosen)
        sample = np.random.default_rng(0).choice(numbers, 40)
        with closing(Engine(compile_stage(stimuli, Scenery(8000), chosen), SIZE)) as engine:
            for sprite in [*numbers[[0, 15, 16, 511, 512, -2, -1]], *sample]:
                seen = photograph(engine, sprite, 8)
                assert np.array_equal(seen > 127, stimuli.images[sprite, ..., :3] > 127), sprite
