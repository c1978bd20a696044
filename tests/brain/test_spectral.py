import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from visforage.brain import spectral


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
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spectral, "_pays", lambda *_: True)
        with torch.inference_mode():
            spectral.convolve(layer, x)
        found = spectral.convolve(layer, x)
    wanted = layer(x)
    torch.testing.assert_close(found, wanted, atol=1e-5, rtol=1e-4)
    upstream, leaves = torch.randn_like(wanted), [x, layer.weight, layer.bias]
    torch.testing.assert_close(
        torch.autograd.grad(found, leaves, upstream),
        torch.autograd.grad(wanted, leaves, upstream),
        atol=1e-4,
        rtol=1e-4,
    )


@pytest.mark.parametrize(
    ("layer", "by_spectra"),
    [
        (nn.Conv2d(32, 32, 9, padding=4), True),
        (nn.Conv2d(32, 32, 9, stride=2, padding=4), False),
        (nn.Conv2d(32, 32, 7, padding=7), False),
        (nn.Conv2d(32, 32, 3, padding=1), False),
        (nn.Conv2d(1, 32, 9, padding=4), False),
    ],
)
def test_spectra_serve_only_wide_unstrided_kernels_between_many_channels(layer, by_spectra):
    x = torch.randn(16, layer.in_channels, 30, 40)
    assert spectral._pays(layer, x) == by_spectra
    torch.testing.assert_close(spectral.convolve(layer, x), layer(x), atol=1e-4, rtol=1e-4)
