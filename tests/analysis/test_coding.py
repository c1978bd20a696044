"""Costs, noise, decoders, transfer and encounters."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import visforage
from visforage import analysis
from visforage.brain.reconstruction import Decoder
from visforage.brain.spec import Reconstruction
from visforage.errors import InputError
from visforage.runs.config import load_agent_spec
from visforage.stimuli.drawn import DRAWINGS
from visforage.trials.fitting import fit
from visforage.trials.learners.choice_model import Shape
from visforage.trials.learners.encounters import ENCOUNTER_LEARNERS
from visforage.trials.tasks.stimulus import PATTERNS, PLACE_VALUES, REWARD_CHANCES, SIZES
from visforage.world.foragers import FORAGERS, RescorlaWagner

SHORT = {"time_limit_tics": 40}


def test_activity_is_paid_for_at_its_rate(make_agent, tmp_path):
    metabolism = {"layers": ["lgn", "core"], "satiety_per_tic": 0.5}
    agent = make_agent(
        "default", {**SHORT, "brain.metabolism": metabolism, "arena.item_range": 7000}
    )
    recording = visforage.record(agent, tmp_path, lives=1, layers=["lgn", "core"])
    level = np.mean([np.abs(a).reshape(10, -1).mean(1) for a in recording.activity.values()], 0)
    assert -np.diff(recording.steps["satiety"]) == pytest.approx(4 * (0.5 + 0.5 * level[:-1]))
    assert visforage.evaluate(agent, lives=1).costs == pytest.approx(
        {"activity": 0.5 * level.mean()}
    )


def test_noise_has_its_size_and_is_replayed_exactly(make_agent, tmp_path):
    noisy, quiet = (
        make_agent("default", {**SHORT, "brain.retina.lgn.noise": sd}) for sd in (0.3, 0)
    )
    recording = visforage.record(noisy, tmp_path, lives=2, frames=True, layers=["lgn"])
    again, clean = (
        analysis.replay(each, recording, ["lgn"]).activity["lgn"] for each in (noisy, quiet)
    )
    assert np.allclose(again, recording.activity["lgn"], atol=1e-5)
    assert (again - clean).std() == pytest.approx(0.3, rel=0.05)


def test_sparseness_and_reconstruction_on_known_answers(make_agent, tmp_path):
    agent = make_agent(
        "default", {**SHORT, "auxiliary.reconstruction": {"layer": "v1", "weight": 1}}
    )
    replay = analysis.replay(agent, visforage.record(agent, tmp_path, lives=4, frames=True))
    table = analysis.sparsity(
        replace(replay, activity={"one": -3 * np.eye(6), "all": np.ones((6, 6))})
    )
    assert table.iloc[:, 1:].to_numpy() == pytest.approx(np.array([[0.5, 1, 1], [1, 0, 0]]))
    frames = torch.from_numpy(replay.senses["image"]).permute(0, 3, 1, 2).float()
    for drawn, explained in [(frames, 1), (frames.mean(0).expand_as(frames), 0)]:
        agent.auxiliary["reconstruction"].decoder.forward = lambda _, drawn=drawn: (
            (drawn - 127.5) / 64
        )
        result = analysis.reconstructions(replay)
        assert result.table["explained"][0] == pytest.approx(explained, abs=1e-4)
        assert np.array_equal(result.redrawn, result.frames) == bool(explained)
    assert analysis.plot_reconstructions(result).png()


@pytest.mark.parametrize("preset", ["default", "paper-ff", "lindsey"])
def test_a_decoder_fits_every_layer(preset):
    spec = load_agent_spec(preset).brain
    for layer, shape in {**spec.retina_shapes(), "dense1": spec.dense[:1]}.items():
        drawn = Decoder(Reconstruction(layer=layer, weight=1), spec)(torch.zeros(2, *shape))
        assert drawn.shape == (2, 1 if spec.grey else 3, *spec.image_size[::-1])


def test_a_pretrained_retina_classifies_and_is_handed_on(tmp_path, small, cli):
    jitter = "--set=stimuli={jitter: {hue: 10}, exemplars: 20, held_out: 20}"
    done = cli("pretrain", "apples", jitter, "--images", 2000, "--out", tmp_path / "eye", "--json")
    assert json.loads(done.stdout)["held_out_accuracy"] > 0.95
    transfer = {"path": tmp_path / "eye", "layers": ["bipolar", "lgn"], "freeze": ["bipolar"]}
    settings = {**small, "transfer": transfer, "brain.core.kind": "lstm"}
    visforage.train("apples", frames=1024, seed=5, out=tmp_path / "run", overrides=settings)
    donor, heir = (
        visforage.load(tmp_path / name).brain.modules_by_layer() for name in ("eye", "run")
    )
    gaps = {
        name: (donor[name].weight - heir[name].weight).abs().max()
        for name in ("bipolar", "lgn", "v1")
    }
    assert gaps["bipolar"] == 0 < gaps["lgn"] < 0.01 < gaps["v1"]
    with pytest.raises(InputError, match=r"lgn of .* has another shape"):
        visforage.train(
            "apples", out=tmp_path / "no", overrides={**settings, "brain.retina.lgn.channels": 2}
        )
    assert not (tmp_path / "no").exists()


def test_fitting_a_foragers_encounters_recovers_its_learning_rate(tmp_path, monkeypatch, cli):
    monkeypatch.setitem(FORAGERS, "rescorla-wagner", RescorlaWagner(alpha=0.4, beta=8))
    settings = {
        "satiety": {"drain_per_tic": 0, "start": 1e4, "ceiling": 1e4},
        "time_limit_tics": 3000,
    }
    settings |= {"rule.reliability": 0.8, "nourishment.initial": 15, "poison.initial": 15}
    recording = visforage.record(
        policy="rescorla-wagner",
        scenario="apples-reversal",
        overrides=settings,
        out=tmp_path,
        lives=24,
    )
    cli("encounters", tmp_path)
    table = pd.read_csv(tmp_path / "encounters.csv")
    assert table["eaten"].sum() == len(recording.pickups) == table["nourished"].count()
    fitted = fit("rescorla-wagner", tmp_path / "encounters.csv").summary()
    assert fitted["parameters"]["alpha"] == pytest.approx(0.4, abs=0.12)
    assert fitted["trials"] == table["decided"].sum()
    table["look"] = table["look"].sample(frac=1, random_state=0).to_numpy()
    assert fit("rescorla-wagner", table).summary()["nll"] > fitted["nll"] + 30
    with pytest.raises(InputError, match="needs looks such as red-square-dots"):
        fit(["rescorla-wagner", "feature-rl"], table)


@pytest.mark.parametrize("true", ["rescorla-wagner", "feature-rl", "bayesian-rules"])
def test_each_learner_wins_on_its_own_encounters(true):
    rng, model, rows = np.random.default_rng(0), ENCOUNTER_LEARNERS[true], []
    theta, looks = model.theta({"beta": 12, "lapse": 0.02}), list(DRAWINGS["features"])
    patterns = PATTERNS[SIZES == 3] @ PLACE_VALUES
    for life in range(20):
        rule, trials = rng.choice(np.flatnonzero(SIZES == 1)), []
        for look in rng.integers(27, size=60):
            trials.append(
                [0, rng.random() < REWARD_CHANCES[patterns[look], rule], look, patterns[look], 0]
            )
            trials[-1][0] = (
                rng.random()
                < model.probabilities(theta, np.array(trials, float), Shape(2, 27, 60))[-1, 1]
            )
            rows.append((life, looks[look], *trials[-1][:2]))
    table = pd.DataFrame(rows, columns=["life", "look", "eaten", "nourished"])
    assert fit(list(ENCOUNTER_LEARNERS), table, starts=2).summary()["model"] == true


def test_a_life_is_one_life_however_its_number_is_written():
    table = pd.DataFrame({"life": "0", "look": "red", "eaten": [1, 1, 0, 1], "nourished": 1})
    spelt = table.assign(life=["0", "0.0", "\N{FULLWIDTH DIGIT ZERO}", "00"])
    assert fit("rescorla-wagner", spelt).summary() == fit("rescorla-wagner", table).summary()
    with pytest.raises(InputError, match="row 1: life: 'n/a' is not understood"):
        fit("rescorla-wagner", table.assign(life=["0", "n/a", "0", "0"]))
