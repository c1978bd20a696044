from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from visforage.errors import InputError
from visforage.trials.choices import read_choices
from visforage.trials.fitting import choice_model
from visforage.trials.learners.block_filter import BlockFilter
from visforage.trials.learners.choice_model import Shape
from visforage.trials.learners.foragers import TWO_ARMS
from visforage.trials.likelihood import Likelihood
from visforage.trials.models import MODELS
from visforage.trials.simulation import simulate
from visforage.trials.tasks import load_task, make_task


def predict(name, trials, **values):
    rows = np.zeros((len(trials), 5))
    rows[:, :2] = trials
    model = MODELS[name]
    return model.probabilities(model.theta(values), rows, Shape(2, 1, len(rows)))


def test_hattori_matches_the_package_that_defines_it(reference_data):
    path, model = reference_data / "aind_simulated_hattori_1000.csv", MODELS["hattori2019"]
    (group,), theta = read_choices(path, TWO_ARMS), np.array([0.6, 0.2, 0.3, 5, 0])
    assert Likelihood(model, group)(theta) == pytest.approx(313.5242835, abs=1e-6)
    right = model.probabilities(theta, *group.recordings[0])[:, 1]
    assert right == pytest.approx(pd.read_csv(path).model_p_choose_right.to_numpy(), abs=1e-9)


@given(st.floats(0, 1), st.floats(0, 1), st.integers(0, 30))
def test_constant_reward_is_approached_geometrically(alpha, reward, trials):
    left, right = predict("rescorla-wagner", [(0, reward)] * (trials + 1), alpha=alpha, beta=1)[-1]
    value = reward + (1 - alpha) ** trials * (0.5 - reward)
    assert np.log(left / right) == pytest.approx(value - 0.5, abs=1e-9)


def test_bari_forgets_and_perseverates():
    values = {"alpha": 0.5, "forgetting": 0.2, "perseveration": 0.3, "beta": 2, "bias": 0.1}
    chances = predict("bari2019", [(0, 1), (1, 1), (0, 0)], **values)
    expected = [0.1, 2 * (0.5 + 0.3) + 0.1, 2 * (0.4 - 0.5 - 0.3) + 0.1]
    assert np.log(chances[:, 0] / chances[:, 1]) == pytest.approx(expected)


def test_greedy_choice_splits_ties_and_epsilon_softens_it():
    trials = [(1, 1), (1, 0), (0, 0)]
    assert predict("rescorla-wagner-greedy", trials)[:, 1] == pytest.approx([0.5, 1, 0])
    assert predict("rescorla-wagner-epsilon", trials)[:, 1] == pytest.approx([0.5, 0.95, 0.05])


@pytest.mark.parametrize(("alpha", "beta", "total"), [(0.1, 3, 114.0), (0.5, 10, 137.2)])
def test_rescorla_wagner_totals_on_the_reversal_task(alpha, beta, total):
    overrides = {"alpha": alpha, "beta": beta, "task.episodes": 100}
    run = simulate("reversal", "rescorla-wagner", overrides=overrides)
    assert run.summary()["total_reward"] / 100 == pytest.approx(total, abs=2.5)


@pytest.mark.parametrize(
    ("task", "name"),
    [
        *product(["coupled"], ["rescorla-wagner", "hattori2019", "bari2019", "bayes-filter"]),
        *product(["cliff"], ["q-learning", "sarsa", "model-based"]),
        *product(["build-stimulus"], ["bayesian-rules", "feature-rl", "full-sht", "mixture"]),
    ],
)
def test_the_likelihood_of_a_simulation_is_what_the_agent_expected(task, name):
    run, model = simulate(task, name, steps=400), choice_model(name, task)
    (group,) = read_choices(run.trials, model.family)
    expected = -np.log(run.trials.p_choice).sum()
    assert Likelihood(model, group)(run.agent.theta) == pytest.approx(expected)


def enumerated_prediction(task, choices, rewards):
    """P(each arm pays next), from every path of (state, age, bait) that fits the outcomes."""

    def moves(chain, state, age):
        yield (state, age + 1), 1 - chain.hazard[age]
        for other, chance in enumerate(chain.jumps[state]):
            yield (other, 0), chain.hazard[age] * chance

    def joint(options):
        for combination in product(*options):
            if chance := np.prod([chance for _, chance in combination]):
                yield tuple(outcome for outcome, _ in combination), chance

    def fillings(hidden, bait):
        p = {
            a: c.probabilities[s, a]
            for c, (s, _) in zip(chains, hidden, strict=True)
            for a in c.arms
        }
        return joint([[(1, max(p[a], bait[a])), (0, 1 - max(p[a], bait[a]))] for a in (0, 1)])

    chains = task.chains()
    starts = joint([[((s, 0), p) for s, p in enumerate(chain.first)] for chain in chains])
    paths = {(hidden, (0, 0)): chance for hidden, chance in starts}
    for choice, reward in zip(choices, rewards, strict=True):
        before, paths = paths, {}
        for (hidden, bait), chance in before.items():
            onward = list(joint([moves(c, *h) for c, h in zip(chains, hidden, strict=True)]))
            for (full, filling), (moved, moving) in product(fillings(hidden, bait), onward):
                if full[choice] == reward:
                    key = moved, tuple(task.baited * full[a] * (a != choice) for a in (0, 1))
                    paths[key] = paths.get(key, 0) + chance * filling * moving
    paying = sum(p * q * np.array(full) for key, p in paths.items() for full, q in fillings(*key))
    return paying / sum(paths.values())


