import json
import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
import pytest
import yaml

import visforage
from visforage.errors import InputError
from visforage.folders import shipped
from visforage.runs.folder import RunFolder
from visforage.settings import names_in
from visforage.studies import spec
from visforage.studies.measures import evaluation
from visforage.studies.plan import plan_study
from visforage.studies.results import _curves, summarise
from visforage.studies.worker import launch


def write(tmp_path, **settings):
    (file := tmp_path / "mine.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    return file


@pytest.mark.parametrize("name", names_in(shipped("configs") / "studies"))
def test_every_built_in_study_plans_at_each_scale(name, tmp_path):
    plan = plan_study(name, tmp_path / "out")
    assert len(plan.unfinished) == len(plan.runs) >= 6 and not list(tmp_path.iterdir())
    for scale in plan.study.scales:
        longest = max(order.frames for _, order in plan_study(name, tmp_path, scale).runs)
        assert longest == 8 * 10**9 if scale == "paper" else longest <= 1_500_000


def test_a_released_run_keeps_its_name(tmp_path):
    """Otherwise an upgrade would train a finished study again. Omit a new setting's default."""
    for renormalise, name in ((False, "b02b0e91e824-seed1"), (True, "c5b8e08629dd-seed1")):
        plan = plan_study("hidden-rules", tmp_path, None, {"set.brain.renormalise": renormalise})
        assert plan.runs[0][1].folder.name == name


def test_identical_cells_share_a_run(tmp_path):
    def folders(name, **overrides):
        return {order.folder for _, order in plan_study(name, tmp_path, None, overrides).runs}

    assert len(folders("recurrence") & folders("complexity")) == 4 * 3
    assert (
        folders("satiety")
        == folders("representations")
        == folders("satiety", **{"set.machine.workers": 3})
    )
    assert not folders("satiety") & folders("satiety", budget=0.5)
    moved = plan_study("recurrence", tmp_path, None, {"data.mnist.path": "/data/digits"})
    paths = {labels["niche"]: order.config.scenario.stimuli.path for labels, order in moved.runs}
    assert [niche for niche, path in paths.items() if path] == ["mnist"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"grid": {"satiety.strat": [1]}}, r"mine\.yaml: satiety\.strat 1: .*Did you mean 'start'"),
        ({"grid": {"agent": ["defualt"]}}, "Did you mean 'default'"),
        ({"grid": {"agent": ["rl2", "rl2"]}}, "given twice"),
        ({"grid": {"seed": [1, 2]}}, "seeds go under"),
        ({"grid": {"a": {"b": {"frame": 1}}}}, "Did you mean 'frames'"),
        ({"grid": {"a": {"b": None}}}, "nothing would be measured"),
        ({"grid": {"a": {"b": {"after": "c"}, "c": {}}}}, "no earlier cell has c"),
        ({"grid": {"a": {"b": {"after": "b"}}}}, "no earlier cell has b"),
        ({"grid": {"a": {"b": {}, "c": {"after": "b"}}}, "skip": [{"a": "b"}]}, "not skipped"),
        ({"seeds": [1, 1]}, "repeated"),
        ({"skip": [{"a": "b"}]}, "not in the grid"),
        ({"evaluations": {"x": {"set": {"view.blurr": 1}}}}, "Did you mean 'blur'"),
        ({"analyses": ["sparsty"]}, "Did you mean 'sparsity'"),
        ({"analyses": ["posterior_readout"]}, "needs a trial task"),
        ({"scenario": "blocks", "analyses": ["sparsity"]}, "needs a scenario"),
        ({"grid": {"satiety.start": list(range(1, 99)), "frames": list(range(99))}}, "too many"),
    ],
)
def test_a_faulty_study_is_refused_before_it_starts(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        visforage.study(write(tmp_path, **settings), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_intervals_are_students():
    table = pd.DataFrame({"cell": "a", "seed": [1, 2, 3], "measure": "m", "value": [1.0, 2, 3]})
    (row,) = summarise(table).itertuples()
    assert (row.seeds, row.mean, row.high) == (
        3,
        2,
        pytest.approx(2 + 4.3027 / np.sqrt(3), abs=1e-4),
    )


def test_reference_foragers_get_the_lives_of_the_evaluation(monkeypatch):
    monkeypatch.setattr("visforage.analysis.lifespans._REFERENCE_STEPS", 1)
    short = {"satiety.start": 20, "time_limit_tics": 200}
    agent = visforage.load(shipped("configs") / "example-run")
    found = evaluation(agent, spec.Test(lives=5, set=short))
    nearest = visforage.evaluate(policy="nearest", scenario="apples", overrides=short, lives=5)
    assert found["reference/nearest"] == nearest.lifespan_mean


def test_a_level_starts_from_the_weights_of_the_one_it_follows(tmp_path, small):
    def planned(frames):
        levels = {
            "first": {"frames": frames},
            "second": {"frames": 0, "after": "first", "set": {"satiety.start": 20}},
        }
        file = write(
            tmp_path,
            seeds=[4, 5],
            set={**small, "time_limit_tics": 40},
            grid={"stage": levels},
            evaluations={"test": {"lives": 2}},
        )
        return file, [order for _, order in plan_study(file, tmp_path).runs]

    others, (file, orders) = planned(512)[1], planned(1024)
    assert len({order.folder for order in others + orders}) == 8
    assert [order.after for order in orders] == [None, None, *orders[:2]]
    assert launch(orders[2]).wait() == 0  # as on a cluster, where it can start first
    assert visforage.study(file, tmp_path, progress=False).finished == 4
    weights = [visforage.load(order.folder).brain.policy.weight.tolist() for order in orders]
    assert weights[2:] == weights[:2] and weights[0] != weights[1]


def test_a_killed_study_loses_and_repeats_nothing(tmp_path, small, cli, wait_until, all_gone):
    (tmp_path / "broken.py").write_text(
        "import visforage\nclass Broken(visforage.Mechanism):\n"
        "    def step(self, life):\n        1 / 0"
    )
    levels = {
        "=<b>$a$": {"frames": 2000},
        "long": {"frames": 15_000},
        "broken": {"frames": 2000, "set": {"code": {"path": "broken.py", "name": "Broken"}}},
    }
    settings = {**small, "time_limit_tics": 40}
    file = write(
        tmp_path,
        seeds=[4],
        set=settings,
        grid={"cell": levels},
        evaluations={"test": {"lives": 3}},
        analyses=["sparsity"],
        figures=["mean_activity/lgn"],
    )
    command = ["study", file, "--out", tmp_path / "out"]
    first, second, _ = (order for _, order in plan_study(file, tmp_path / "out").runs)
    study = psutil.Popen(
        [sys.executable, "-m", "visforage", *command, "--jobs", "1"], stderr=subprocess.DEVNULL
    )
    wait_until(lambda: RunFolder(second.folder).frames_logged > 0)
    family = study.children(recursive=True)
    study.kill()
    wait_until(lambda: all_gone(family), 10)
    before = {path: path.stat().st_mtime_ns for path in first.folder.rglob("*")}
    assert [
        run["state"] for run in json.loads(cli(*command, "--dry-run", "--json").stdout)["runs"]
    ] == ["finished", "begun", "new"]

    done = cli(*command, "--json", status=1)
    assert "ZeroDivisionError" in done.stderr and list(json.loads(done.stdout)["failed"]) == [
        "cell broken, seed 4"
    ]
    assert before == {path: path.stat().st_mtime_ns for path in first.folder.rglob("*")}
    table = visforage.load_study(tmp_path / "out/mine").query("measure == 'lifespan_mean'")
    assert table[["cell", "frames_learned", "value"]].to_numpy().tolist() == [
        ["=<b>$a$", 2048, 40],
        ["long", 15_360, 40],
    ]
    curves = pd.read_csv(tmp_path / "out/mine/tables/learning_curves.csv").query("cell == 'long'")
    assert curves["frames"].max() == 15_360
    html = (tmp_path / "out/mine/index.html").read_text()
    assert html.count("<img") == 4 and "<b>" not in html and "2 of 3 finished" in html
    assert "\n'=<b>" in (tmp_path / "out/mine/results.csv").read_text()

    rows = "frames,seconds,lives,lifespan_tics\n14900,1,3,10\n15360,2,1,50\n"
    RunFolder(second.folder).progress_file.write_text(rows)
    curves = _curves(plan_study(file, tmp_path / "out")).tables["learning_curves"]
    points = curves.query("cell == 'long'")[["frames", "value"]].to_numpy().tolist()
    assert points == [[15_360, 20]]  # the overshoot is no point of its own
