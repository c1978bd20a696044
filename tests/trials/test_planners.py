from collections import Counter
from itertools import permutations, product
from math import comb

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import gammaln

from visforage.trials.agents import Step
from visforage.trials.models import MODELS
from visforage.trials.planners.clusters import Partition, gibbs
from visforage.trials.planners.field import TRAVEL_COST, FieldBelief, prospects, reweigh
from visforage.trials.planners.gittins import gittins_index
from visforage.trials.planners.transitions import DirichletBelief
from visforage.trials.simulation import contrast, paired_returns, simulate
from visforage.trials.tasks import load_task, make_task


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fresh(model, task, rng, settings=None, **overrides):
    env = make_task(task, **overrides)
    agent = MODELS[model].agent(env, settings or {}, rng)
    agent.begin(env.reset(seed=0)[0])
    return agent


@pytest.mark.parametrize(
    ("wins", "losses", "discount", "index"),
    [
        (1, 1, 0.9, 0.7029),
        (1, 2, 0.9, 0.5001),
        (2, 1, 0.9, 0.8001),
        (1, 3, 0.9, 0.3796),
        (1, 1, 0.95, 0.7614),
        (1, 2, 0.95, 0.5601),
        (2, 1, 0.95, 0.8381),
        (1, 3, 0.95, 0.4334),
        (6, 8, 0.95, 0.5018),
        (4, 6, 0.95, 0.4964),
        (3, 2, 0.8, 0.6714),
    ],
)
def test_gittins_indices(wins, losses, discount, index):
    assert gittins_index(wins, losses, discount) == pytest.approx(index, abs=1e-4)


@pytest.mark.parametrize(("wins", "losses"), [(1, 1), (2, 1), (1, 2), (1, 3), (1, 5)])
def test_bamcp_makes_the_gittins_decision(rng, wins, losses):
    """Beta(1, 2) has a mean of a third, and is still worth more than a sure half."""
    agent = fresh("bamcp", "one-armed-bandit", rng, wins=wins, losses=losses)
    pull = gittins_index(wins, losses, 0.95) > 0.5
    assert [agent.act(0) for _ in range(3)] == [pull] * 3


@pytest.mark.parametrize("sparse", [False, True])
def test_lazy_samples_have_the_moments_of_the_posterior(rng, sparse):
    belief, counts = DirichletBelief(load_task("double-loop"), rng, sparse), np.zeros(9)
    for reached in (4, 7, 4):
        belief.observe(Step(0, 0, 0, reached, False))
        counts[reached] += 1
    supports = [s for s in product((0, 1), repeat=9) if s[4] and s[7]] if sparse else [[1] * 9]
    moments, evidence = np.zeros((2, 9)), 0
    for support in np.array(supports):
        size, alpha = support.sum(), 0.2 if sparse else 1 / 9
        weight = np.exp(gammaln(size * alpha) - gammaln(size * alpha + 3)) / size**2 / comb(9, size)
        a = counts + alpha * support
        moments += weight * np.array([a / a.sum(), a * (a + 1) / a.sum() / (a.sum() + 1)])
        evidence += weight
    samples = np.array([belief.transitions(sampled=True)[0] for _ in range(6000)])
    found = [samples[:, 0].mean(axis=0), (samples[:, 0] ** 2).mean(axis=0)]
    assert np.array(found) == pytest.approx(moments / evidence, abs=0.01)
    assert belief.transitions(sampled=False)[0, 0] == pytest.approx(moments[0] / evidence)
    assert samples[:, 1].mean(axis=0) == pytest.approx(1 / 9, abs=0.015)


def test_bamcp_finds_the_better_loop():
    assert simulate("double-loop", "bamcp", steps=300).trials.reward[100:].sum() >= 76


def test_planning_beats_each_form_of_myopia():
    models = ["bamcp", "thompson", "thompson-committed"]
    e1, e2, e3 = (contrast(paired_returns(task, models, range(60))) for task in ("e1", "e2", "e3"))
    for table, myopic in ((e1, "thompson"), (e2, "thompson-committed"), (e3, "thompson")):
        assert table.lead[myopic] > 3 * table.lead_sem[myopic] > 0
    for found, theory in (
        (e1.loc["bamcp"], (0.95**4 + 0.95**14) / 2),
        (e2.loc["bamcp"], (1 + 0.95**10) / 2),
        (e2.loc["thompson-committed"], (1 + 0.95**10 + 0.95**8 + 0.95**18) / 4),
        (e3.loc["bamcp"], 0),
        (e3.loc["thompson"], -2.25),
    ):
        assert abs(found["mean"] - theory) <= 3 * found["sem"]


def test_a_model_has_no_lead_over_itself():
    returns = paired_returns("e1", {"a": ("thompson", {}), "b": ("thompson", {})}, range(5))
    assert returns.a.nunique() > 1 and not contrast(returns).lead.any()


def canonical(labels):
    first = {}
    return tuple(first.setdefault(label, len(first)) for label in labels)


def seated(items, sizes, alpha, rng):
    partition = Partition.empty(sizes, len(items), alpha)
    for item in items:
        partition.append(item, rng)
    return partition


def visited(partition, rng, draws):
    seen = Counter()
    for _ in range(draws):
        gibbs(partition, 10, rng)
        seen[canonical(partition.labels.tolist())] += 1 / draws
    return seen


