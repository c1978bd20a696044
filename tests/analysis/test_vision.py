import numpy as np
import pytest
import torch
from captum.attr import IntegratedGradients
from hypothesis import given
from hypothesis import strategies as st

import visforage
from visforage import analysis
from visforage.analysis.vision.probing import central, image_shape, look, window
from visforage.errors import InputError
from visforage.folders import shipped
from visforage.settings import names_in
from visforage.stimuli.drawn import gabor


def gabor_field(degrees, side=15, cycles=3, phase=0):
    return gabor(side, degrees, cycles, phase_degrees=phase, sigma=0.2)[..., 0] - 128.0


def centre_surround(side=15):
    radius2 = ((np.indices((side, side)) - side // 2) ** 2).sum(0)
    return np.exp(-radius2 / (2 * 1.2**2)) / 1.2**2 - 0.8 * np.exp(-radius2 / (2 * 3**2)) / 3**2


def apart(first, second):
    return abs((first - second + 90) % 180 - 90)


@pytest.fixture(scope="module")
def planted(make_agent):
    """Its first layer has a Gabor at 30°, a red-green centre-surround cell and a dead channel."""
    first = {"channels": 3, "kernel": 15, "stride": 1}
    changes = {"brain.retina.bipolar": first, "brain.activation": "linear"}
    agent = make_agent("default", {**changes, "brain.image_size": [40, 30]})
    kernels = [gabor_field(30)[..., None] * [1, 1, 1], centre_surround()[..., None] * [1, -1, 0]]
    kernels = np.stack([*kernels, np.zeros((15, 15, 3))])
    agent.brain.retina.convolutions[0].weight.copy_(torch.tensor(kernels).permute(0, 3, 1, 2))
    return agent, kernels


@given(st.floats(0, 180), st.floats(0, 360))
def test_a_gabor_is_oriented(degrees, phase):
    field = gabor_field(degrees, phase=phase)
    index, orientation = analysis.orientation_index(field)
    fit = analysis.fit_gabor(field)
    assert index > 0.85 and apart(orientation, degrees) < 2
    assert fit["r2"] > 0.99 and apart(fit["orientation"], degrees) < 1
    assert fit["cycles_per_pixel"] == pytest.approx(3 / 15, rel=0.03)
    assert analysis.fit_centre_surround(field)["r2"] < 0.4


def test_a_difference_of_gaussians_is_not_oriented():
    field = centre_surround()
    fit = analysis.fit_centre_surround(field)
    assert analysis.orientation_index(field)[0] < 0.01
    assert fit == pytest.approx({"r2": 1, "centre": 1.2, "surround": 3, "balance": 0.8}, rel=0.02)
    assert analysis.fit_gabor(field)["r2"] < fit["r2"] - 0.01


def test_noise_has_no_shape():
    noise = analysis.Fields("noise", np.random.default_rng(0).normal(size=(8, 15, 15, 3)))
    table = analysis.field_shapes(noise)
    assert (table[["orientation_index", "gabor_r2", "dog_r2"]].mean() < 0.12).all()


def test_both_kinds_of_field_recover_planted_kernels(planted):
    agent, kernels = planted
    fields = analysis.receptive_fields(agent, "bipolar")
    np.testing.assert_allclose(fields.values, kernels / 64, atol=1e-5)
    table = analysis.field_shapes(fields)
    assert table["orientation_index"][0] > 0.85 and table["dog_r2"][1] > 0.99
    assert table["variability"][0] < 1e-4 and table["note"][2] == "The unit is silent."
    averages = analysis.triggered_averages(agent, "bipolar").values
    for average, kernel in zip(averages[:2], kernels, strict=False):
        assert np.corrcoef(average.ravel(), kernel.ravel())[0, 1] > 0.8
    assert not averages[2].any()


def test_tuning_peaks_at_the_planted_stimulus(planted):
    curves = analysis.tuning_curves(planted[0], ["bipolar"]).set_index(["unit", "feature", "level"])
    curves = curves["response"].sort_index()
    assert curves[0, "orientation"].idxmax() == 30
    assert curves[0, "spatial frequency"].idxmax() == pytest.approx(0.2 * np.radians(20))
    contrast = curves[0, "contrast"]
    np.testing.assert_allclose(contrast / contrast[1], contrast.index, rtol=1e-3)
    assert curves[1, "hue"].idxmax() == 330
    np.testing.assert_allclose(curves[1, "orientation"], 0, atol=1e-4)  # it is blind to grey
    assert not curves[2].any()


@pytest.mark.parametrize(
    "preset", [name for name in names_in(shipped("configs") / "agents") if "trials" not in name]
)
def test_a_field_holds_every_pixel_that_reaches_the_unit(make_agent, preset):
    agent = make_agent(preset, {"brain.activation": "linear"})
    for layer, spec in agent.brain.spec.retina.items():
        image = (255 * torch.rand(2, *image_shape(agent))).requires_grad_()
        central(look(agent, image, [layer]).activity[layer]).sum().backward()
        rows, columns = np.nonzero(image.grad.abs().sum((0, 3)).numpy())
        reached = slice(rows.min(), rows.max() + 1), slice(columns.min(), columns.max() + 1)
        cut = window(agent, layer)
        assert image.grad[:, cut[0], cut[1]].count_nonzero() == image.grad.count_nonzero()
        assert cut == reached or spec.pooling == "max"
    for layer in agent.brain.layer_names:
        assert analysis.receptive_fields(agent, layer, image.detach().numpy(), units=1).values.any()


def test_integrated_gradients_sum_to_the_change_in_value_and_agree_with_captum(agent, recording):
    steps = analysis.replay(agent, recording, (), [50, 300])
    table, frames, pixels = analysis.integrated_gradients(steps)
    np.testing.assert_allclose(table["value"], steps.steps["value"], atol=1e-4)
    gap = table["value"] - table["baseline_value"]
    np.testing.assert_allclose(table["attributed"], gap, rtol=0.02, atol=0.03)

    def value(images, state, *others):
        return agent.brain(dict(zip(steps.senses, [images, *others], strict=True)), state).value

    images, *others = map(torch.tensor, steps.senses.values())
    expected = IntegratedGradients(value).attribute(
        images.float(), 127.5, None, (torch.tensor(steps.state), *others), n_steps=200
    )
    np.testing.assert_allclose(pixels, expected, atol=2e-3 * abs(pixels).max())
    first = analysis.replay(agent, recording, (), [50])
    assert not analysis.integrated_gradients(first, frames[0], points=2).pixels.any()


def test_the_example_agent_turns_to_nourishment_that_it_can_see(agent):
    held_out = visforage.load_scenario("apples", {"stimuli.jitter.hue": 3, "stimuli.exemplars": 2})
    trials = {"distances": [160, 7000], "contrasts": [0, 1], "trials": 3}
    table = analysis.psychometric_curves(agent, held_out, **trials)
    invisible = table.query("contrast == 0")
    np.testing.assert_allclose(invisible["towards"], 0.5, atol=1e-5)
    np.testing.assert_allclose(invisible["value_change"], 0, atol=1e-4)
    seen = table.query("contrast == 1").set_index(["look", "distance"])
    assert seen["towards"]["red", 160] > 0.75 > seen["towards"]["blue", 160]
    assert seen["towards"]["red", 7000] == pytest.approx(0.5, abs=0.05)
    assert seen["value_change"]["red", 160] > seen["value_change"]["blue", 160]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"looks": ["rde"]}, "Did you mean 'red'"),
        ({"contrasts": [2]}, "from 0 to 1"),
        ({"distances": [9000]}, "9000 is out of range"),
    ],
)
def test_impossible_trials_are_refused(agent, options, message):
    with pytest.raises(InputError, match=message):
        analysis.psychometric_curves(agent, **options)


