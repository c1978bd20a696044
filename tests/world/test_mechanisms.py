"""Each mechanism on the real engine, with a known outcome."""

import math
from collections import Counter
from contextlib import closing, contextmanager
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from PIL import Image

import visforage
from visforage.engine.affinity import Together
from visforage.engine.process import Pose
from visforage.errors import InputError, VisforageError
from visforage.stimuli.drawn import DIMENSIONS, FEATURES
from visforage.world import foragers
from visforage.world.ecology import Life
from visforage.world.mechanisms import mechanisms_of
from visforage.world.niche import build_niche
from visforage.world.tally import Tally
from visforage.world.world import World, observe

STAY, FORWARD = 0, 3
NONE = {"initial": 0, "refill_tics": None}
EMPTY = {"nourishment": NONE, "poison": NONE, "satiety.drain_per_tic": 0}


@contextmanager
def living(scenario, overrides=None, seed=0, size=(80, 60)):
    with closing(World(build_niche(scenario, overrides), size)) as world, Together([world.engine]):
        world.reset(np.random.default_rng(seed))
        yield world


def ahead(world, distance):
    x, y, heading = world.pose
    return x + distance * math.cos(math.radians(heading)), y + distance * math.sin(
        math.radians(heading)
    )


def walk(world, steps, action=FORWARD):
    for _ in range(steps):
        world.step(action)


def view(world):
    return observe([world])["image"][0].astype(float)


def born(niche, seed):
    mechanisms = [make() for make in mechanisms_of(niche.scenario)]
    return Life(niche, "training", np.random.default_rng(seed), Pose(0, 0, 0), mechanisms)


def test_an_obstacle_blocks_and_a_distractor_changes_nothing():
    settings = {**EMPTY, "arena": {"start_range": 0, "item_range": 7000}, "obstacles.count": 1}
    ends = {}
    with living("apples", settings) as world:
        for role in (None, "distractor", "obstacle"):
            world.reset(np.random.default_rng(0))
            for distance, turn in [(150, n * math.tau / 24) for n in range(24 * bool(role))]:
                world.life.spawn_prop(
                    "rock", role, (distance * math.cos(turn), distance * math.sin(turn))
                )
            walk(world, 1)
            seen = view(world)
            walk(world, 25)
            ends[role] = world.pose, world.life.satiety, world.life.pickups, seen
    assert ends["distractor"][:3] == ends[None][:3] and math.hypot(*ends[None][0][:2]) > 600
    assert math.hypot(*ends["obstacle"][0][:2]) < 150 - 30 and not ends["obstacle"][2]
    assert np.abs(ends["distractor"][3] - ends[None][3]).max() > 50


def test_nothing_is_born_inside_an_obstacle():
    niche = build_niche("obstacles", {"obstacles.count": 150, "nourishment.initial": 500})
    for life in (born(niche, seed) for seed in range(5)):
        rocks = np.array([prop[3:] for prop in life.props.values()])
        others = np.array([(0, 0), *(item[3:] for item in life.items.values())])
        assert np.abs(rocks[:, None] - others).max(2).min() >= 36


def test_a_predator_closes_in_and_injures_a_motionless_agent():
    hunter = {"count": 1, "sight_degrees": 360, "sight_distance": 600, "roam_speed": 0}
    with living("predators", {**EMPTY, "predators": hunter}) as world:
        life, distances, dark = world.life, [], []
        life.move(life.props[1], *ahead(world, 400))
        while not life.injuries:
            world.step(STAY)
            distances.append(world.props_in_view()["predator_distance"])
            dark.append((view(world).max(2) < 60).sum())
        assert (
            np.diff(distances[:-1]) == pytest.approx(-16, abs=0.01) and dark[-1] > 20 * dark[0] > 0
        )
        assert life.satiety == 75 and life.costs == {"injury": 25}
        first = life.tics
        while not life.over:
            world.step(STAY)
        assert (
            life.starved
            and life.injuries == 4
            and life.tics - first == pytest.approx(3 * 72, abs=4)
        )


def test_a_predator_that_cannot_see_the_agent_roams_the_arena():
    niche = build_niche("predators", {**EMPTY, "predators": {"count": 20, "sight_distance": 0}})
    life = born(niche, 0)
    start = np.array([prop[3:] for prop in life.props.values()])
    for _ in range(500):
        life.prepare()
    end = np.array([prop[3:] for prop in life.props.values()])
    assert np.median(np.hypot(*(end - start).T)) > 300 and np.abs(end).max() < 1050


def test_a_patch_depletes_and_regrows():
    patch = {"count": 1, "capacity": 5, "regrow_tics": 400, "radius": 100}
    with living("patches", {**EMPTY, "patches": patch, "arena.item_range": 300}) as world:
        life = world.life
        first = np.array([item[3:] for item in life.items.values()])
        assert len(first) == 5
        while life.items:
            world.step(foragers.nearest(world).argmax())
        counts = []
        for _ in range(7):
            walk(world, 100, STAY)
            counts.append(len(life.items))
        assert counts == [1, 2, 3, 4, 5, 5, 5]
        assert all(math.dist(item[3:], first.mean(0)) < 200 for item in life.items.values())


