import json
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from visforage.errors import InputError
from visforage.trials import outputs, plots
from visforage.trials.choices import read_choices
from visforage.trials.fitting import fit
from visforage.trials.learners.features import STIMULI
from visforage.trials.learners.foragers import TWO_ARMS
from visforage.trials.likelihood import held_out
from visforage.trials.recovery import recover
from visforage.trials.simulation import paired_returns, simulate
from visforage.trials.tasks import load_task

CLEAN = "choice,reward\n0,1\n1,0\n1,1\n"


@pytest.fixture(scope="module")
def trials():
    return simulate("uncoupled", "hattori2019", steps=600).trials


def read(tmp_path, text, family=TWO_ARMS, **options):
    (path := tmp_path / "mouse.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_choices(path, family, **options)


@pytest.mark.parametrize("seed", range(3))
def test_the_known_optimum_is_reached(reference_data, seed):
    (found,) = fit(
        "hattori2019", reference_data / "aind_simulated_hattori_1000.csv", seed=seed
    ).fits
    assert found.nll == pytest.approx(312.109993, abs=1e-4)
    assert found.theta == pytest.approx([0.52141, 0.21721, 0.24568, 5.50694, 0.05325], abs=0.005)
    scores = found.scores()
    assert scores["aic"] == pytest.approx(634.22, abs=0.01)
    assert scores["bic"] == pytest.approx(624.22 + 5 * math.log(1000), abs=0.01)


def test_real_mice_are_fitted_one_by_one(reference_data):
    path = reference_data / "aind_mouse_foraging.csv"
    with pytest.raises(InputError, match=r"row \d+: choice: '2' is not understood.*--no-response"):
        fit("bari2019", path)
    table = fit("bari2019", path, no_response=[2], starts=2).table()
    answered = pd.read_csv(path).query("choice < 2").groupby("recording", sort=False).size()
    assert table.trials.tolist() == answered.tolist()
    assert (table.nll < table.trials * math.log(2)).all()


def test_parameters_and_models_are_recovered():
    task = load_task("uncoupled", {"steps": 1500})
    recovered = recover(["rescorla-wagner", "hattori2019"], task, subjects=10, starts=2)
    assert recovered.correlations().spearman.min() > 0.6
    assert np.diag(recovered.confusion()).min() >= 8
    assert len(plots.plot_recovery(recovered, "hattori2019").axes) == 5


def test_the_mixture_weight_is_recovered():
    for weight in (0.15, 0.85):
        table = simulate("build-stimulus", "mixture", overrides={"sht_weight": weight}).trials
        held = fit("mixture", table[:1], starts=1).fits[0].model.parameters
        fixed = {name: p.default for name, p in held.items() if name != "sht_weight"}
        found = fit("mixture", table, fixed=fixed, starts=1).summary()["parameters"]
        assert found["sht_weight"] == pytest.approx(weight, abs=0.1)


def test_cross_validation_finds_learning_and_none_in_shuffled_choices(trials):
    chance, models = len(trials) * math.log(2), ["rescorla-wagner", "hattori2019"]
    real = fit(models, trials, folds=3, starts=2).comparison()
    assert real.index[0] == "hattori2019" and real.groups_won.tolist() == [1, 0]
    assert (real.nll < real.cv_nll).all() and real.cv_nll.iloc[0] < 0.7 * chance
    noise = trials.assign(choice=np.random.default_rng(0).integers(2, size=len(trials)))
    assert (fit(models, noise, folds=3, starts=2).comparison().cv_nll > chance - 2).all()


@given(st.lists(st.integers(4, 9), min_size=1, max_size=6), st.integers(2, 4))
def test_folds_hold_out_every_trial_once(lengths, folds):
    recordings = np.repeat(range(len(lengths)), lengths)
    table = pd.DataFrame({"recording": recordings, "choice": 0, "reward": 0})
    masks = held_out(*read_choices(table, TWO_ARMS, by=[]), folds)
    assert (np.sum(masks, axis=0) == 1).all() and np.any(masks, axis=1).all()
    if len(lengths) >= folds:
        assert sum(len(set(recordings[mask])) for mask in masks) == len(lengths)


def test_learning_restarts_with_each_recording_of_a_subject(trials):
    twice = pd.concat([trials.assign(subject="m", session=day) for day in (1, 2)])
    (pooled,), (single,) = (fit("hattori2019", table).fits for table in (twice, trials))
    assert pooled.group.key == {"subject": "m"}
    assert pooled.nll == pytest.approx(2 * single.nll, abs=1e-3)
    assert len(fit("hattori2019", twice, by=["session"], starts=1).fits) == 2


def test_parameters_can_be_held_and_freed(trials):
    (found,) = fit("rescorla-wagner", trials, fixed={"alpha": 0.25}, free=["bias"]).fits
    assert found.free == ["beta", "bias"]
    assert found.parameters["alpha"] == 0.25 and found.parameters["bias"] != 0


def test_a_learner_with_states_is_recovered():
    truth = {"alpha": 0.3, "beta": 2, "epsilon": 0, "gamma": 0.9}
    table = simulate("cliff", "q-learning", steps=4000, overrides=truth).trials
    best = fit(["sarsa", "q-learning"], table, fixed={"epsilon": 0}, starts=2).summary()
    assert best["model"] == "q-learning"
    assert best["parameters"] == pytest.approx(truth, rel=0.2)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , ").replace("\n", "\r\n"),
        "\ufeff" + CLEAN.upper(),
        CLEAN.replace("\n", "\n\n,\n"),
        '"Mouse 7; day 2",choice\n\n' + CLEAN,
        "choice,reward\nLeft,TRUE\nRIGHT,FALSE\nr,true\n",
        "choice;reward;\n0,0;1,0;\n1,0;0,0;\n1,0;1,0;\n",
        'note,"Reward","Choice"\n"a,\nb",1,0\n,0,1\nnote,Reward,Choice\n,1,1',
    ],
)
def test_a_table_as_people_save_it_reads_as_the_clean_one(tmp_path, text):
    (group,) = read(tmp_path, text)
    assert group.trials[:, :2].tolist() == [[0, 1], [1, 0], [1, 1]]


