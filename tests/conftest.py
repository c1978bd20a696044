import gc
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from hypothesis import settings

import visforage

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # one process holds every library, which makes a collection slow


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["VISFORAGE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def reference_data():
    """The folder of outside data files, which never enter the repository."""
    if not os.environ.get("VISFORAGE_REFERENCE_DATA"):
        pytest.skip("VISFORAGE_REFERENCE_DATA is not set")
    return Path(os.environ["VISFORAGE_REFERENCE_DATA"]).resolve()


@pytest.fixture(scope="session")
def cli():
    """Run the real command and return the finished process, having checked its exit status."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "visforage", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def small():
    """Settings that shrink real training to a few engines."""
    return {
        "machine.workers": 1,
        "machine.worlds_per_worker": 4,
        "training.batch_trajectories": 4,
    }


@pytest.fixture(scope="session")
def briefly():
    """Cut an example's training to one batch, and its videos to a moment."""

    def shorten(code):
        code = re.sub(r"\bframes=\d[\d_]*", "frames=1", code)
        return re.sub(r"\bseconds=[\d.]+", "seconds=0.2", code)

    return shorten


@pytest.fixture
def brief_reports(monkeypatch):
    """Every section of a report, on fewer steps and channels."""
    monkeypatch.setattr("visforage.analysis.report.subject._SAMPLED_STEPS", 200)
    monkeypatch.setattr("visforage.analysis.report.subject.CHANNELS_SHOWN", 4)
    monkeypatch.setattr("visforage.analysis.lifespans._REFERENCE_STEPS", 100)


@pytest.fixture(scope="session")
def set_options():
    """Turn overrides into `--set` options."""
    return lambda overrides: [f"--set={key}={value}" for key, value in overrides.items()]


@pytest.fixture(scope="session")
def make_agent(tmp_path_factory):
    """Save a newly initialised brain as a run, and load it."""

    def make(preset="default", changes=None, scenario="apples", seed=0, name="run"):
        out = tmp_path_factory.mktemp("agent") / name
        visforage.pretrain(scenario, preset, out=out, images=0, seed=seed, overrides=changes)
        return visforage.load(out, trust_code=True)

    return make


@pytest.fixture(scope="session")
def wait_until():
    def wait(condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.1)

    return wait


@pytest.fixture(scope="session")
def all_gone():
    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return lambda processes: all(map(gone, processes))
