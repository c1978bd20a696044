import json
import subprocess
import sys

import numpy as np
import pytest

import visforage
from visforage.errors import InputError
from visforage.runs.policies import choose_forager
from visforage.runs.rollout import rollout

SHORT = {"time_limit_tics": 120}


def lives_of(worlds, seed=0):
    policy, niche = choose_forager(visforage.example_run(), overrides=SHORT)
    lives = {}
    for batch in rollout(policy, niche, 9, seed, worlds=worlds):
        for step, value in zip(batch.steps, batch.decisions.value, strict=True):
            lives.setdefault(step.life, []).append([*step.pose, step.action, value])
    return np.array([lives[life] for life in range(9)])


def test_a_life_depends_only_on_its_seed_and_number():
    """So no memory and no engine state passes from one life to the next."""
    alone = lives_of(worlds=1)
    assert np.allclose(alone, lives_of(worlds=3), atol=1e-3)
    starts = np.concatenate([alone[:, 0, 0], lives_of(worlds=3, seed=1)[:, 0, 0]])
    assert len(set(starts)) == 18


def test_the_example_agent_recognises_food(cli):
    result = json.loads(cli("evaluate", visforage.example_run(), "--lives", 12, "--json").stdout)
    assert result["lifespan_mean"] > 600 and result["nourishment_share"] > 0.85
    assert result["lifespan_sem"] == pytest.approx(np.std(result["lifespans"], ddof=1) / 12**0.5)
    good = sum(count for name, count in result["pickups"].items() if "+" in name)
    assert result["nourishment_share"] == pytest.approx(good / sum(result["pickups"].values()))


def test_what_cannot_be_measured_is_null(cli):
    done = cli("evaluate", "--policy", "idle", "--scenario", "gabors", "--lives", 1, "--json")
    result = json.loads(done.stdout)
    assert (result["lifespan_mean"], result["lifespan_sem"], result["nourishment_share"]) == (
        200,
        None,
        None,
    )


def test_bad_requests_are_refused(tmp_path):
    for arguments, words in [
        ({}, "either a run folder or --policy"),
        ({"policy": "nerest"}, "Did you mean 'nearest'"),
        ({"run": tmp_path}, "is not a run"),
        ({"policy": "idle", "lives": 0}, "lives is 0"),
        ({"policy": "idle", "exemplars": "heldout"}, "Did you mean 'held-out'"),
    ]:
        with pytest.raises(InputError, match=words):
            visforage.evaluate(**arguments)


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import visforage.cli.app", ["torch", "numba", "vizdoom", "pandas", "pydantic"]),
        ("import visforage as v; v.load(v.example_run()); v.watch", ["sample_factory"]),
        ("import visforage.studies.results, visforage.analysis.lifespans", ["scipy.stats"]),
        # Bare servers lack libGL, so importing OpenCV fails there.
        ("import sys; sys.modules['cv2'] = None; import visforage.training.trainer", ["pygame"]),
    ],
)
def test_imports_stay_light(code, absent):
    check = f"{code}; import sys; print([name for name in {absent} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "[]"
