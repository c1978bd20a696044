import re
import subprocess
import sys
from collections import defaultdict
from types import SimpleNamespace

import pytest
import yaml

from visforage.runs.folder import RunFolder
from visforage.studies import local
from visforage.studies.plan import Order, plan_study
from visforage.studies.worker import launch


def planned(tmp_path, levels, **settings):
    study = {"seeds": [1], "grid": {"cell": levels}, "evaluations": {"test": {"lives": 2}}}
    (file := tmp_path / "mine.yaml").write_text(yaml.safe_dump(study | settings, sort_keys=False))
    return plan_study(file, tmp_path)


@pytest.fixture
def pack(monkeypatch, tmp_path):
    """Each run's number of cores at each start, where a run lasts a poll per million frames."""

    def packed(cpus, levels):
        plan = planned(tmp_path, levels)
        names = {order.folder: labels["cell"] for labels, order in plan.runs}
        starts, held, frames = defaultdict(list), {}, defaultdict(int)

        def pretend(order, own, environment):
            assert own and set(own).isdisjoint(cpu for each in held.values() for cpu in each)
            held[order.folder] = own
            starts[names[order.folder]].append(len(own))

            def poll():
                frames[order.folder] += 1_000_000
                return held.pop(order.folder) if frames[order.folder] >= order.frames else None

            return SimpleNamespace(poll=poll, terminate=lambda: held.pop(order.folder), wait=int)

        monkeypatch.setattr(local, "launch", pretend)
        monkeypatch.setattr(local, "own_cpus", lambda: list(range(cpus)))
        monkeypatch.setattr(local, "_POLL_SECONDS", 0)
        monkeypatch.setattr(RunFolder, "frames_logged", property(lambda run: frames[run.path]))
        monkeypatch.setattr(Order, "finished", False)
        local.run_locally(plan, jobs=cpus, show=False)
        assert all(frames[order.folder] >= order.frames for _, order in plan.runs)
        return starts

    return packed


@pytest.mark.parametrize(
    ("last", "starts"),
    [
        ({"frames": 9_000_000}, [1, 2]),
        ({"frames": 1_100_000}, [1]),
        ({"frames": 9_000_000, "set": {"machine.reproducible": True}}, [1]),
        ({"frames": 9_000_000, "set": {"machine.workers": 1}}, [1]),
    ],
)
def test_a_run_moves_to_idle_cores_only_if_it_gains(pack, last, starts):
    assert pack(2, {"first": {"frames": 1_000_000}, "last": last})["last"] == starts


def test_the_longest_run_gets_idle_cores_first(pack):
    levels = {str(n): {"frames": n * 1_000_000} for n in (1, 5, 9, 20)}
    assert pack(4, levels) == {"1": [1], "5": [1], "9": [1, 2], "20": [1, 2, 4]}


def test_later_stages_wait_for_a_free_core(pack):
    levels = {"root": {"frames": 1_000_000}, "other": {"frames": 3_000_000}}
    levels |= {f"leaf{n}": {"frames": 1_000_000 + n, "after": "root"} for n in range(3)}
    starts = pack(4, levels)
    assert starts["root"] == [2] and starts["leaf0"] == starts["leaf1"] == [1]


def test_the_display_tells_measuring_from_training(tmp_path, monkeypatch, capsys):
    plan = planned(tmp_path, {"only": {"frames": 1000}})
    logged = [0, 500, 1000, 1000]

    def poll():
        logged.pop(0)
        return None if logged else 0

    monkeypatch.setattr(local, "launch", lambda *_: SimpleNamespace(poll=poll))
    monkeypatch.setattr(local, "_POLL_SECONDS", 0)
    monkeypatch.setattr(local, "_cramped", lambda *_: [])
    monkeypatch.setattr(RunFolder, "frames_logged", property(lambda _: logged[0]))
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    local.run_locally(plan, jobs=1, show=True)
    drawn = re.findall(r"cell only, seed 1(: measuring)? ", capsys.readouterr().err)
    assert drawn[:3] == ["", "", ""] and drawn[-1] == ": measuring"


@pytest.mark.skipif(len(local.own_cpus()) < 2, reason="needs two cores")
def test_a_moved_run_finishes_with_its_frames(tmp_path, small, monkeypatch):
    levels = {"brief": {"frames": 1}, "long": {"frames": 12_000}}
    plan = planned(tmp_path, levels, set={**small, "machine.workers": None, "time_limit_tics": 40})
    long, starts, two = plan.runs[1][1], [], local.own_cpus()[:2]

    def noting(order, own, environment):
        if order != long:
            return subprocess.Popen([sys.executable, "-c", ""])
        starts.append((len(own), RunFolder(order.folder).frames > 0))
        return launch(order, own, environment)

    monkeypatch.setattr(local, "launch", noting)
    monkeypatch.setattr(local, "own_cpus", lambda: two)
    monkeypatch.setattr(local, "_WORTH_A_RESTART_SECONDS", 0)
    local.run_locally(plan, jobs=2, show=False)
    assert starts == [(1, False), (2, True)]
    assert long.finished and 12_000 <= RunFolder(long.folder).frames < 12_000 + 2048
