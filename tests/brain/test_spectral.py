import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from visforage.brain import spectral
from visforage.brain.retina import OUTPUT, Retina
from visforage.brain.spec import BrainSpec


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    height=st.integers(9, 14),
    width=st.integers(9, 14),
    side=st.integers(7, 9),
    padding=st.integers(0, 6),
    inputs=st.integers(1, 3),
    outputs=st.integers(1, 3),
    frames=st.integers(1, 3),
)
def test_spectra_give_a_convolution_and_its_gradients(
    height, width, side, padding, inputs, outputs, frames
):
    torch.manual_seed(0)
    layer = nn.Conv2d(inputs, outputs, side, padding=padding)
    x = torch.randn(frames, inputs, height, width, requires_grad=True)
    with torch.inference_mode():
        spectral.convolve(layer, x)
    found, wanted = spectral.convolve(layer, x), layer(x)
    torch.testing.assert_close(found, wanted, atol=1e-5, rtol=1e-4)
    upstream, leaves = torch.randn_like(wanted), [x, layer.weight, layer.bias]
    torch.testing.assert_close(
        torch.autograd.grad(found, leaves, upstream),
        torch.autograd.grad(wanted, leaves, upstream),
        atol=1e-4,
        rtol=1e-4,
    )


@pytest.mark.parametrize(
    ("changes", "spectral_layers"),
    [
        ({}, {"ganglion", "v1"}),
        ({"stride": 2}, {"v1"}),
        ({"kernel": 7, "padding": 7}, {"v1"}),
        ({"kernel": 3}, {"v1"}),
    ],
)
def test_a_retina_sees_the_same_by_spectra(changes, spectral_layers):
    wide = {"channels": 32, "kernel": 9, "padding": 4}
    layers = {"bipolar": wide, "ganglion": wide | changes, "v1": wide}
    retina = Retina(BrainSpec(image_size=(40, 30), retina=layers))
    images = torch.randint(256, (3, 30, 40, 3), generator=torch.Generator().manual_seed(0))
    direct = retina(images)[OUTPUT]
    retina.fused = True
    assert retina._spectral == spectral_layers
    torch.testing.assert_close(retina(images)[OUTPUT], direct, atol=1e-4, rtol=1e-4)


def test_initial_scale_multiplies_the_retinas_weights():
    def weights(scale):
        torch.manual_seed(0)
        spec = BrainSpec(retina={"bipolar": {"channels": 4}}, initial_scale=scale)
        assert BrainSpec.model_validate(spec.model_dump()) == spec
        return Retina(spec).convolutions[0].weight

    torch.testing.assert_close(weights(0.25), weights(1) / 4)
