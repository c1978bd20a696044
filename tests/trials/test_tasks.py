import hashlib
import http.server
import threading
from functools import partial

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

from visforage.errors import InputError, VisforageError
from visforage.trials.efficiency import foraging_efficiency, ideal_rate
from visforage.trials.tasks import load_task, make_task, task_names
from visforage.trials.tasks.clusters import download_mushrooms
from visforage.trials.tasks.lengths import Lengths, hazard
from visforage.trials.tasks.stimulus import REWARD_CHANCES, SIZES
from visforage.trials.values import value_iteration


def play(task, runs=500, choose=None, seed=0, **overrides):
    """Probabilities by (trial, run, arm) and rewards by (trial, run). Choices default to random."""
    task, rng = load_task(task, overrides), np.random.default_rng(1)
    batch = task.make_batch(runs)
    batch.reset(seed=seed)
    probabilities, rewards = [], []
    for trial in range(task.steps):
        choices = choose(trial, batch.probabilities) if choose else rng.integers(2, size=runs)
        _, reward, _, _, info = batch.step(choices)
        probabilities.append(np.column_stack([info["p_left"], info["p_right"]]))
        rewards.append(reward)
    return np.array(probabilities), np.array(rewards)


def block_lengths(probabilities, blocks):
    changed = (np.diff(probabilities, axis=0) != 0).any(axis=2)
    return np.array([np.diff(np.flatnonzero(run)[:blocks], prepend=-1) for run in changed.T])


@pytest.mark.parametrize("name", sorted(set(task_names()) - {"mushrooms"}))
def test_every_task_keeps_the_gymnasium_contract(name):
    env = make_task(name, steps=3)
    check_env(env, skip_render_check=True)
    env.reset(seed=0)
    assert any(any(env.step(1)[2:4]) for _ in range(3))
    with pytest.raises(ValueError, match="not an action"):
        env.step(-1)


def test_coupled_blocks_alternate_and_have_the_stated_lengths():
    probabilities, _ = play("coupled")
    lengths = block_lengths(probabilities, 10)
    assert (lengths.min(), lengths.max()) == (40, 80)
    assert lengths.mean() == pytest.approx(56.86, abs=0.6)
    assert probabilities.sum(axis=2) == pytest.approx(0.45)
    for run in probabilities.swapaxes(0, 1)[:50]:
        sides = np.sign(np.diff(run))[np.append(True, np.diff(run[:, 0]) != 0), 0]
        assert (np.diff(sides[sides != 0]) != 0).all()


def test_block_lengths_follow_a_mixture():
    lengths = [{"shape": "table", "table": {3: 1}, "weight": 3}, {"shortest": 8, "longest": 9}]
    found = block_lengths(play("blocks", lengths=lengths, steps=100)[0], 10)
    shares = np.bincount(found.ravel()) / found.size
    assert shares == pytest.approx([0, 0, 0, 0.75, 0, 0, 0, 0, 0.125, 0.125], abs=0.02)


@given(st.floats(1, 100), st.integers(1, 50), st.integers(0, 50))
def test_a_hazard_has_the_mean_of_its_mixture(mean, shortest, extra):
    parts = [
        Lengths(shape="geometric", mean=mean),
        Lengths(shortest=shortest, longest=shortest + extra),
    ]
    found = 1 + np.cumprod(1 - hazard(parts)).sum()
    assert found == pytest.approx((mean + shortest + extra / 2) / 2)


def test_uncoupled_blocks_are_staggered_and_never_both_poor():
    probabilities, _ = play("uncoupled", choose=lambda _, p: p.argmax(axis=1), steps=300)
    assert set(np.unique(probabilities)) == {0.1, 0.5, 0.9}
    assert (probabilities.max(axis=2) > 0.1).all()
    first = block_lengths(probabilities, 1)
    assert (first.min(), first.max()) == (7, 22)
    assert np.quantile(block_lengths(probabilities[:, :, :1], 5), 0.98) == 35


def test_perseverating_on_a_poor_arm_holds_the_block():
    probabilities, _ = play("uncoupled", choose=lambda _, p: np.zeros(len(p), int), steps=100)
    poor = probabilities[0, :, 0] == 0.1
    assert (probabilities[:, poor] == probabilities[0, poor]).all()
    assert (probabilities[40, ~poor] != probabilities[0, ~poor]).any()