@pytest.mark.parametrize("alpha", [1.5, None])
def test_gibbs_matches_enumeration(rng, alpha):
    items, sizes = np.array([[0, 0, 1], [0, 1, -1], [1, 2, 0], [0, 0, -1], [1, 2, 1]]), [2, 3, 2]

    def crp(a, clusters):
        return a**clusters * np.exp(gammaln(a) - gammaln(a + 5))

    def unknown(clusters):
        return integrate.quad(lambda a: crp(a, clusters) * stats.gamma.pdf(a, 0.5, scale=2), 0, 99)[
            0
        ]

    priors, exact = [crp(alpha, k) if alpha else unknown(k) for k in range(1, 6)], {}
    for labels in {canonical(labels) for labels in product(range(5), repeat=5)}:
        log = 0
        for cluster in set(labels):
            members = items[np.equal(labels, cluster)]
            log += gammaln(len(members))
            for column, size in zip(members.T, sizes, strict=True):
                counts = np.bincount(column[column >= 0], minlength=size)
                log += (gammaln(counts + 1 / size) - gammaln(1 / size)).sum()
                log -= gammaln(counts.sum() + 1)
        exact[labels] = priors[max(labels)] * np.exp(log)
    assert len(exact) == 52
    found, total = visited(seated(items, sizes, alpha, rng), rng, 20_000), sum(exact.values())
    assert sum(abs(found[labels] - p / total) for labels, p in exact.items()) / 2 < 0.03


def test_two_items_that_agree_share_a_cluster_three_times_in_five(rng):
    partition = seated([[0], [0]], [2], 1, rng)
    assert visited(partition, rng, 10_000)[0, 0] == pytest.approx(0.6, abs=0.015)


def test_an_arm_is_tried_only_while_there_is_time_to_use_what_it_teaches(rng):
    last = fresh("bamcp", "crp-bandit", rng, steps=1)
    assert last.action_values() == pytest.approx([0, -0.8, -0.8, -0.8])
    values = fresh(
        "bamcp", "crp-bandit", rng, {"simulations": 2000}, concentration=0.1
    ).action_values()
    assert values[1:].mean() > values[0] > 0
    loners = fresh("bamcp", "crp-bandit", rng, concentration=1000)
    assert loners.action_values() == pytest.approx([0, -0.8, -0.8, -0.8], abs=0.1)


def test_on_crp_bandits_planning_earns_and_greed_never_starts():
    task = load_task("crp-bandit", {"steps": 40, "concentration": 0.3})
    table = contrast(paired_returns(task, ["bamcp", "posterior-mean", "skip"], range(25)))
    assert table["mean"].tolist()[1:] == [0, 0]
    assert table.lead["skip"] > 2 * table.lead_sem["skip"]


def test_field_samples_match_the_textbook_posterior(rng):
    task = load_task("reward-field", {"size": 8, "length_scale": 2})
    belief, cells, rewards = FieldBelief(task, 0, rng), [9, 10, 10, 40], [1, 0.5, 0.7, -1]
    for cell, reward in zip(cells, rewards, strict=True):
        belief.observe(Step(0, 0, reward, cell, False))
    places = np.array(list(np.ndindex(8, 8)))
    kernel = np.exp(-((places[:, None] - places) ** 2).sum(axis=2) / 8)
    gains = np.linalg.solve(kernel[np.ix_(cells, cells)] + 0.01 * np.eye(4), kernel[cells])
    covariance, samples = kernel - kernel[:, cells] @ gains, belief.samples(20_000)
    assert belief.mean() == pytest.approx(rewards @ gains, abs=1e-5)
    assert belief.variance == pytest.approx(covariance.diagonal(), abs=1e-5)
    assert samples.mean(axis=0) == pytest.approx(rewards @ gains, abs=0.03)
    assert np.cov(samples.T) == pytest.approx(covariance, abs=0.04)


def test_history_features_ignore_the_order_of_observations(rng):
    particles, rewards = rng.normal(size=(3, 6)), [0.2, -0.4, 1.0]
    likelihood = stats.norm.pdf(np.c_[rewards], particles).prod(axis=0)
    for order in permutations(range(3)):
        misfits, z = np.zeros((2, 6))
        for cell in order:
            reweigh(particles[cell], rewards[cell], 1.0, misfits, z)
        assert z == pytest.approx(likelihood / likelihood.sum())


def test_a_prospect_is_the_best_reward_less_the_way_there(rng):
    fields, places = rng.normal(size=(36, 4)), np.array(list(np.ndindex(6, 6)))
    costs = TRAVEL_COST * abs(places[:, None] - places).sum(axis=2)
    found = prospects(fields, load_task("reward-field", {"size": 6}).successors())
    assert found == pytest.approx((fields - costs[:, :, None]).max(axis=1))


def test_every_planner_finds_high_ground_and_wandering_does_not():
    models = {name: (name, {"simulations": 30}) for name in ("bamcp-values", "bamcp")}
    models |= {"thompson": ("thompson", {}), "committed": ("thompson-committed", {"commitment": 3})}
    task = load_task("reward-field", {"size": 12, "steps": 30})
    table = contrast(paired_returns(task, {"random": ("random", {})} | models, range(16)))
    assert (table.lead < -2 * table.lead_sem)[1:].all()