def test_walking_costs_and_turning_does_not():
    with living("apples", {**EMPTY, "satiety.move_cost_per_tic": 0.25}) as world:
        for action in range(9):
            world.step(action)
        assert world.life.satiety == 100 - 6 and world.life.costs == {"movement": 6}


def test_items_can_be_moved_removed_and_revalued():
    with living("apples", EMPTY) as world:
        life = world.life
        gone, moved = life.spawn("red", 10, ahead(world, 100)), life.spawn("red", 10, (5000, 5000))
        walk(world, 1, STAY)
        life.remove(gone)
        life.revalue(life.move(moved, *ahead(world, 200)), -7)
        walk(world, 15)
        assert [(each.item.id, each.value) for each in life.pickups] == [(moved.id, -7)]
        with pytest.raises(InputError, match="Did you mean 'red'"):
            life.spawn("rde", 1)
        for _ in range(1000):
            life.spawn("red", 1)
        with pytest.raises(VisforageError, match="Spread the changes"):
            world.step(STAY)


def test_light_contrast_blur_and_noise():
    def seen(**changes):
        with living("apples", {"view": changes}) as world:
            return view(world)

    plain = seen()
    assert np.abs(seen(light=0.5) - plain / 2).max() <= 1
    assert np.abs(seen(contrast=0.25) - (127.5 + (plain - 127.5) / 4)).max() <= 1
    blurred = seen(blur=2)
    assert blurred.mean() == pytest.approx(plain.mean(), abs=0.5)
    assert np.abs(np.diff(blurred, axis=0)).max() < np.abs(np.diff(plain, axis=0)).max() / 3
    assert (seen(noise=0.02) - plain)[40:].std() == pytest.approx(0.02 * 255, rel=0.05)
    assert np.array_equal(seen(noise=0.02), seen(noise=0.02))


def test_fog_fades_items_with_distance():
    with living("apples", {**EMPTY, "view.fog_distance": 400}, size=(320, 240)) as world:
        left = []
        for distance in (100, 400, 1000):
            item = world.life.spawn("red", 1, ahead(world, distance))
            walk(world, 1, STAY)
            image = view(world)
            left.append((image[..., 0] - image[..., 2]).max() / 190)  # how red it is in clear air
            world.life.remove(item)
        assert left == pytest.approx(np.exp(-np.array([100, 400, 1000]) / 400), abs=0.12)


def test_own_ground_and_sky_travel_with_a_run(tmp_path, make_agent):
    for name, colour in {"ground": (200, 100, 0), "sky": (0, 0, 90)}.items():
        Image.new("RGB", (30, 50), colour).save(tmp_path / f"{name}.png")
    settings = {f"arena.{name}.path": tmp_path / f"{name}.png" for name in ("ground", "sky")}
    run = make_agent("default", settings).run.path.rename(tmp_path / "moved")
    for file in tmp_path.glob("*.png"):
        file.unlink()
    with living(visforage.load(run).run.niche()) as world:
        assert (view(world)[-1] == (200, 100, 0)).all() and (view(world)[0] == (0, 0, 90)).all()


def test_props_appear_beside_held_out_exemplars():
    settings = {"stimuli.jitter.hue": 5, "stimuli.exemplars": 2, "stimuli.held_out": 1}
    niche = build_niche("obstacles", {**settings, "distractors": {"count": 1, "looks": ["green"]}})
    assert {look: len(each) for look, each in niche.sprites["held-out"].items()} == dict.fromkeys(
        ["red", "blue", "green", "rock"], 1
    )


def test_a_hidden_rule_is_drawn_fairly_and_never_shows_in_the_looks():
    niche = build_niche("apples-hidden")
    rules = [born(niche, seed).variables["rule"] for seed in range(400)]
    assert set(rules) == {0, 1} and 0.42 < np.mean(rules) < 0.58
    with living("apples-reversal", {"satiety.drain_per_tic": 0}) as world:
        life, switches, rule = world.life, [0], world.life.variables["rule"]
        while life.tics < 3000:
            world.step(foragers.nearest(world).argmax())
            items = [*life.items.values(), *(each.item for each in life.eaten)]
            assert Counter(item.kind.look for item in items) == {"red": 30, "blue": 30}
            if life.variables["rule"] != rule:
                switches, rule = [*switches, life.tics], 1 - rule
            assert all(
                (item.kind.value > 0) == ((item.kind.look == "red") == rule) for item in items
            )
        assert len(life.pickups) > 30 and len(switches) > 4
        assert all(350 <= length <= 708 for length in np.diff(switches))


