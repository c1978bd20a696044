import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

from visforage.trials.choices import read_choices
from visforage.trials.learners.choice_model import Shape
from visforage.trials.learners.features import STIMULI, rule_prior, update_posterior
from visforage.trials.likelihood import Likelihood
from visforage.trials.models import MODELS
from visforage.trials.simulation import simulate
from visforage.trials.tasks.stimulus import PATTERNS, PLACE_VALUES, SIZES

RULE_LEARNERS = ["bayesian-rules", "feature-rl", "random-sht", "value-sht", "full-sht", "mixture"]
AUTHORS_NAMES = {
    "eta_s": "eta_selected",
    "eta_r": "eta_random",
    "betaStay": "beta_stay",
    "thetaStay": "theta_stay",
    "wl": "smaller",
    "wh": "larger",
    "betaSwitch": "beta_switch",
    "betaTest": "beta_test",
    "thetaTest": "theta_test",
    "kChoice": "extra",
}


@pytest.fixture(scope="module")
def people(reference_data):
    groups = read_choices(reference_data / "song_human_102games_reconstructed.csv", STIMULI)
    return {int(group.key["workerId"]): group for group in groups}


@st.composite
def games(draw):
    announced, rows = draw(st.integers(0, 3)), []
    for _ in range(draw(st.integers(1, 6))):
        choice, fill = draw(st.integers(0, 63)), draw(st.sampled_from(list(PATTERNS[SIZES == 3])))
        built = np.where(PATTERNS[choice], PATTERNS[choice], fill) @ PLACE_VALUES
        rows.append([choice, draw(st.integers(0, 1)), announced, built, 0])
    return np.array(rows, float)


def predict(name, game, **values):
    return MODELS[name].probabilities(MODELS[name].theta(values), game, Shape(64, 1, len(game)))


@pytest.mark.parametrize(
    ("name", "file", "total", "tolerance"),
    [
        ("feature-rl", "featureRL*", 7094.5725, 1e-4),
        ("random-sht", "*RandomSwitch*", 6009.66, 0.005),
        ("value-sht", "*DecayEpsilon*", 4965.09, 0.005),
        ("full-sht", "*ThresonTest*", 4465.09, 0.005),
    ],
)
def test_human_choices_at_the_authors_parameters(
    reference_data, people, name, file, total, tolerance
):
    (path,) = (reference_data / "song2022_fits").glob(file)
    names = AUTHORS_NAMES | ({"decay": "decay_switch"} if "sht" in name else {})
    fitted = pd.read_csv(path, index_col="workerId").drop(columns="negllh").rename(columns=names)
    model = MODELS[name]
    nlls = [
        Likelihood(model, people[n])(model.theta(row.to_dict())) for n, row in fitted.iterrows()
    ]
    assert sum(nlls) == pytest.approx(total, abs=tolerance)


def test_the_bayesian_learner_matches_the_authors(reference_data, people):
    expected = pd.read_csv(reference_data / "song_reference_nll.csv").query(
        "model == 'bayes_beta10'"
    )
    model = MODELS["bayesian-rules"]
    found = [Likelihood(model, people[n])(model.theta({"beta": 10})) for n in expected.workerId]
    assert found == pytest.approx(expected.nll.tolist(), abs=1e-5)


def test_one_reward_favours_the_features_shown():
    posterior = np.empty(64)
    rule_prior(1, 0.0, 0.0, posterior)
    update_posterior(posterior, int(PLACE_VALUES.sum()), 1.0)
    assert posterior[PLACE_VALUES] == pytest.approx(2 / 9)
    assert sorted(posterior[SIZES == 1])[:6] == pytest.approx([1 / 18] * 6)


@given(st.sampled_from(RULE_LEARNERS), games(), st.randoms(use_true_random=False))
def test_predictions_sum_to_one_and_ignore_the_future(name, game, random):
    values = {
        key: random.randint(0, 1) if p.switch else random.uniform(p.low, p.high)
        for key, p in MODELS[name].parameters.items()
    }
    chances = predict(name, game, **values)
    assert chances.sum(axis=1) == pytest.approx(1)
    game[-1, :2] = -1, 0
    assert predict(name, game, **values) == pytest.approx(chances)


@given(games())
def test_the_larger_models_contain_the_smaller(game):
    shared = {"epsilon": 0.1, "smaller": 0.5}
    value_based = predict("value-sht", game, **shared)
    assert predict("mixture", game, sht_weight=1, **shared) == pytest.approx(value_based)
    assert predict("mixture", game, sht_weight=0) == pytest.approx(predict("feature-rl", game))
    blind = predict("value-sht", game, beta_switch=0, **shared)
    assert blind == pytest.approx(predict("random-sht", game, **shared))


@pytest.mark.parametrize("name", ["bayesian-rules", "feature-rl"])
def test_each_selected_feature_costs_the_same(name):
    chances = predict(name, np.array([[-1.0, 0, 0, 0, 0]]), beta=4, cost=0.25)
    assert chances[0] == pytest.approx(softmax(-SIZES))


@pytest.mark.parametrize("reset", [False, True])
def test_the_filter_matches_a_sum_over_hidden_rules(reset):
    """Follows every sequence of held rules through three trials, with values kept on each path."""
    game = np.array(
        [[16, 1, 1, 27, 0], [4, 0, 1, 38, 0], [2, 1, 1, 26, 0], [0, 0, 1, 21, 0]], float
    )
    rules = np.flatnonzero(SIZES == 1)

    def switches(values, current):
        others = rules[rules != current]
        worth = np.column_stack([values.mean(axis=1), values])[range(3), PATTERNS[others]].sum(
            axis=1
        )
        return zip(others, softmax(5 * worth), strict=True)

    paths = [(p, rule, 0, 0, np.zeros((3, 3))) for rule, p in switches(np.zeros((3, 3)), 0)]
    for choice, reward, _, built, _ in game[:-1].astype(int):
        shown, before, paths = np.eye(3)[PATTERNS[built] - 1], paths, []
        for p, rule, tests, wins, values in before:
            p *= 0.7 * (rule == choice) + 0.3 / 64
            values = np.where(shown, values + 0.3 * (reward - (values * shown).sum()), 0.6 * values)
            tested = (PATTERNS[rule] == PATTERNS[built]).any()
            tests, wins = tests + tested, wins + tested * reward
            stay = expit(11 * ((wins + 1) / (tests + 2) - 0.48))
            paths.append((p * stay, rule, tests, wins, values))
            kept = values * (not reset)
            paths += [(p * (1 - stay) * q, new, 0, 0, kept) for new, q in switches(values, rule)]
    held = np.bincount([path[1] for path in paths], [path[0] for path in paths], 64)
    values = {"epsilon": 0.3, "smaller": 0, "larger": 0, "eta": 0.3, "beta_switch": 5}
    found = predict("value-sht", game, reset=reset, **values)[-1]
    assert found == pytest.approx(0.7 * held / held.sum() + 0.3 / 64)


@pytest.mark.parametrize("name", [*RULE_LEARNERS, "random"])
def test_learners_beat_chance_and_guessing_does_not(name):
    trials = simulate(
        "build-stimulus", name, overrides={"task.dimensions": 1, "task.episodes": 40}
    ).trials
    late = trials[trials.trial >= 20].p_reward.mean()
    assert late == pytest.approx(0.4, abs=0.04) if name == "random" else late > 0.5
