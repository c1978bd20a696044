from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

import visforage
from visforage.errors import InputError
from visforage.folders import shipped
from visforage.settings import names_in

DRAWN = sorted(set(names_in(shipped("scenarios"))) - {"mnist", "fashion-mnist", "cifar10"})
DENSE = {"arena.item_range": 250, "time_limit_tics": 60}


def make(**options):
    return closing(gymnasium.make("visforage/Forage-v0", **options))


@pytest.mark.parametrize("scenario", DRAWN)
@pytest.mark.filterwarnings("error")
def test_gymnasium_accepts_the_environment(scenario):
    with make(scenario=scenario, render_mode="rgb_array") as env:
        check_env(env.unwrapped)
        assert env.reset()[0]["image"].shape == (60, 80, 3)


@pytest.mark.parametrize(("limit", "ending"), [(1000, (True, False)), (42, (False, True))])
def test_starvation_terminates_and_the_time_limit_truncates(limit, ending):
    with make(overrides={"time_limit_tics": limit}) as env:
        env.reset(seed=0)
        done = (False, False)
        while not any(done):
            senses, _, *done, info = env.step(0)
        assert tuple(done) == ending and info["tics"] == min(limit, 200)
        assert senses["image"].std() > 20
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step(0)


@pytest.mark.parametrize("view_bob", [False, True])
def test_the_batch_lives_the_same_lives_as_single_environments(view_bob):
    overrides = {**DENSE, "view_bob": view_bob}
    actions = np.random.default_rng(0).integers(3, 6, size=(40, 2))
    with closing(visforage.ForageVectorEnv(2, overrides=overrides)) as batch:
        batch.reset(seed=5)
        steps = [batch.step(row) for row in actions]
    eaten = 0
    with make(overrides=overrides) as env:
        for world in range(2):
            env.reset(seed=5 + world)
            for action, (senses, rewards, _, _, infos) in zip(
                actions[:, world], steps, strict=True
            ):
                own, reward, starved, timed_out, info = env.step(action)
                assert reward == pytest.approx(rewards[world])
                assert info == {key: infos[key][world] for key in info}
                eaten += len(info["pickups"])
                if starved or timed_out:
                    assert data_equivalence(own, infos["final_obs"][world])
                    own, _ = env.reset()
                assert data_equivalence(own, {key: each[world] for key, each in senses.items()})
    assert eaten > 5


def test_gymnasium_counts_the_lives_of_a_batch():
    batch = gymnasium.make_vec("visforage/Forage-v0", 2, overrides={"satiety.start": 10})
    with closing(gymnasium.wrappers.vector.RecordEpisodeStatistics(batch)) as env:
        env.reset(seed=0)
        assert env.action_space.sample().shape == (2,)
        for _ in range(2):
            steps = 1
            while not (step := env.step(np.zeros(2, int)))[2].all():
                steps += 1
            senses, *_, infos = step
            assert senses in env.observation_space and (senses["satiety"] > 0).all()
            assert infos["episode"]["l"].tolist() == [steps] * 2
            assert infos["_final_obs"].all() and infos["final_obs"][0]["satiety"] == 0


def test_senses_report_the_last_step():
    with make(overrides=DENSE) as env:
        env.reset(seed=1)
        while not (step := env.step(3))[4]["pickups"]:
            assert step[0]["intake"] == 0
    senses, *_, info = step
    assert senses["intake"] == pytest.approx(sum(each.value for each in info["pickups"]) / 100)
    assert senses["satiety"] == pytest.approx(info["satiety"] / 100)
    assert senses["previous_action"].tolist() == np.eye(9)[3].tolist()


def test_an_item_is_in_view_when_and_where_it_is_drawn():
    lone = {"nourishment.initial": 1, "poison.initial": 0, "arena.item_range": 500}
    seen = 0
    with make(overrides=lone, items_in_view=True, image_size=(160, 120)) as env:
        for seed in range(80):
            senses, info = env.reset(seed=seed)
            red, green, _ = senses["image"].astype(int).transpose(2, 0, 1)
            columns = np.nonzero(red > green + 60)[1]
            if len(columns):
                assert len(info["items_in_view"]) == 1
            for sighting in info["items_in_view"]:
                if abs(sighting.bearing) < 25 and sighting.distance > 120:
                    seen += 1
                    column = 80 - 80 * np.tan(np.radians(sighting.bearing))
                    assert columns.mean() == pytest.approx(column, abs=2)
                assert abs(sighting.bearing) < 60 or sighting.distance < 120
    assert seen > 5


def test_bad_arguments_are_refused():
    with pytest.raises(InputError, match=r"\[80, 60\]"):
        make(image_size=(84, 84))
    with pytest.raises(InputError, match="holds no exemplars out"):
        make(exemplars="held-out")
    with make() as env:
        env.reset()
        for action in (-1, 9, 0.5):
            with pytest.raises(InputError, match="not an action"):
                env.step(action)
