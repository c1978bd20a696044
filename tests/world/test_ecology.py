from collections import Counter
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import visforage
from visforage.engine.affinity import Together
from visforage.engine.process import Pose
from visforage.world import foragers
from visforage.world.ecology import Life
from visforage.world.mechanisms import mechanisms_of
from visforage.world.niche import build_niche, stimuli_of
from visforage.world.world import World


def niche_with(**groups):
    return build_niche("apples", groups)


def life_of(niche, seed=0, exemplars="training"):
    mechanisms = [make() for make in mechanisms_of(niche.scenario)]
    return Life(niche, exemplars, np.random.default_rng(seed), Pose(0, 0, 0), mechanisms)


def item_worth(life, value):
    return next(item.id for item in life.items.values() if item.kind.value == value)


@pytest.fixture(scope="module")
def world():
    with closing(World(build_niche("apples"))) as world:
        yield world


@given(
    seed=st.integers(0, 2**32),
    start=st.floats(1, 60),
    headroom=st.floats(0, 60),
    drain=st.floats(0, 2),
    step_tics=st.integers(1, 16),
    time_limit=st.integers(1, 400),
    reach=st.floats(100, 600),
    move_cost=st.sampled_from([0, 0.3]),
    activity_cost=st.sampled_from([0, 0.2]),
    rule=st.sampled_from([None, {"reliability": 0.7, "block_tics": [5, 40], "drift": 0.2}]),
    predators=st.integers(0, 5),
)
def test_the_ledger_balances_in_every_life(
    world,
    seed,
    start,
    headroom,
    drain,
    step_tics,
    time_limit,
    reach,
    move_cost,
    activity_cost,
    rule,
    predators,
):
    satiety = {"start": start, "ceiling": start + headroom, "drain_per_tic": drain}
    changes = {"satiety": satiety, "step_tics": step_tics, "time_limit_tics": time_limit}
    changes |= {"satiety.move_cost_per_tic": move_cost, "rule": rule}
    changes |= {"predators": {"count": predators, "looks": ["blue"], "sight_distance": 60}}
    scenario = visforage.load_scenario("apples", {**changes, "arena.item_range": reach})
    world.niche, world._mechanisms = (
        replace(world.niche, scenario=scenario),
        mechanisms_of(scenario),
    )
    pickups = []
    with Together([world.engine]):
        world.reset(np.random.default_rng(seed))
        while not world.life.over:
            assert (
                0 <= world.step(foragers.indiscriminate(world).argmax(), activity_cost) <= 1 + 1e-9
            )
            assert 0 <= world.life.satiety <= start + headroom
            pickups += world.life.eaten
    life = world.life
    intake, waste = sum(each.intake for each in pickups), sum(each.waste for each in pickups)
    lost = life.drain + sum(life.costs.values())
    assert start + intake - waste - lost == pytest.approx(life.satiety, abs=1e-6)
    assert (life.tics - 1) * drain - 1e-6 <= life.drain <= life.tics * drain + 1e-5
    assert life.starved != life.timed_out and life.tics <= time_limit
    assert len({each.item.id for each in pickups}) == len(pickups)


def test_a_step_worked_by_hand():
    life = life_of(niche_with(satiety={"start": 90}))
    reward = life.advance([(2, item_worth(life, 30)), (4, item_worth(life, -5))])
    assert reward == pytest.approx((89.5 + 99.5 + 99 + 93.5) / 400)
    assert [(each.tic, each.value, each.waste) for each in life.pickups] == [
        (2, 30, 19.5),
        (4, -5, 0),
    ]
    assert (life.satiety, life.tics) == (93.5, 4)


def test_nothing_is_eaten_after_a_fatal_bite():
    life = life_of(niche_with(satiety={"start": 3}))
    life.advance([(2, item_worth(life, -5)), (3, item_worth(life, 50))])
    assert (life.starved, life.tics, life.satiety) == (True, 2, 0)
    assert [(each.value, each.intake) for each in life.pickups] == [(-5, -2.5)]


@pytest.mark.parametrize(("drain", "tics"), [(0.5, 200), (0.1, 1000), (0.3, 334), (7, 15)])
def test_starvation_comes_at_the_exact_tic(drain, tics):
    life = life_of(niche_with(satiety={"drain_per_tic": drain}))
    while not life.over:
        life.advance([])
    assert life.tics == tics


def test_refill_follows_its_settings():
    life = life_of(
        niche_with(
            satiety={"drain_per_tic": 0},
            nourishment={"initial": 0, "refill_tics": 3},
            poison={"initial": 2, "refill_tics": 10, "most": 5},
        )
    )
    for _ in range(30):
        life.advance([])
        life.prepare()
    assert Counter(item.kind.look for item in life.items.values()) == {"red": 40, "blue": 5}


def test_what_spawns_is_the_diversity_asked_for():
    niche = build_niche(
        "gabors",
        {
            "nourishment": {"classes": 2, "initial": 3000},
            "poison": {"classes": 3, "initial": 3000},
            "arena.item_range": 3000,
            "stimuli": {
                "exemplars": 7,
                "held_out": 3,
                "jitter": {"orientation": 10, "contrast": 0.2},
            },
        },
    )
    stimuli = stimuli_of(niche.scenario)
    seen = {}
    for kind, per_class in {"training": 7, "held-out": 3}.items():
        items = life_of(niche, exemplars=kind).items.values()
        assert all(stimuli.looks[stimuli.look[item.sprite]] == item.kind.look for item in items)
        sprites = sorted({item.sprite for item in items})
        looks = Counter(stimuli.looks[look] for look in stimuli.look[sprites])
        assert looks == dict.fromkeys(
            ["0-low", "0-high", "90-low", "90-high", "135-low"], per_class
        )
        assert set(stimuli.held_out[sprites]) == {kind == "held-out"}
        hue, contrast, noise, orientation = np.abs(stimuli.jitter[sprites]).max(0)
        assert (hue, noise) == (0, 0) and 0.1 < contrast <= 0.2 and 5 < orientation <= 10
        seen[kind] = {stimuli.images[sprite].tobytes() for sprite in sprites}
        values = Counter(item.kind.value for item in items)
        assert len(values) == 10 and all(500 < count < 700 for count in values.values())
    assert len(seen["training"]) == 35 and not seen["training"] & seen["held-out"]


@pytest.mark.parametrize(
    ("policy", "lives", "low", "high"),
    [("idle", 20, 200, 200), ("random", 100, 202, 215), ("indiscriminate", 60, 430, 583)],
)
def test_reference_lifespans(policy, lives, low, high):
    assert low <= visforage.evaluate(policy=policy, lives=lives).lifespan_mean <= high


def test_the_nearest_forager_lives_long_on_nourishment():
    result = visforage.evaluate(policy="nearest", lives=12)
    assert result.lifespan_mean > 1000 and result.nourishment_share > 0.8
