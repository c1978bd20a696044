import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.stats import ortho_group

from visforage import analysis
from visforage.analysis import TooLittleData
from visforage.errors import InputError


@pytest.fixture(scope="module")
def coded():
    """Slowly changing activity that encodes `signal` and `kind`, and nothing of the rest."""
    rng = np.random.default_rng(0)
    slow = lfilter([0.3], [1, -0.95], rng.normal(size=(22, 3000))).T
    kind = np.array(["a", "b", "c"])[slow[:, 1:4].argmax(1)]
    table = pd.DataFrame({"life": np.arange(3000) // 100, "signal": slow[:, 0], "kind": kind})
    table["unrelated"], table["constant"] = slow[:, 20], 1.0
    table["shuffled"], table["shuffled_kind"] = rng.permutation(slow[:, 0]), rng.permutation(kind)
    table["rare"] = slow[:, 4] > 1.2
    return slow[:, :20] @ rng.normal(size=(20, 200)), table


def test_what_is_encoded_decodes_and_shuffled_labels_are_at_chance(coded):
    activity, table = coded
    found = analysis.decode(
        {"x": activity}, table, table.columns[1:], permutations=19, components=24
    )
    found = found.set_index("variable")
    score = found["score"]
    assert score["signal"] > 0.99 and score["kind"] > 0.85 and score["rare"] > 0.8
    assert abs(score["shuffled"]) < 0.01 and -0.1 < score["unrelated"] < 0.02
    assert score["shuffled_kind"] == pytest.approx(1 / 3, abs=0.03)
    assert found["null"]["kind"] == pytest.approx(1 / 3, abs=0.03)
    assert found["null"]["signal"] == pytest.approx(0, abs=0.05)
    assert found["p"]["signal"] == 0.05 < found["p"]["unrelated"]
    assert np.isnan(score["constant"]) and found["note"]["constant"] == "constant is constant."


def test_too_little_to_decode_is_named(coded):
    activity, table = coded
    with pytest.raises(TooLittleData, match="only one life"):
        analysis.decode({"x": activity}, table.assign(life=0), ["signal"])
    dead = analysis.decode({"x": np.full((3000, 5), 0.1)}, table, ["signal"])
    assert dead["note"][0] == "The layer's activity is constant."


def test_satiety_decodes_from_the_core_and_not_from_the_retina(recording):
    retina, core = analysis.decode_layers(recording, ["satiety"], permutations=3)["score"]
    assert core > 0.7 and retina < 0.3


def test_pca_finds_a_planted_plane(agent, recording):
    steps = analysis.replay(agent, recording, ["core"], range(200))
    turn = np.linspace(0, 4 * np.pi, 200, endpoint=False)
    steps.activity["core"][:] = 0
    steps.activity["core"][:, :2] = np.stack([2 * np.cos(turn), np.sin(turn)], 1)
    _, table, explained = analysis.pca_trajectories(steps)
    np.testing.assert_allclose(explained, [0.8, 0.2, 0], atol=1e-5)
    np.testing.assert_allclose(abs(table["pc1"].sort_index()), abs(2 * np.cos(turn)), atol=1e-4)
    steps.activity["core"][:] = 1
    with pytest.raises(TooLittleData, match="constant"):
        analysis.pca_trajectories(steps)


@given(st.integers(0, 999), st.floats(0.01, 100))
def test_cka_ignores_rotation_and_scale(seed, scale):
    x = np.random.default_rng(seed).normal(size=(40, 6))
    turned = scale * (x @ ortho_group.rvs(6, random_state=seed) + 3)
    assert analysis.cka({"x": x}, {"y": turned})["y"]["x"] == pytest.approx(1, abs=1e-4)


def test_cka_of_unrelated_wide_layers_is_zero_and_of_half_shared_ones_a_half():
    a, b, c = np.random.default_rng(0).normal(size=(3, 300, 1000))
    assert abs(analysis.cka({"a": a, "b": b})["a"]["b"]) < 0.02
    halves = {"ab": np.hstack([a[:, :5], b[:, :5]]), "ac": np.hstack([a[:, :5], c[:, :5]])}
    assert analysis.cka(halves)["ab"]["ac"] == pytest.approx(0.5, abs=0.07)


def test_cka_between_agents_needs_the_same_frames(agent, make_agent, recording):
    rows = range(100)
    own, other = (analysis.replay(a, recording, ["core"], rows) for a in (agent, make_agent()))
    assert 0 < analysis.cka(own, other)["core"]["core"] < 0.95
    with pytest.raises(InputError, match="same frames"):
        analysis.cka(own, analysis.replay(agent, recording, ["core"], range(1, 101)))


@pytest.mark.parametrize("kind", ["feedforward", "stack", "gru", "lstm"])
def test_a_lesion_silences_its_channels_and_spares_the_original(make_agent, recording, kind):
    agent = make_agent("default", {"brain.core.kind": kind, "brain.activation": "elu"})
    rows = recording.steps.query("life == 0 and step < 6").index

    def activity(subject, layer):
        return analysis.replay(subject, recording, [layer], rows).activity[layer]

    for layer in ("lgn", "dense1", "core"):
        lesioned, intact = (
            activity(analysis.silence(agent, layer, [1]), layer),
            activity(agent, layer),
        )
        assert intact[:, 1].any() and not lesioned[:, 1].any()
        np.testing.assert_array_equal(lesioned[0, 2:], intact[0, 2:])
    if kind == "feedforward":
        with pytest.raises(InputError, match="no memory"):
            analysis.silence_memory(agent)
        return
    forgetful = analysis.replay(analysis.silence_memory(agent), recording, (), rows)
    np.testing.assert_allclose(forgetful.value, agent.think(forgetful.senses).value, atol=1e-5)
    assert abs(forgetful.value - analysis.replay(agent, recording, (), rows).value).max() > 1e-4


def test_blinding_shortens_life_and_an_empty_lesion_does_not(agent, recording):
    layer = "v1"
    agents = {"sham": analysis.silence(agent, layer, []), "blind": analysis.silence(agent, layer)}
    sham, blind = analysis.lesion_lifespans(agents, recording.about.scenario, lives=8)[
        "lifespan_mean"
    ]
    assert sham == recording.lives["lifespan_tics"].mean() > 1.3 * blind
    with pytest.raises(InputError, match="has no 9999"):
        analysis.silence(agent, layer, [9999])