def test_linearity_tells_a_linear_unit_from_an_unrelated_one(make_agent, recording):
    linear = make_agent("default", {"brain.activation": "linear"})
    rows = recording.steps.sample(300, random_state=0).index
    steps = analysis.replay(linear, recording, ["bipolar", "lgn", "v1"], rows)
    steps.activity["lgn"][:] = np.random.default_rng(0).normal(size=steps.activity["lgn"].shape)
    steps.activity["v1"][:] = 0
    table = analysis.linearity(steps)
    assert table["r2"][0] > 0.99 and abs(table["r2"][1]) < 0.05
    assert np.isnan(table["r2"][2]) and "silent" in table["note"][2]


def test_separability_is_at_chance_without_a_difference():
    rng, labels = np.random.default_rng(0), np.arange(300) % 5
    noise = rng.normal(size=(300, 40))
    table = analysis.separability(
        {"noise": noise, "coded": noise + 9 * np.eye(5, 40)[labels]}, labels
    )
    assert list(table["accuracy"]) == pytest.approx([0.5, 1], abs=0.06)
    assert list(table["pairs"]) == [10, 10]


def test_a_blinded_layer_cannot_separate_apples(agent):
    blind = analysis.silence(agent, "v1")
    accuracy = analysis.class_separability(blind, views=30).set_index("layer")["accuracy"]
    assert accuracy["image"] > 0.9 and accuracy["v1"] == 0.5
