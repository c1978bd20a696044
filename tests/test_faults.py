"""What clusters, disks and engines do to a program."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest

import visforage
from visforage import analysis
from visforage.runs.folder import RunFolder
from visforage.world.niche import build_niche

FIXTURES = Path(__file__).parent / "fixtures"


def python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


@pytest.fixture
def run(tmp_path):
    return RunFolder(shutil.copytree(FIXTURES / "run-format-1", tmp_path / "run"))


@pytest.fixture
def mounted():
    """Run a shell script in a private namespace, where it can mount small or read-only disks."""
    private = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    if (
        not shutil.which("unshare")
        or subprocess.run([*private, "mount -t tmpfs none /dev/shm"]).returncode
    ):
        pytest.skip("private mounts are not allowed here")
    prelude = f'visforage() {{ "{sys.executable}" -m visforage "$@"; }}\n'
    return lambda script, **options: subprocess.run(
        [*private, prelude + script], capture_output=True, text=True, timeout=300, **options
    )


def test_a_run_and_a_recording_of_format_1_open_whole(run):
    agent, recording = (
        visforage.load(run.path),
        visforage.load_recording(FIXTURES / "recording-format-1"),
    )
    assert agent.frames == 2048 and len(recording.steps) == 20 and len(recording.lives) == 2
    assert (
        len(recording.items) == 120
        and len(recording.sightings)
        and set(recording.steps["rule"]) <= {0, 1}
    )
    replayed = analysis.replay(agent, recording, ["belief"])
    assert replayed.value == pytest.approx(recording.steps["value"].to_numpy(), abs=1e-3)
    assert replayed.activity["belief"] == pytest.approx(recording.activity["belief"], abs=1e-4)
    assert visforage.resume(run.path, frames=2049).frames == 2048 + 512
    assert not run.read_config().agent.brain.renormalise  # it goes on as it began


def test_a_kill_in_the_middle_of_a_save_loses_nothing(run):
    dying = python(
        "import os, sys, visforage\n"
        "from visforage.runs.checkpoint import save_checkpoint\n"
        "agent = visforage.load(sys.argv[1])\n"
        "os.fsync = lambda _: os.kill(os.getpid(), 9)\n"
        "save_checkpoint(agent.run, 9999, {'brain': agent.brain.state_dict()})",
        run.path,
    )
    assert dying.returncode == -9 and len(list(run.path.rglob(".partial*"))) == 1
    assert visforage.resume(run.path, frames=2049).frames == 2048 + 512
    assert not run.read_config().agent.brain.renormalise  # it goes on as it began
    assert not list(run.path.rglob(".*"))


def test_a_full_disk_is_named_and_the_last_checkpoint_stays(run, tmp_path, mounted):
    (tmp_path / "disk").mkdir()
    kilobytes = sum(
        -(-path.stat().st_size // 4096) * 4 for path in run.path.rglob("*") if path.is_file()
    )
    done = mounted(
        f"mount -t tmpfs -o size={kilobytes + 24}k none disk; cp -r run disk\n"
        "visforage resume disk/run --frames 4000 || { echo $?; cp -r disk/run after; }",
        cwd=tmp_path,
    )
    assert done.stdout.strip() == "1" and "Traceback" not in done.stderr
    assert "No space left on device" in done.stderr and "disk/run/" in done.stderr.splitlines()[-1]
    assert visforage.load(tmp_path / "after").frames == 2048 and not list(tmp_path.rglob(".part*"))


@pytest.mark.parametrize("command", ["resume run --frames 4000", "evaluate --policy idle"])
def test_too_little_shared_memory_is_named(run, tmp_path, mounted, command):
    done = mounted(f"mount -t tmpfs -o size=200k none /dev/shm; visforage {command}", cwd=tmp_path)
    assert done.returncode == 1 and "--shm-size" in done.stderr and "Traceback" not in done.stderr
    assert run.frames == 2048


def test_a_read_only_home_and_working_directory_are_enough(tmp_path, mounted, small, set_options):
    for name in ("home", "tmp", "out"):
        (tmp_path / name).mkdir()
    usual = {k: v for k, v in os.environ.items() if k not in ("VISFORAGE_CACHE", "XDG_CACHE_HOME")}
    done = mounted(
        "mount -t tmpfs -o ro none home; cd home\n"
        f"visforage train apples --frames 500 --out ../out {' '.join(set_options(small))}",
        cwd=tmp_path,
        env={
            **usual,
            "HOME": str(tmp_path / "home"),
            "TMPDIR": str(tmp_path / "tmp"),
            "DISPLAY": ":9999",
        },
    )
    assert done.returncode == 0, done.stderr
    assert RunFolder(tmp_path / "out").frames == 512 and not list((tmp_path / "tmp").iterdir())


def test_several_commands_can_start_at_once_on_an_empty_cache(tmp_path, cli):
    def idle(_):
        empty = {**os.environ, "VISFORAGE_CACHE": str(tmp_path / "new/cache")}
        return cli("evaluate", "--policy", "idle", "--lives", 1, env=empty).stdout

    with ThreadPoolExecutor(3) as pool:
        assert all("200" in each for each in pool.map(idle, range(3)))


def test_a_half_written_cache_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("VISFORAGE_CACHE", str(tmp_path))
    stage = build_niche("apples").stage
    whole = stage.read_bytes()
    for length in (0, 5, len(whole) // 2):
        stage.write_bytes(whole[:length])
        assert build_niche("apples").stage.read_bytes() == whole


@pytest.mark.parametrize(("blow", "fate"), [("SIGSTOP", "did not answer"), ("SIGKILL", "crashed")])
def test_an_engine_that_hangs_or_dies_in_a_step_is_ended_and_named(blow, fate):
    done = python(
        "import os, signal, sys, threading, gymnasium, visforage\n"
        "from visforage.engine import watchdog\n"
        "watchdog._PATIENCE_SECONDS = watchdog._GRACE_SECONDS = 2\n"
        "endless = {'satiety.drain_per_tic': 0, 'time_limit_tics': 10**7}\n"
        "env = gymnasium.make('visforage/Forage-v0', overrides=endless)\n"
        "env.reset()\n"
        "print(pid := env.unwrapped.world.engine.pid, flush=True)\n"
        f"threading.Timer(0.1, os.kill, (pid, signal.{blow})).start()\n"
        "while True: env.step(0)"
    )
    assert done.returncode == 1 and f"process id {done.stdout.strip()} {fate}" in done.stderr


@pytest.mark.skipif(
    not os.environ.get("VISFORAGE_TEST_SOAK"), reason="VISFORAGE_TEST_SOAK is not set"
)
def test_memory_stays_flat_over_20000_lives():
    worlds = visforage.ForageVectorEnv(4, "predators", {"time_limit_tics": 16})
    worlds.reset(seed=0)
    sizes, process = [], psutil.Process()
    for _ in range(100):
        for _ in range(200):  # four steps of four worlds are four lives
            worlds.step([3] * 4)
        sizes.append(sum(each.memory_info().rss for each in [process, *process.children()]))
    worlds.close()
    assert max(sizes[50:]) - max(sizes[:25]) < 5e6  # an engine's leak would add 40 MB


def test_replacing_a_worn_engine_changes_no_life(monkeypatch):
    def lives():
        with closing(visforage.ForageVectorEnv(1, "predators", {"time_limit_tics": 40})) as worlds:
            worlds.reset(seed=0)
            steps = [(worlds.step([4])[0]["image"], worlds.worlds[0].engine.pid) for _ in range(35)]
        return np.array([image for image, _ in steps]), {pid for _, pid in steps}

    images, engines = lives()
    monkeypatch.setattr("visforage.engine.process._MOST_WEAR", 100)
    again, replaced = lives()
    assert np.array_equal(images, again) and (len(engines), len(replaced)) == (1, 4)
    assert not any(map(psutil.pid_exists, replaced))


def test_a_stop_while_engines_start_leaves_no_shared_memory(tmp_path, mounted):
    done = mounted(
        "mount -t tmpfs none /dev/shm\n"
        f'"{sys.executable}" -m visforage train apples --out run >/dev/null &\n'
        "until ls /dev/shm | grep -q ViZDoomSM; do sleep 0.01; done\n"
        "kill $!; wait $! || echo $?; ls /dev/shm",
        cwd=tmp_path,
    )
    assert done.stdout.split() == ["143"]