@pytest.mark.parametrize("coupled", [False, True])
def test_a_random_walk_takes_steps_of_the_stated_size(coupled):
    walk, _ = play("random-walk", steps=100, coupled=coupled)
    assert (walk.min(), walk.max()) == (0, 1)
    assert np.diff(walk, axis=0)[abs(walk[:-1] - 0.5) < 0.1].std() == pytest.approx(0.15, rel=0.04)
    assert np.corrcoef(walk.reshape(-1, 2).T)[0, 1] == pytest.approx(-coupled, abs=0.05)


def test_baiting_pays_what_theory_says():
    baited = partial(play, "reversal", 2000, blocks=[[1, 0.4, 0.05]], steps=500, baited=True)
    assert baited()[1].mean() == pytest.approx(1 / 3, abs=0.003)
    every_tenth = baited(lambda trial, p: np.full(len(p), trial % 10 == 9, int))[1].mean()
    assert every_tenth == pytest.approx(0.42413, abs=0.003)
    assert ideal_rate(0.05, 0.4, baited=True) == pytest.approx(0.42413, abs=1e-5)
    assert ideal_rate([0, 0.3], [0.4, 1], baited=True).tolist() == [0.4, 1]


@pytest.mark.parametrize(
    ("task", "random", "clairvoyant"), [("reversal", 95, 152), ("markov-bandit", 150, 210)]
)
def test_chance_and_clairvoyant_totals(task, random, clairvoyant):
    assert play(task, 2000)[1].sum(axis=0).mean() == pytest.approx(random, abs=1)
    best = play(task, 2000, lambda _, p: p.argmax(axis=1))[1]
    assert best.sum(axis=0).mean() == pytest.approx(clairvoyant, abs=1.5)


def test_a_seed_gives_every_forager_the_same_schedule():
    left = play("blocks", 5, lambda _, p: np.zeros(5, int))[0]
    assert (play("blocks", 5)[0] == left).all()
    assert (play("blocks", 5, seed=1)[0] != left).any()


def test_a_batch_starts_again_after_its_last_trial():
    batch = load_task("reversal", {"steps": 2, "blocks": [[1, 0, 1], [1, 1, 0]]}).make_batch(2)
    batch.reset(seed=0)
    assert batch.step([0, 1])[0].tolist() == [[1, 0, 0], [0, 1, 1]]
    observations, rewards, terminated, truncated, info = batch.step([0, 1])
    assert truncated.all() and not terminated.any() and not observations.any()
    assert rewards.tolist() == [1, 0]
    assert info["final_obs"].tolist() == [[1, 0, 1], [0, 1, 0]]
    for wrong in ([0, 2], [-1, 0], [0]):
        with pytest.raises(ValueError, match="each 0 or 1"):
            batch.step(wrong)


@pytest.mark.parametrize(
    ("mouse", "efficiency"), [(697929, 0.6944444), (727456, 0.6946984), (703548, 0.8048682)]
)
def test_the_efficiency_of_real_mice(reference_data, mouse, efficiency):
    table = pd.read_csv(reference_data / "aind_mouse_foraging.csv")
    own = table[
        table.recording.str.startswith(str(mouse)) & (table.choice < 2) & (table.autowater == 0)
    ]
    found = foraging_efficiency(own.reward, own.p_left, own.p_right, own.baited.all())
    assert found == pytest.approx(efficiency, abs=1e-7)


@pytest.mark.parametrize(
    ("name", "discount", "value", "states"),
    [
        ("double-loop", 0.95, 7.20104, 9),
        ("grid5", 0.95, 1.43863, 25),
        ("grid10", 0.95, 0.47881, 100),
        ("maze", 0.95, 0.78112, 264),
        ("cliff", 1, -13, 48),
        ("cliff", 0.99, -12.247898, 48),
    ],
)
def test_optimal_values(name, discount, value, states):
    mdp = make_task(name).mdp
    assert mdp.transitions.sum(axis=2) == pytest.approx(np.ones((states, mdp.rewards.shape[1])))
    assert value_iteration(*mdp[:3], discount)[mdp.start].max() == pytest.approx(value, abs=1e-5)


