import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")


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
def set_options():
    """Turn overrides into `--set` options."""
    return lambda overrides: [f"--set={key}={value}" for key, value in overrides.items()]
