from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

import visforage
from visforage.analysis import (
    TooLittleData,
    fasting_return,
    regress,
    step_variables,
    value_regression,
)
from visforage.errors import InputError

NAMES = ["a", "b", "c"]
QUICK = {"bootstraps": 200, "shifts": 19}


def signals(lives=60, steps=200, memory=0.9, seed=0):
    """Independent autocorrelated signals of variance 1, in lives of unequal length."""
    rng = np.random.default_rng(seed)
    life = np.repeat(np.arange(lives), rng.integers(steps // 2, steps * 3 // 2, lives))
    noise = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=(4, len(life))))
    table = pd.DataFrame(noise.T, columns=[*NAMES, "noise"]).assign(life=life)
    return table.assign(step=table.groupby("life").cumcount())


def planted(**options):
    return signals(**options).eval("value = 5 + 2 * a - b + noise")


def test_planted_coefficients_are_recovered_and_agree_with_statsmodels():
    table = planted()
    summary, found = regress(table, "value", NAMES)
    clusters = {"cov_type": "cluster", "cov_kwds": {"groups": table["life"]}}
    ols = sm.OLS(table["value"], sm.add_constant(table[NAMES])).fit(**clusters)
    np.testing.assert_allclose([*summary["intercept"], *found["coefficient"]], ols.params)
    np.testing.assert_allclose(found["coefficient"], [2, -1, 0], atol=0.1)
    np.testing.assert_allclose(found["high"] - found["low"], 2 * 1.96 * ols.bse[1:], rtol=0.15)
    np.testing.assert_allclose(found["unique_r2"], [4 / 6, 1 / 6, 0], atol=0.04)
    assert summary["r2"][0] == pytest.approx(5 / 6, abs=0.02)
    assert summary["p"][0] == 0.01 and abs(summary["null_r2"][0]) < 0.02


def test_r2_is_cross_validated_by_life():
    table = planted(lives=6, steps=40)
    folds = {"groups": table["life"], "cv": LeaveOneGroupOut()}
    predicted = cross_val_predict(LinearRegression(), table[NAMES], table["value"], **folds)
    r2 = regress(table, "value", NAMES, **QUICK).summary["r2"][0]
    assert r2 == pytest.approx(r2_score(table["value"], predicted))


def test_independent_autocorrelated_signals_explain_nothing():
    tables = (signals(lives=30, steps=100, memory=0.97, seed=seed) for seed in range(40))
    fits = [regress(table, "noise", NAMES, **QUICK) for table in tables]
    summary, found = (pd.concat(each) for each in zip(*fits, strict=True))
    assert -0.08 < summary["r2"].mean() < 0 and summary["r2"].max() < 0.1
    assert (summary["p"] <= 0.05).mean() <= 0.15
    assert 0.85 < ((found["low"] < 0) & (found["high"] > 0)).mean() < 1


def test_shared_variance_is_nobodys_unique_share():
    found = regress(planted().eval("c = a + 0.01 * c"), "value", NAMES, **QUICK).coefficients
    assert abs(found["unique_r2"][0]) < 0.01 and found["alone_r2"][0] > 0.6


def test_the_noise_ceiling_counts_departures_from_a_moving_average():
    table = signals(memory=0).eval("value = sin(step / 30) * 2 + noise")
    ceiling = regress(table, "value", NAMES, **QUICK).summary["noise_ceiling"][0]
    assert ceiling == pytest.approx(1 - 0.8 / table["value"].var(), abs=0.01)


@given(st.floats(1e-3, 1e3), st.floats(-1e3, 1e3), st.integers(0, 99))
def test_units_and_row_order_do_not_matter(scale, offset, seed):
    table, options = planted(lives=5, steps=30), {"bootstraps": 2, "shifts": 1}
    changed = table.assign(a=table["a"] * scale + offset).sample(frac=1, random_state=seed)
    before, after = (regress(each, "value", NAMES, **options) for each in (table, changed))
    np.testing.assert_allclose(
        after.coefficients["coefficient"] * [scale, 1, 1], before.coefficients["coefficient"], 1e-6
    )
    measures = ["r2", "noise_ceiling"]
    np.testing.assert_allclose(after.summary[measures], before.summary[measures], 1e-6)


