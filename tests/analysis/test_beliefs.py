"""Beliefs on trial tasks, from real training; and in 3-D, from recordings with known answers."""

import json

import numpy as np
import pandas as pd
import pytest

import visforage
from visforage import analysis
from visforage.errors import InputError
from visforage.runs.policies import choose_forager
from visforage.runs.rollout import rollout
from visforage.trials.learners.block_filter import BlockFilter
from visforage.trials.tasks import load_task
from visforage.viewer.dashboard import Dashboard


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    out = tmp_path_factory.mktemp("blocks") / "run"
    done = visforage.train(
        "blocks",
        frames=2_000_000,
        out=out,
        overrides={"machine.reproducible": True},
        progress=False,
    )
    assert done.reward_per_trial > 0.7 and done.collapse is None
    return visforage.load(out)


def test_an_agent_learns_a_block_task_and_its_posterior(learned):
    result = visforage.evaluate(learned, lives=500, references=True)
    earned = {name: each["reward_mean"] for name, each in result.references.items()}
    assert list(earned.values()) == pytest.approx([0.5, 0.708, 0.731, 0.746], abs=0.005)
    assert earned["rescorla-wagner"] < result.reward_mean < earned["exact filter"]
    trials = analysis.agent_trials(learned, episodes=40)
    agents = {"trained": learned, "untrained": analysis.untrained(learned)}
    trained, untrained = analysis.posterior_readout(agents, trials)["r2"]
    assert trained > max(0.85, untrained)
    shuffled = trials.assign(
        **trials[["exact_left", "exact_right"]].sample(frac=1, random_state=0, ignore_index=True)
    )
    assert analysis.posterior_readout(agents, shuffled)["r2"].abs().max() < 0.01
    entropy = analysis.around_switches(trials).set_index("lag")["entropy"]
    assert entropy.loc[2:4].mean() > 1.5 * entropy.loc[12:18].mean()


def test_a_task_run_resumes_reports_and_is_fitted(learned, cli, tmp_path):
    run, table = learned.run.path, tmp_path / "trials.csv"
    cli("simulate", "blocks", "--model", run, "--out", table)
    fitted = json.loads(cli("fit", "rescorla-wagner", table, "--json").stdout)
    assert fitted["trials"] == 400 and fitted["nll"] < 400 * np.log(2) / 2
    report = visforage.analyze(learned, tmp_path / "report", lives=10)
    assert not report.skipped and {"posterior_readout", "switches", "fits"} <= set(report.tables)
    assert (
        "reward a trial" in cli("evaluate", run, "--scenario", "random-walk", "--lives", 5).stdout
    )
    assert visforage.resume(run, frames=learned.frames + 1).frames == learned.frames + 6400
    with pytest.raises(InputError, match="has no 3-D world"):
        visforage.watch(run, video=tmp_path / "no.mp4")


@pytest.mark.parametrize(
    ("scenario", "agent", "overrides", "message"),
    [
        ("blocks", "paper-ff", {}, "shows no image"),
        ("apples", "belief-trials", {}, "needs an agent with a retina"),
        ("blocks", "belief", {"brain.belief.attention_channels": 2}, "show no image"),
        ("cliff", "belief", {}, "two-armed tasks"),
        ("blocks", "belief", {"satiety.start": 1}, "unknown setting"),
    ],
)
def test_an_agent_that_does_not_suit_is_refused(tmp_path, scenario, agent, overrides, message):
    with pytest.raises(InputError, match=message):
        visforage.train(scenario, agent, out=tmp_path / "run", overrides=overrides)
    assert not list(tmp_path.iterdir())


def test_a_filter_of_one_age_is_the_filter_of_geometric_blocks():
    task = load_task("blocks", {"lengths": [{"shape": "geometric", "mean": 12}]})
    choices, rewards = np.random.default_rng(0).integers(2, size=(2, 3, 60))
    short = [chain._replace(hazard=chain.hazard[:1]) for chain in task.chains()]
    expected = BlockFilter(task, 3).replay(choices, rewards)
    assert BlockFilter(task, 3, short).replay(choices, rewards) == pytest.approx(expected)