def test_options_name_the_columns_and_the_codes_for_no_response(tmp_path):
    text = "side,water\n0,1\n2.0,0\nMiss,\n,0\n1,0\n"
    (group,) = read(tmp_path, text, choice="side", reward="water", no_response=[2, "miss", ""])
    assert group.trials[:, :2].tolist() == [[0, 1], [1, 0]]


GAME = "informed,selected_color,selected_shape,selected_pattern,built_color,built_shape,built_pattern,reward\n"  # noqa: E501


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("choice,reward\n", "no answered trial"),
        ("choise,reward\n0,1\n", "no column is called 'choice'.*Did you mean 'choise'"),
        ("choice,reward,Choice\n0,1,1\n", "two columns"),
        ("Title\n\n" + CLEAN + "2,0\n", "row 7: choice: '2' is not understood"),
        (CLEAN + "-1,0\n", "row 5: choice: '-1'"),
        (CLEAN + "0.5,0\n", "row 5: choice: '0.5'"),
        (CLEAN + ",0\n", "row 5: choice: the cell is empty"),
        (CLEAN + "1\n", "row 5: reward: the cell is empty"),
        (CLEAN + "1,4\n", "row 5: reward: '4'.*scale"),
        ("choice;reward\n0;1,000\n", "row 2: reward: '1,000'"),
        (CLEAN + "1,0,5\n", "row 5 has 3 cells"),
        ('choice,reward,note\n0,1,"a\n1,1,b\n', "after row 1.*quotes"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        ("trial,choice,reward\n1,0,0\n2,0,0\n1,0,0\n", "row 4: trial: the count does not rise"),
        ("subject,choice,reward\na,0,0\n,0,0\n", "row 3: subject: the cell is empty"),
        (GAME + "0,red,,,blue,0,0,1\n", "row 2: built_.: differs"),
        (GAME + "0,,,,,0,0,1\n0,,,,0,0,0,1\n", "row 2: built_.: the stimulus or reward is missing"),
        (GAME + "0,3,,,0,0,0,1\n", "row 2: selected_color: '3'"),
        (GAME + "1,,,,0,0,0,1\n", "no column is called 'dimensions'"),
        pytest.param(GAME + "0,,,,0,0,0,1\n" * 501, "row 502: .*at most 500", id="long game"),
    ],
)
def test_a_bad_table_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=f"mouse.csv.*{message}"):
        read(tmp_path, text, STIMULI if text[:8] == "informed" else TWO_ARMS)


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ("hattori", {}, "Did you mean 'hattori2019'"),
        ("bamcp", {}, "not a model that can be fitted"),
        ("rescorla-wagner-greedy", {}, "rescorla-wagner-epsilon"),
        (["bari2019", "feature-rl"], {}, "different tables"),
        ("bari2019", {"fixed": {"bais": 0}}, "Did you mean 'bias'"),
        ("bari2019", {"folds": 1}, "Use 2 to"),
        ("bari2019", {"by": ["rat"]}, "no column is called 'rat'"),
        ("bayes-filter", {"task": "random-walk"}, "no exact filter"),
    ],
)
def test_a_bad_request_is_refused_with_its_fix(trials, models, options, message):
    with pytest.raises(InputError, match=message):
        fit(models, trials, **options)


