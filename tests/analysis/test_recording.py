import json
import shutil
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import visforage
from visforage.analysis import replay, step_variables, survival_curve
from visforage.errors import InputError
from visforage.runs import recording_writer
from visforage.runs.policies import AgentPolicy
from visforage.runs.recording import POLICY_COLUMNS


def test_it_stores_what_the_policy_acted_on(agent, tmp_path, monkeypatch):
    seen, decide = [], AgentPolicy.decide

    def spy(self, worlds, observations, state):
        decisions = decide(self, worlds, observations, state)
        seen.append((observations["image"], *decisions[:2], decisions.activity["core"]))
        return decisions

    monkeypatch.setattr(AgentPolicy, "decide", spy)
    monkeypatch.setattr(recording_writer, "_ROWS_PER_PART", 500)
    short = {"time_limit_tics": 100}
    visforage.record(agent, tmp_path, lives=5, frames=True, layers="core", overrides=short)
    made = visforage.load_recording(tmp_path)
    stored = made.frames, made.steps[POLICY_COLUMNS], made.steps["value"], made.activity["core"]
    assert made.about.parts > 1
    for kept, given in zip(stored, zip(*seen, strict=True), strict=True):
        np.testing.assert_array_equal(kept, np.concatenate(given))


def test_its_lives_are_those_of_evaluate(agent, recording):
    result = visforage.evaluate(agent, lives=8, overrides={"time_limit_tics": 600})
    assert list(recording.lives["lifespan_tics"]) == result.lifespans
    assert (recording.lives["outcome"] == "timed out").sum() == result.timed_out > 0
    assert len(recording.pickups) == sum(result.pickups.values())


def test_its_tables_agree_with_each_other(recording):
    steps, keys = recording.steps.set_index(["life", "step"]).sort_index(), ["life", "step"]
    eaten = recording.pickups.groupby(keys)[["intake", "waste"]].sum()
    eaten = eaten.reindex(steps.index, fill_value=0)
    change = steps.groupby("life")["satiety"].diff(-1).dropna()
    np.testing.assert_allclose(-change, (steps["intake"] - eaten["waste"] - 2)[change.index])

    seen = recording.sightings.merge(recording.items[["life", "item", "tic", "x", "y"]])
    body = steps.loc[pd.MultiIndex.from_frame(seen[keys])].reset_index()
    distance = np.hypot(seen["x"] - body["x"], seen["y"] - body["y"])
    assert len(seen) == len(recording.sightings) and (seen["tic"] <= body["tic"]).all()
    np.testing.assert_allclose(seen["distance"], distance, rtol=1e-5)
    poison = seen.query("item_value < 0").groupby(keys)["distance"].agg(["min", "size"])
    mine = steps.query("poison_in_view > 0")[["poison_distance", "poison_in_view"]]
    np.testing.assert_allclose(mine, poison, rtol=1e-5)


def test_items_are_listed_once_when_they_appear(idle):
    appeared = idle.items.query("life == 1")["tic"].value_counts().to_dict()
    assert appeared == {0: 40, 60: 2, 120: 2, 180: 2}


def test_the_files_need_no_visforage(recording):
    pd.testing.assert_frame_equal(pd.read_parquet(recording.path / "steps"), recording.steps)
    np.testing.assert_array_equal(np.load(recording.path / "senses/image.npy"), recording.frames)


def test_replay_repeats_the_recorded_agent_from_any_rows(agent, recording):
    rows = recording.steps.sample(60, random_state=0).index
    again = replay(agent, recording, recording.about.layers, rows)
    np.testing.assert_allclose(again.value, recording.steps["value"][rows], atol=1e-4)
    np.testing.assert_allclose(again.probabilities, again.steps[POLICY_COLUMNS], atol=1e-4)
    for name, activity in recording.activity.items():
        np.testing.assert_allclose(again.activity[name], activity[rows], atol=1e-3)


def test_another_agent_replays_the_same_frames(make_agent, recording):
    small = replay(make_agent("lindsey"), recording, (), [0, 9])
    assert small.senses["image"].shape == (2, 30, 40, 3)
    assert small.senses["image"].mean() == pytest.approx(recording.frames[[0, 9]].mean(), abs=0.5)
    with pytest.raises(InputError, match="Record the agent with the larger image"):
        replay(make_agent("default", {"brain.image_size": [320, 240]}), recording, (), [0])


def test_an_interrupted_recording_keeps_what_was_written(tmp_path, monkeypatch):
    def stop(steps):
        if steps > 70:
            raise KeyboardInterrupt

    monkeypatch.setattr(recording_writer, "_ROWS_PER_PART", 100)
    with pytest.raises(KeyboardInterrupt):
        visforage.record(policy="idle", out=tmp_path, lives=4, frames=True, on_progress=stop)
    part = visforage.load_recording(tmp_path)
    assert not part.about.complete and len(part.frames) == len(part.steps) > 70
    assert list(part.lives["outcome"]) == ["starved", "interrupted"]
    assert step_variables(part).query("life == 1")["realised_return"].isna().all()
    assert survival_curve(part)["alive"].iloc[-2] == 1


def test_memory_does_not_grow_with_length(tmp_path, monkeypatch):
    monkeypatch.setattr(recording_writer, "_ROWS_PER_PART", 300)
    monkeypatch.setattr(recording_writer, "_WORLDS", 1)
    peaks = []
    for number, lives in enumerate([1, 1, 10]):  # the first run warms the caches
        tracemalloc.start()
        visforage.record(policy="idle", out=tmp_path / str(number), lives=lives, frames=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_a_step_budget_lets_lives_finish(tmp_path, monkeypatch):
    monkeypatch.setattr(recording_writer, "_WORLDS", 2)
    made = visforage.record(policy="idle", out=tmp_path, steps=120)
    assert list(made.lives["lifespan_tics"]) == [200] * 4


def test_nothing_is_overwritten(make_agent, idle):
    before = (idle.path / "recording.json").read_bytes()
    with pytest.raises(InputError, match="never overwrites"):
        visforage.record(policy="random", out=idle.path)
    assert (idle.path / "recording.json").read_bytes() == before
    agent = make_agent()
    assert [visforage.record(agent, lives=1).path.name for _ in range(2)] == ["001", "002"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": ["cor"]}, "Did you mean 'core'"),
        ({"lives": 0}, "lives is 0"),
        ({"steps": 0}, "steps is 0"),
        ({"exemplars": "held-out"}, "holds no exemplars out"),
    ],
)
def test_bad_arguments_write_nothing(agent, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        visforage.record(agent, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("recording.json", b"{", "recording.json is damaged"),
        ("recording.json", json.dumps({"format": 2}).encode(), "Upgrade visforage"),
        ("recording.json", json.dumps({"format": 1}).encode(), "recording.json: forager"),
        ("steps/000000.parquet", b"PAR1", "steps is damaged"),
    ],
)
def test_damage_is_named(idle, tmp_path, file, content, message):
    shutil.copytree(idle.path, tmp_path, dirs_exist_ok=True)
    (tmp_path / file).write_bytes(content)
    with pytest.raises(InputError, match=message):
        _ = visforage.load_recording(tmp_path).steps


def test_what_is_absent_is_named(agent, idle, tmp_path):
    with pytest.raises(InputError, match="not a recording"):
        visforage.load_recording(tmp_path)
    with pytest.raises(InputError, match="Record again with --frames"):
        replay(agent, idle)