def test_switch_tables_on_a_known_chooser():
    trial = np.arange(90)
    right = (trial // 30 % 2).astype(float)
    table = pd.DataFrame(
        {"episode": 0, "p_right": right, "p_left": 1 - right, "entropy": trial % 30}
    )
    table["choice"] = (trial - 3).clip(0) // 30 % 2  # it follows three trials late
    around = analysis.around_switches(table, 2, 5)
    assert list(around["chose_new"]) == [0, 0, 0, 0, 0, 1, 1]
    assert list(around["entropy"]) == [28, 29, 0, 1, 2, 3, 4]
    assert list(analysis.errors_by_block_age(table)["chose_poorer"]) == pytest.approx([0.2, 0, 0])


def test_the_rule_decodes_from_a_belief_that_holds_it_and_from_no_other(tmp_path):
    settings = {"time_limit_tics": 240}
    recording = visforage.record(
        policy="first-bite", scenario="apples-hidden", overrides=settings, out=tmp_path, lives=60
    )
    steps = recording.steps
    eaten = (steps["nourishment_eaten"] + steps["poison_eaten"]).groupby(steps["life"])
    tasted = eaten.shift(fill_value=0).groupby(steps["life"]).cumsum() > 0
    noise = np.random.default_rng(0).normal(0, 0.1, len(steps))
    steps["belief_1"] = (2 * steps["rule"] - 1) * tasted + noise
    decoding = analysis.rule_decoding(recording, 2)
    accuracy = decoding["accuracy"]
    assert analysis.plot_rule_decoding(decoding).png()
    assert accuracy[0] < 0.58 and accuracy[1:].min() == 1
    steps["belief_1"] = noise
    assert analysis.rule_decoding(recording, 2)["accuracy"].max() < 0.58


def test_a_forager_that_learns_from_one_bite_recovers_at_the_second(tmp_path):
    settings = {"time_limit_tics": 2400, "satiety.drain_per_tic": 0}
    recording = visforage.record(
        policy="first-bite", scenario="apples-reversal", overrides=settings, out=tmp_path, lives=12
    )
    pickups = analysis.pickups_around_switches(recording)
    share = pickups.set_index("pickup")["nourishment_share"]
    assert analysis.plot_recovery(pickups).png()
    assert share[1] < 0.3 and share[-1] > 0.7 and share[2] > 0.7
    classes = analysis.pickup_frequency(recording)
    assert classes["pickups"].sum() == len(recording.pickups)
    assert classes.groupby(classes["item_value"] > 0)[
        "available_share"
    ].sum().tolist() == pytest.approx([0.5, 0.5], abs=0.01)


def test_a_belief_is_recorded_drawn_and_regressed(make_agent, tmp_path):
    agent = make_agent("belief", {"arena.item_range": 300}, "apples-hidden")
    recording = visforage.record(agent, tmp_path, lives=12, frames=True, layers=["belief"])
    steps = recording.steps
    assert np.allclose(steps["belief_2"], recording.activity["belief"][:, 1])
    assert np.allclose(
        analysis.replay(agent, recording, ["belief"]).value, steps["value"], atol=1e-3
    )
    assert "rule" in steps and "rule" not in recording.senses
    variables = set(analysis.value_regression(recording).coefficients["variable"])
    assert {"belief_uncertainty", "predicted_poison"} <= variables
    assert analysis.plot_belief_trace(recording).png()
    silenced = analysis.replay(
        analysis.silence(agent, "belief", [1]), recording, ["belief"], [5, 9]
    )
    assert (silenced.activity["belief"][:, :4] == 0).all(0).tolist() == [False, True, False, False]
    dashboard, pictures = Dashboard(), []
    dashboard.add(batch := next(rollout(*choose_forager(agent), lives=1)))
    for chances in ([0.9, 0.1, 0], [0, 0.1, 0.9]):
        batch.decisions.belief.outcomes[:] = chances
        pictures.append(dashboard.draw().get_buffer().raw)
    assert pictures[0] != pictures[1]