@given(
    st.sampled_from(["coupled", "independent-blocks"]),
    st.booleans(),
    st.lists(st.tuples(st.integers(0, 1), st.integers(0, 1)), min_size=3, max_size=6),
)
def test_the_block_filter_is_exact(name, baited, trials):
    task = load_task(name, {"baited": baited, "lengths": [{"shortest": 2, "longest": 3}]})
    belief = BlockFilter(task)
    for choice, reward in trials:
        belief.update([choice], [reward])
    assert belief.predict()[0] == pytest.approx(enumerated_prediction(task, *np.transpose(trials)))
    assert [chances.sum() for chances in belief.posterior()] == pytest.approx(
        [1] * len(belief.chains)
    )


@pytest.mark.parametrize(("name", "rate"), [("markov-bandit", 0.6306), ("blocks", 0.746)])
def test_greed_on_the_exact_belief_earns_the_known_rate(name, rate):
    task = load_task(name)
    batch, belief, total = task.make_batch(600), BlockFilter(task, 600), 0
    batch.reset(seed=0)
    for _ in range(task.steps):
        choices = belief.predict().argmax(axis=1)
        rewards = batch.step(choices)[1]
        belief.update(choices, rewards)
        total += rewards.mean()
    assert total / task.steps == pytest.approx(rate, abs=0.006)


def test_the_filter_survives_an_impossible_outcome():
    belief = BlockFilter(load_task("blocks", {"pairs": [[1, 0]]}))
    assert np.isfinite(belief.replay([0, 0, 1, 0], [1, 0, 0, 1])).all()


def greedy_route(values):
    env, total, rows = make_task("cliff", steps=50), 0, set()
    (state, _), ended = env.reset(seed=0), False
    while not ended:
        state, reward, *ends, _ = env.step(values(state).argmax())
        total, ended = total + reward, any(ends)
        rows.add(state // 12)
    return total, min(rows)


@pytest.mark.parametrize("seed", range(3))
def test_q_learning_walks_the_edge_and_sarsa_keeps_away(seed):
    bold = simulate("cliff", "q-learning", seed=seed)
    careful = simulate("cliff", "sarsa", seed=seed, overrides={"alpha": 0.2})
    assert greedy_route(lambda state: bold.agent.memory[state]) == (-13, 2)
    assert greedy_route(lambda state: careful.agent.memory[0][state]) in [(-15, 1), (-17, 0)]
    late = [run.trials.query("episode >= 250").reward.sum() for run in (bold, careful)]
    assert late[0] < late[1]


def test_the_model_based_learner_finds_the_edge_within_a_few_episodes():
    run = simulate("cliff", "model-based", overrides={"task.episodes": 15})
    assert greedy_route(lambda state: run.agent.memory.values[state]) == (-13, 2)


def test_td0_learns_the_values_of_a_random_walk():
    run = simulate("double-loop", "td0", steps=20_000, overrides={"alpha": 0.02, "gamma": 0.8})
    transitions, rewards, *_ = make_task("double-loop").mdp
    paid = (transitions * rewards).sum(axis=2).mean(axis=1)
    exact = np.linalg.solve(np.eye(9) - 0.8 * transitions.mean(axis=1), paid)
    assert run.agent.memory == pytest.approx(exact, abs=0.15)


def test_a_dqn_learns_the_optimal_values_across_time_limits():
    overrides = {
        "gamma": 0.7,
        "rate": 0.003,
        "target_every": 40,
        "task.steps": 7,
        "task.episodes": 2,
    }
    agent = simulate("double-loop", "dqn", steps=1200, overrides=overrides).agent
    assert agent.values(0) == pytest.approx([0.7**4 * (1 + 0.7 * 0.5772), 0.5772], abs=0.05)


@pytest.mark.parametrize(
    ("task", "model", "overrides", "message"),
    [
        ("cliff", "hattori2019", {}, "cannot do a cliff task. Use td0"),
        ("uncoupled", "bayes-filter", {}, "cannot do"),
        ("blocks", "hatori", {}, "Did you mean 'hattori2019'"),
        ("blocks", "bari2019", {"alpha": 2}, "alpha: 2 is impossible. Use 0 to 1"),
        ("blocks", "bari2019", {"alpha": "high"}, "'high' is impossible"),
        ("blocks", "bari2019", {"alfa": 1}, "Did you mean 'alpha'"),
        ("grid5", "bamcp", {"simulations": 0}, "simulations: 0 is impossible"),
        ("cliff", "thompson", {}, "task.discount=0.95"),
        ("grid5", "bamcp", {"alpha": 1}, "only CRP priors"),
        ("crp-bandit", "bamcp", {"alpha": 0}, "Use above 0"),
    ],
)
def test_a_bad_simulation_is_refused_with_its_fix(task, model, overrides, message):
    with pytest.raises(InputError, match=message):
        simulate(task, model, overrides=overrides)