def test_the_time_to_nourishment_is_censored_after_the_last_meal(idle, with_tables):
    meals = {
        "life": 0,
        "step": [2, 2, 4, 6],
        "tic": [9, 11, 18, 26],
        "item_value": [10, 20, -5, 10],
    }
    table = step_variables(with_tables(pickups=meals))
    first = table.query("life == 0")[:9]
    np.testing.assert_array_equal(
        first["tics_to_nourishment"], [9, 5, 1, 14, 10, 6, 2, np.nan, np.nan]
    )
    assert list(first["tics_since_nourishment"]) == [0, 4, 8, 1, 5, 9, 13, 2, 6]
    assert table.query("life == 1")["tics_to_nourishment"].isna().all()


@pytest.mark.parametrize(
    "changes", [{"satiety.start": 100}, {"satiety.drain_per_tic": 0.7, "step_tics": 3}]
)
def test_the_fasting_return_is_what_an_idle_forager_realises(tmp_path, changes):
    changes = {**changes, "arena.item_range": 7000}
    made = visforage.record(policy="idle", out=tmp_path, lives=2, overrides=changes)
    table = step_variables(made)
    np.testing.assert_allclose(table["realised_return"], table["fasting_return"], atol=1e-9)
    assert table["realised_return"].max() > 10


def test_a_body_that_never_drains_keeps_its_reward():
    scenario = visforage.load_scenario("apples", {"satiety.drain_per_tic": 0})
    assert fasting_return(np.array([50.0]), scenario, 0.9) == pytest.approx([5])


@pytest.fixture
def short_sighted(recording):
    """The recording at a discount whose horizon fits into its short lives."""
    return replace(recording, about=recording.about.model_copy(update={"discount": 0.95}))


def test_returns_are_censored_before_a_time_out(short_sighted):
    recording = short_sighted
    life = recording.lives.query("outcome == 'timed out'")["life"].iloc[0]
    steps = step_variables(recording).query(f"life == {life}")
    weights = recording.about.discount ** np.arange(len(steps))
    assert steps["realised_return"].iloc[0] == pytest.approx(steps["reward"] @ weights)
    assert steps["realised_return"].iloc[-20:].isna().all()


def test_the_example_agents_value_follows_satiety_and_a_users_column(agent, tmp_path):
    recording = visforage.record(agent, tmp_path, lives=16)
    own = visforage.load_recording(recording.path)
    own.steps["twice_value"] = 2 * own.steps["value"]
    found = value_regression(own, ["twice_value"], "value", **QUICK).coefficients
    assert found["coefficient"][0] == pytest.approx(0.5)
    summary, found = value_regression(recording, **QUICK)
    assert list(summary["target"]) == ["value", "realised_return", "value_above_fasting"]
    assert summary["r2"][0] > 0.5 and found["low"][0] > 0
    assert (summary["steps"] + summary["censored_steps"] == len(recording.steps)).all()


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda t: t.query("life == 0"), TooLittleData, "only one life"),
        (lambda t: t.assign(b=0.1), TooLittleData, "b is constant"),
        (lambda t: t.assign(value=3), TooLittleData, "value is constant"),
        (lambda t: t.assign(c=t["a"] * 2), TooLittleData, "a and c are collinear"),
        (lambda t: t.assign(c=np.nan), TooLittleData, "c is missing at every step"),
        (lambda t: t.assign(c=np.inf), InputError, "c has infinite values"),
        (lambda t: t.assign(c="red"), InputError, "c is not numeric"),
        (lambda t: t.drop(columns="life"), InputError, "no column 'life'"),
    ],
)
def test_unusable_data_is_named(change, error, message):
    with pytest.raises(error, match=message):
        regress(change(planted(lives=5, steps=20)), "value", NAMES)


def test_no_pickups_is_named(idle):
    with pytest.raises(TooLittleData, match="no nourishment was eaten"):
        value_regression(idle)