def test_names_stay_text_in_tables_and_figures(tmp_path, trials):
    fits = fit("rescorla-wagner", trials.assign(subject=r"=SUM($\x$)"), free=["bias"], starts=1)
    outputs.write_table(fits.table().assign(bias=-1.5), tmp_path / "fits.csv")
    row = pd.read_csv(tmp_path / "fits.csv").iloc[0]
    assert (row.subject, row.bias) == (r"'=SUM($\x$)", -1.5)
    outputs.write_figure(figure := plots.plot_fits(fits), tmp_path / "fits.png")
    assert figure.axes[0].get_title() == r"subject =SUM($\x$)"


def test_figures_draw_the_data():
    loop = simulate("double-loop", "q-learning", steps=50)
    assert plots.plot_simulation(loop).axes[0].lines[0].get_ydata()[-1] == loop.trials.reward.sum()
    games = simulate("build-stimulus", "feature-rl", steps=60)
    curve = plots.plot_fits(fit("feature-rl", games.trials, starts=1)).axes[0].lines[1].get_ydata()
    assert len(curve) == 30 and curve[0] == pytest.approx(2.25)
    returns = paired_returns("e3", ["thompson"], range(9))
    assert (
        plots.plot_returns({"e3": returns}).axes[0].patches[0].get_width()
        == returns.thompson.mean()
    )


def test_the_commands_simulate_then_fit_and_never_overwrite_the_input(cli, tmp_path):
    table, picture = tmp_path / "trials.csv", tmp_path / "trials.png"
    options = ["--steps", 300, "--set", "task.baited=true", "--out", table, "--plot", picture]
    run = json.loads(cli("simulate", "coupled", "--model", "bari2019", *options, "--json").stdout)
    written = pd.read_csv(table)
    assert (run["total_reward"], run["steps"]) == (written.reward.sum(), 300)
    assert picture.read_bytes().startswith(b"\x89PNG")
    fitted = json.loads(cli("fit", "rescorla-wagner,bari2019", table, "--json").stdout)
    assert (fitted["model"], fitted["trials"]) == ("bari2019", 300)
    assert 0 < -np.log(written.p_choice).sum() - fitted["nll"] < 10
    assert fitted["parameters"] == fitted["fits"][1]["parameters"]
    assert "is the input" in cli("fit", "bari2019", table, "--out", table, status=2).stderr
    assert pd.read_csv(table).equals(written)
