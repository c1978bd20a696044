"""The real commands, from start to finish."""

import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import visforage
from visforage import analysis
from visforage.errors import InputError, VisforageError
from visforage.runs.checkpoint import Checkpoint
from visforage.runs.folder import RunFolder
from visforage.world.niche import build_niche

FASHION = Path("/usr/share/datasets/fashion-mnist")


def weights(run):
    return torch.cat([each.flatten() for each in visforage.load(run).brain.parameters()])


@pytest.fixture(scope="module")
def run(tmp_path_factory, small):
    settings = {**small, "machine.reproducible": True, "satiety.start": 30}
    out = tmp_path_factory.mktemp("trained") / "run"
    return visforage.train("apples", frames=8192, seed=3, out=out, overrides=settings).run


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run, tmp_path / "moved here")


@pytest.fixture
def training(tmp_path, small, set_options, wait_until):
    """A long run in a terminal's process group of its own, once it has begun to learn."""
    for name in ("cwd", "tmp"):
        (tmp_path / name).mkdir()
    options = ["apples", "--json", "--out", tmp_path / "run", *set_options(small)]
    process = psutil.Popen(
        [sys.executable, "-m", "visforage", "train", *options],
        cwd=tmp_path / "cwd",
        env={**os.environ, "TMPDIR": str(tmp_path / "tmp")},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    wait_until(
        lambda: RunFolder(tmp_path / "run").frames_logged > 4000 or process.poll() is not None
    )
    yield process
    if process.poll() is None:
        process.kill()
    process.communicate()


def test_a_run_folder_holds_its_settings_and_its_history(run):
    config = RunFolder.open(run).read_config()
    assert (config.format, config.seed, config.scenario.satiety.start) == (1, 3, 30)
    assert pd.read_csv(run / "progress.csv").frames.iloc[-1] == visforage.load(run).frames == 8192
    tags = EventAccumulator(str(run / "tensorboard")).Reload().Tags()["scalars"]
    expected = ["life/lifespan_tics", "pickups_per_life/red_10", "loss/value", "dead_units/dense1"]
    assert set(expected) <= set(tags)


def test_a_seed_fixes_the_weights_bit_for_bit(run, tmp_path):
    config = RunFolder.open(run).read_config()
    for seed in (3, 4):
        again = visforage.train(
            config.scenario, config.agent, frames=8192, seed=seed, out=tmp_path / str(seed)
        )
        assert torch.equal(weights(again.run), weights(run)) == (seed == 3)


def test_an_agent_learns_to_forage(tmp_path):
    done = visforage.train("apples", frames=500_000, seed=0, out=tmp_path, progress=False)
    result = visforage.evaluate(done.run, lives=30)
    assert result.lifespan_mean > 507 and result.nourishment_share > 0.8 and not done.collapse


def test_a_one_channel_bottleneck_still_sees_after_foraging(tmp_path, small):
    """With ReLU, these 64 noisy steps silence the channel."""
    changes = small | {"training.rollout_steps": 8, "machine.reproducible": True}
    done = visforage.train(
        "apples", "lindsey", frames=8192, out=tmp_path / "run", overrides=changes
    )
    agent = visforage.load(done.run)
    lives = visforage.record(agent, tmp_path / "lives", lives=2, frames=True)
    ganglion = analysis.replay(agent, lives, ["ganglion"]).activity["ganglion"]
    assert ganglion.std(0).min() > 1e-5 and ganglion.std(0).mean() > 0.005
    assert analysis.receptive_fields(agent, "ganglion").values.any()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_leaves_nothing_behind_and_resumes(
    training, tmp_path, cli, number, wait_until, all_gone
):
    family, run = training.children(recursive=True), tmp_path / "run"
    assert sum(each.name() == "vizdoom" for each in family) == 4
    mapped = {region.path for each in family for region in each.memory_maps()}
    with pytest.raises(InputError, match="Another command is training"):
        visforage.resume(run)
    os.killpg(training.pid, number)
    result = json.loads(training.communicate(timeout=60)[0])
    assert (training.returncode, result["stopped_by"]) == (128 + number, number.name)
    wait_until(lambda: all_gone(family), 5)
    assert not [path for path in mapped if path.startswith("/dev/shm") and Path(path).exists()]
    assert not [*(tmp_path / "cwd").iterdir(), *(tmp_path / "tmp").iterdir(), *run.rglob(".*")]

    frames, before = result["frames"], weights(run)
    steps = Checkpoint(RunFolder(run)).group("optimiser")["brain.value.bias/step"]
    assert frames == visforage.load(run).frames == 512 * steps > 4000
    resumed = json.loads(cli("resume", run, "--frames", frames + 1, "--json").stdout)
    assert resumed["frames"] == frames + 512
    assert Checkpoint(RunFolder(run)).group("optimiser")["brain.value.bias/step"] == steps + 1
    assert 0 < (weights(run) - before).abs().max() < 1e-3  # one small step on from where it was


def test_no_process_outlives_a_command_killed_outright(training, wait_until, all_gone):
    family = training.children(recursive=True)
    training.kill()
    wait_until(lambda: all_gone(family), 10)


def test_training_carries_on_after_each_process_dies(training, tmp_path, wait_until, all_gone):
    run = RunFolder(tmp_path / "run")

    def frames_saved_after_killing(depth):
        family, victim = training.children(recursive=True), training
        for _ in range(depth):
            victim = victim.children()[0]
        victim.kill()
        wait_until(
            lambda: all_gone(family) and len(training.children(recursive=True)) == len(family)
        )
        saved, logged = run.frames, run.frames_logged
        wait_until(lambda: run.frames_logged > max(saved, logged, 4000))
        return saved

    trainer, worker, engine = map(frames_saved_after_killing, (1, 2, 3))
    training.terminate()
    result = json.loads(training.communicate(timeout=60)[0])
    assert result["restarts"] == 3
    assert 0 == trainer < 4000 < worker < engine < result["frames"]  # only the trainer can save


def test_training_loads_numba_once_and_pytorchs_compiler_never(copy, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    visforage.resume(copy, frames=8193)
    imported = (copy / "train.log").read_text().split()
    assert "torch.optim" in imported and "torch._dynamo" not in imported
    assert imported.count("numba.np.arraymath") == 1


def test_a_failure_at_the_start_is_reported_with_its_cause(tmp_path, small):
    niche = build_niche("apples")
    broken = replace(niche, stage=tmp_path / "absent.wad")
    with pytest.raises(VisforageError, match=r"(?s)0 frames saved.*absent\.wad"):
        visforage.train(broken, out=tmp_path / "run", overrides=small)


def test_a_run_is_never_overwritten(copy, cli):
    before = {path: path.read_bytes() for path in copy.rglob("*") if path.is_file()}
    assert "already holds a run" in cli("train", "apples", "--out", copy, status=2).stderr
    assert "is not empty" in cli("train", "apples", "--out", copy.parent, status=2).stderr
    assert json.loads(cli("resume", copy, "--frames", 100, "--json").stdout)["frames"] == 8192
    with pytest.raises(InputError, match="keeps its niche"):
        visforage.resume(copy, frames=10**6, overrides={"satiety.start": 5})
    assert before == {path: path.read_bytes() for path in copy.rglob("*") if path.is_file()}


def test_bad_settings_are_refused_before_anything_is_written(tmp_path, cli):
    for option, words in {
        "--set=satiety.strat=5": "Did you mean 'start'",
        "--set=trainig.discount=0.9": "Did you mean 'training'",
        "--agent=defualt": "Did you mean 'default'",
        "--minutes=0": "above 0",
    }.items():
        assert words in cli("train", "apples", option, cwd=tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_a_damaged_checkpoint_never_restarts_training_silently(copy):
    (file,) = RunFolder(copy).checkpoints().values()
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(InputError, match="is damaged"):
        visforage.load(copy)
    with pytest.raises(VisforageError, match="is damaged"):
        visforage.resume(copy, frames=10**5)


def test_minutes_bound_a_run(copy):
    done = visforage.resume(copy, minutes=0.01)
    assert done.frames > 8192 and done.frames_per_second > 0
    assert visforage.resume(copy).frames == done.frames  # its time is spent
    folder = RunFolder(copy)
    config = folder.read_config()
    folder.write_config(config.model_copy(update={"minutes": folder.seconds / 60 + 0.01}))
    assert visforage.resume(copy).frames > done.frames  # as if it had been stopped early


@pytest.mark.parametrize("scenario", ["mnist", "cifar10"])
def test_a_run_on_real_images_moves_with_them(reference_data, tmp_path, small, scenario):
    images = shutil.copy(reference_data / f"{scenario}_sample.npz", tmp_path / "images.npz")
    settings = {**small, "stimuli.path": images, "stimuli.exemplars": 20}
    run = visforage.train(scenario, frames=1024, out=tmp_path / "run", overrides=settings).run
    moved = images.rename(tmp_path / "elsewhere.npz")
    with pytest.raises(InputError, match=r"run\.yaml.*images\.npz"):
        visforage.evaluate(run, lives=1)
    assert (
        visforage.evaluate(run, lives=1, overrides={"stimuli.path": moved}).exemplars == "held-out"
    )
    other = dict(np.load(moved))
    np.savez(images, **{**other, "images": 255 - other["images"]})
    with pytest.raises(InputError, match="does not hold the images that this run trained on"):
        visforage.evaluate(run, lives=1)


def test_a_missing_trainer_is_named_before_any_folder_is_made(tmp_path, monkeypatch, run):
    monkeypatch.setattr("visforage.training.supervisor.distributions", lambda name: [])
    for attempt in (
        lambda: visforage.train("apples", out=tmp_path / "run"),
        lambda: visforage.resume(run, frames=10**6),
    ):
        with pytest.raises(VisforageError, match="pip install --no-deps sample-factory"):
            attempt()
    assert not (tmp_path / "run").exists()


@pytest.mark.skipif(not FASHION.is_dir(), reason="Debian's dataset-fashion-mnist is not installed")
def test_training_on_all_of_fashion_mnist(tmp_path, small):
    settings = {**small, "stimuli.path": FASHION}
    done = visforage.train("fashion-mnist", frames=1024, out=tmp_path, overrides=settings)
    sprites = RunFolder(done.run).niche().sprites
    assert done.frames == 1024 and sum(map(len, sprites["training"].values())) > 59_900