def test_value_iteration_solves_frozen_lake():
    transitions, rewards = np.zeros((2, 16, 4, 16))
    for state, actions in gymnasium.make("FrozenLake-v1").unwrapped.P.items():
        for action, outcomes in actions.items():
            for chance, reached, reward, _ in outcomes:
                transitions[state, action, reached] += chance
                rewards[state, action, reached] = reward
    values = value_iteration(transitions, rewards, np.zeros(16, bool), 0.99)
    assert values[0].max() == pytest.approx(0.542026, abs=1e-5)


def test_a_built_stimulus_pays_by_the_share_of_the_rule():
    assert np.bincount(SIZES).tolist() == [1, 9, 27, 27]
    assert REWARD_CHANCES[0, 1:] == pytest.approx(0.4)
    env = make_task("build-stimulus", dimensions=2, announced=True)
    assert env.reset(seed=0)[0].tolist() == [0, 2]
    assert env.step(env.rule)[4]["p_reward"] == pytest.approx(0.8)
    assert {round(env.step(0)[4]["p_reward"], 6) for _ in range(100)} == {0.2, 0.5, 0.8}
    assert make_task("build-stimulus", announced=False).reset(seed=0)[0].tolist() == [0, 0]


def test_crp_bandits_follow_their_prior():
    task, rng = load_task("crp-bandit"), np.random.default_rng(0)
    clusters = [len(set(task.clusters(10, rng))) for _ in range(3000)]
    assert np.mean(clusters) == pytest.approx(2.928968, abs=0.07)
    pairs = np.array([task.items(2, rng) for _ in range(1500)])
    assert np.take(task.payoffs, pairs[:, 0, 3:]).mean() == pytest.approx(-0.8, abs=0.25)
    assert (pairs[:, 0] == pairs[:, 1]).mean() == pytest.approx((0.6 + 0.2) / 2, abs=0.025)


def test_mushrooms_pay_what_the_data_say(reference_data):
    task = load_task("mushrooms", {"path": reference_data / "agaricus-lepiota.data"})
    sizes, _, payoffs = task.layout()
    pay = payoffs[task.items(200_000, np.random.default_rng(0))[:, -1]]
    assert len(sizes) == 22
    assert (pay.mean(), pay.clip(0).mean()) == pytest.approx((-4.6406, 2.5899), abs=0.07)


def test_mushrooms_are_downloaded_once_and_checked(tmp_path):
    content = b"e,a,b\np,c,b\n"
    (tmp_path / "m.data").write_bytes(content)
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url, digest = f"http://127.0.0.1:{server.server_port}/m.data", hashlib.sha256(content)
        with pytest.raises(VisforageError, match=r"task\.path"):
            download_mushrooms(url, "0" * 64)
        path = download_mushrooms(url, digest.hexdigest())
        (tmp_path / "m.data").unlink()
        assert download_mushrooms(url, digest.hexdigest()) == path
        server.shutdown()
    env = make_task("mushrooms", path=path)
    observation, _ = env.reset(seed=0)
    assert env.step(1)[1] == (-15 if observation[0] else 5)
    path.write_text("e,a,b\np,c\n")
    with pytest.raises(InputError, match="row 2"):
        make_task("mushrooms", path=path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("steps: 5", "extends: blocks"),
        ("extends: block", "Did you mean 'blocks'"),
        ("extends: blocks\nbaitd: true", "Did you mean 'baited'"),
        ("extends: blocks\npairs: [[1.2, 0]]", "pairs.0.0: 1.2 is impossible"),
        ("extends: blocks\nlengths: [{shape: geometric}]", "needs `mean`"),
        ("extends: blocks\nlengths: [{shortest: 9, longest: 3}]", "Swap them"),
        ("extends: blocks\nlengths: {longest: 80}", "give a whole list"),
    ],
)
def test_a_bad_task_file_is_named_with_its_fix(tmp_path, text, message):
    (path := tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=f"mine.yaml.*{message}"):
        load_task(path)