def test_outcomes_can_be_probabilistic_and_drift():
    many = {"nourishment.initial": 2000, "poison.initial": 2000, "satiety.drain_per_tic": 0}
    life = born(
        build_niche("apples-hidden", {**many, "rule": {"reliability": 0.9, "drift": 0.1}}), 1
    )
    chances = []
    for _ in range(12):
        red = [item.kind.value > 0 for item in life.items.values() if item.kind.look == "red"]
        chances.append(life.variables["rule"])
        assert (
            np.mean(red) == pytest.approx(chances[-1], abs=0.04)
            and 0.1 - 1e-9 <= chances[-1] <= 0.9
        )
        for _ in range(9):
            life.advance([])
            life.prepare()
    assert 0.03 < np.diff(chances).std() < 0.15


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_the_chance_of_nourishment_grows_with_the_hidden_features(dimensions):
    many = {"nourishment.initial": 2700, "poison.initial": 2700, "rule.dimensions": dimensions}
    life = born(build_niche("features", many), 0)
    wanted = {
        names[int(digit) - 1]
        for name, names in zip(DIMENSIONS, FEATURES, strict=True)
        if (digit := life.variables[f"rule_{name}"])
    }
    present = np.array(
        [len(wanted & set(item.kind.look.split("-"))) for item in life.items.values()]
    )
    good = np.array([item.kind.value > 0 for item in life.items.values()])
    assert len(wanted) == dimensions
    for count in range(dimensions + 1):
        assert good[present == count].mean() == pytest.approx(
            0.2 + 0.6 * count / dimensions, abs=0.07
        )


def test_mushrooms_come_from_a_chinese_restaurant_process():
    niche = build_niche("mushrooms")
    lives = [born(niche, seed) for seed in range(150)]
    expected = sum(2 / (2 + n) for n in range(54))
    assert np.mean([life.variables["clusters"] for life in lives]) == pytest.approx(
        expected, rel=0.08
    )
    agree = {True: [], False: []}
    for life in lives:
        for a, b in pairwise(item.kind for item in life.items.values()):
            agree[a.look == b.look].append(a.value == b.value)
    assert np.mean(agree[True]) > 0.88 and np.mean(agree[False]) < 0.7


def test_the_early_share_gives_nothing_for_luck():
    niche, tally = build_niche("apples-hidden"), Tally()
    for seed in range(30):  # always red: lucky lives eat twenty, and unlucky ones three
        life = born(niche, seed)
        red = [item.id for item in life.items.values() if item.kind.look == "red"]
        for item in red[: 20 if life.variables["rule"] else 3]:
            life.advance([(1, item)])
        tally.add(life)
    assert tally.early_share == 0.5 and tally.nourishment_share > 0.75
    short = {"scenario": "apples-hidden", "overrides": {"time_limit_tics": 400}, "lives": 40}
    fixed, learning = (
        visforage.evaluate(policy=name, **short) for name in ("one-colour", "first-bite")
    )
    assert fixed.early_share < 0.6 and learning.early_share > 0.75


@pytest.mark.parametrize(
    ("scenario", "overrides", "message"),
    [
        ("apples-hidden", {"poison.looks": ["blue", "green"]}, "as many looks"),
        ("apples-hidden", {"rule.kind": "features"}, "27 looks"),
        ("apples-hidden", {"patches.count": 1}, "give it away"),
        ("apples-hidden", {"rule.block_tics": [9, 3]}, "Swap them"),
        ("features", {"rule.drift": 0.1}, "belongs to the kind swap"),
        ("obstacles", {"obstacles.count": 1000}, "has room for 165 obstacles"),
        ("predators", {"predators.looks": ["wolfe"]}, "'wolfe' is not a class"),
        ("apples", {"arena.sky.path": "absent.png"}, r"absent\.png"),
    ],
)
def test_impossible_niches_are_refused(scenario, overrides, message):
    with pytest.raises(InputError, match=message):
        build_niche(scenario, overrides)


def some(**choices):
    return st.fixed_dictionaries({}, optional={k: st.sampled_from(v) for k, v in choices.items()})


@settings(max_examples=20)
@given(
    scenario=st.sampled_from(["apples", "gabors", "apples-reversal", "mushrooms"]),
    walls=st.sampled_from([128, 700, 16000]),
    reach=st.floats(0.01, 1),
    changes=st.fixed_dictionaries(
        {
            "nourishment": some(initial=[0, 1, 900], refill_tics=[None, 1]),
            "obstacles": some(count=[1, 40]),
            "distractors": some(count=[1, 600], looks=[["wolf", "rock"]]),
            "predators": some(count=[1, 200], chase_speed=[0, 50], roam_speed=[50]),
            "patches": some(count=[0, 3], radius=[36, 16000], regrow_tics=[1]),
            "view": some(fog_distance=[50, 1e9], blur=[0.01, 32], light=[0, 10]),
            "step_tics": st.sampled_from([1, 16]),
        }
    ),
)
def test_whatever_validates_starts_in_the_engine(scenario, walls, reach, changes):
    arena = {"wall_distance": walls, "item_range": reach * (walls - 32), "start_range": walls - 32}
    try:
        valid = visforage.load_scenario(scenario, {**changes, "arena": arena})
    except InputError:
        assume(False)
    with living(valid) as world:
        while not world.life.over and world.life.tics < 48:
            assert 0 <= world.step(FORWARD) <= 1
        assert max(map(abs, world.pose[:2])) < walls and view(world).shape == (60, 80, 3)
