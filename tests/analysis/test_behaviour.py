import numpy as np
import pytest
from statsmodels.duration.survfunc import SurvfuncRight

import visforage
from visforage import analysis
from visforage.analysis import TooLittleData, lifespans


def test_survival_censors_time_outs_as_statsmodels_does(with_tables):
    rng = np.random.default_rng(0)
    tics, died = rng.integers(1, 30, 80), rng.random(80) < 0.6
    lives = {"lifespan_tics": tics, "outcome": np.where(died, "starved", "timed out")}
    curve = analysis.survival_curve(with_tables(lives=lives)).set_index("tic")
    expected = SurvfuncRight(tics, died)
    np.testing.assert_allclose(curve["alive"][expected.surv_times], expected.surv_prob)
    np.testing.assert_allclose(curve["at_risk"][expected.surv_times], expected.n_risk)
    assert curve.dropna().eval("low <= alive <= high").all()


def test_lives_that_all_time_out_stay_alive(with_tables):
    lives = {"lifespan_tics": [500] * 4, "outcome": "timed out"}
    assert list(analysis.survival_curve(with_tables(lives=lives))["alive"]) == [1, 1]


def test_preference_is_relative_to_time_in_the_arena(with_tables):
    items = {"life": 0, "item": [1, 2, 3], "tic": [0, 0, 50], "look": ["a", "b", "b"]}
    made = with_tables(
        items={**items, "item_value": [10, -5, -5]},
        pickups={"life": 0, "item": [1, 2], "tic": [20, 30]},
        lives={"life": [0], "lifespan_tics": [100]},
    )
    table = analysis.pickup_frequency(made)
    assert list(table["class"]) == ["b -5", "a +10"]
    np.testing.assert_allclose(table[["share", "available_share"]], [[0.5, 0.8], [0.5, 0.2]])
    np.testing.assert_allclose(table["preference"], [0.625, 2.5])


def test_scripted_foragers_show_their_known_habits(tmp_path):
    def forage(policy):
        limit = {"time_limit_tics": 500}
        made = visforage.record(policy=policy, out=tmp_path / policy, lives=12, overrides=limit)
        poison = analysis.pickup_frequency(made).query("item_value < 0")
        return made, poison["share"].sum() / poison["available_share"].sum()

    (choosy, avoided), (_, blind) = forage("nearest"), forage("indiscriminate")
    assert avoided < 0.5 and blind == pytest.approx(1, abs=0.3)
    efficiency = analysis.path_efficiency(choosy)["efficiency"]
    assert efficiency.median() > 0.9 and efficiency.max() <= 1 + 1e-9
    waste = analysis.wasted_nourishment(choosy)
    assert waste["wasted_share"].iloc[0] < waste["wasted_share"].iloc[-1]
    expected = visforage.evaluate(policy="nearest", lives=12, overrides={"time_limit_tics": 500})
    assert waste["wasted"].sum() / waste["eaten"].sum() == pytest.approx(expected.wasted_share)


def test_a_leg_runs_from_one_meal_to_the_next(with_tables):
    steps = {"life": 0, "step": range(6), "x": [0, 3, 3, 3, 3, 9], "y": [0, 0, 4, 5, 6, 9]}
    made = with_tables(
        steps={**steps, "nourishment_eaten": [0, 1, 0, 1, 0, 0]}, pickups={"item_value": [10]}
    )
    legs = analysis.path_efficiency(made)
    np.testing.assert_allclose(legs[["straight", "travelled"]], [[5, 7], [2, 2]])


def test_standing_still_leaves_unvisited_bins_empty(with_tables):
    steps = {"life": [0, 0, 1, 1, 0], "satiety": [100, 99, 98, 97, 5], "action": [0, 1, 3, 6, 4]}
    table = analysis.standing_still(with_tables(steps=steps), bins=3)
    np.testing.assert_array_equal(table["still"], [0, np.nan, 0.5])
    np.testing.assert_array_equal(table["still_sem"], [np.nan, np.nan, 0.5])
    assert list(table["steps"]) == [1, 0, 4] and table["motionless"][2] == 0.25


def test_references_are_measured_in_the_niche_and_then_cached(monkeypatch):
    scenario = visforage.load_scenario("apples", {"satiety.start": 20, "time_limit_tics": 80})
    table = analysis.reference_lifespans(scenario, lives=4)
    means = table.set_index("forager")["lifespan_mean"]
    assert means["idle"] == 40 < means["nearest"]
    monkeypatch.delattr(lifespans, "evaluate_policy")
    assert analysis.reference_lifespans(scenario, lives=4).equals(table)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (analysis.pickup_frequency, "no pickups"),
        (analysis.wasted_nourishment, "No nourishment was eaten"),
        (analysis.path_efficiency, "No nourishment was eaten"),
    ],
)
def test_no_pickups_is_named(idle, function, message):
    with pytest.raises(TooLittleData, match=message):
        function(idle)


def test_references_cached_at_one_budget_do_not_serve_another(monkeypatch):
    scenario = visforage.load_scenario("apples", {"time_limit_tics": 40})
    lives = []
    for steps in (1, 100):
        monkeypatch.setattr("visforage.analysis.lifespans._REFERENCE_STEPS", steps)
        lives.append(analysis.reference_lifespans(scenario)["lives"].sum())
    assert lives[0] < lives[1]
