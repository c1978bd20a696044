"""Each kind of jitter is measured back from the pixels."""

import colorsys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from visforage.stimuli.load import load_stimuli
from visforage.stimuli.spec import Jitter, Stimuli


def jittered(source, look, **amounts):
    (original,) = load_stimuli(Stimuli(source=source), [look]).images
    spec = Stimuli(source=source, exemplars=40, held_out=10, jitter=Jitter(**amounts))
    return original, load_stimuli(spec, [look])


def assert_spans(values, limit):
    assert -limit <= values.min() < -0.7 * limit and 0.7 * limit < values.max() <= limit


@pytest.mark.parametrize("look", ["red", "green", "blue"])
def test_hue(look):
    original, stimuli = jittered("apples", look, hue=150)
    before = colorsys.rgb_to_hsv(*original[40, 32, :3] / 255)
    after = np.array([colorsys.rgb_to_hsv(*image[40, 32, :3] / 255) for image in stimuli.images])
    turned = (360 * (after[:, 0] - before[0]) + 180) % 360 - 180
    assert turned == pytest.approx(stimuli.jitter[:, 0], abs=0.5)
    assert np.allclose(after[:, 1:], before[1:])
    assert_spans(turned, 150)


def test_contrast():
    original, stimuli = jittered("gabors", "0-low", contrast=0.2)
    change = stimuli.images[..., 0].std((1, 2)) / original[..., 0].std() - 1
    assert change == pytest.approx(stimuli.jitter[:, 1], abs=0.005)
    assert stimuli.images[..., 0].mean((1, 2)) == pytest.approx(128, abs=0.5)
    assert_spans(change, 0.205)


def test_noise():
    original, stimuli = jittered("gabors", "0-low", noise=0.04)
    noise = (stimuli.images[..., 0] / 255 - original[..., 0] / 255).reshape(50, -1)
    assert noise.std(1) == pytest.approx(0.04, rel=0.05)
    assert (stimuli.jitter == [0, 0, 0.04, 0]).all()
    assert abs(np.corrcoef(noise) - np.eye(50)).max() < 0.1


def test_orientation():
    _, stimuli = jittered("gabors", "45-high", orientation=30)
    down, right = np.gradient(stimuli.images[..., 0].astype(float), axis=(1, 2))
    stripes = np.degrees(np.angle(((down + 1j * right) ** 2).sum((1, 2)))) / 2
    assert stripes - 45 == pytest.approx(stimuli.jitter[:, 3], abs=1)
    assert_spans(stripes - 45, 31)
    assert (stimuli.images[..., 3] == 255).all()


def test_a_turned_apple_keeps_its_area_and_gains_no_dark_rim():
    original, stimuli = jittered("apples", "yellow", orientation=180)
    colours = original[original[..., 3] > 0, :3]
    for image in stimuli.images:
        turned = image[image[..., 3] > 0, :3]
        assert len(turned) == pytest.approx(len(colours), rel=0.02)
        assert turned.mean(0) == pytest.approx(colours.mean(0), abs=1)


@given(
    st.builds(
        Jitter,
        hue=st.floats(0, 180),
        contrast=st.floats(0, 1),
        noise=st.floats(0.01, 1),
        orientation=st.floats(0, 180),
    ),
    st.integers(1, 5),
    st.integers(0, 2**32 - 1),
)
def test_jittered_exemplars_are_distinct_and_nested(jitter, exemplars, seed):
    settings = {"held_out": 2, "jitter": jitter, "seed": seed}
    few = load_stimuli(Stimuli(exemplars=exemplars, **settings), ["blue"])
    many = load_stimuli(Stimuli(exemplars=6, **settings), ["red", "blue"])
    assert np.array_equal(few.images, many.images[[*range(8, 8 + exemplars), 14, 15]])
    assert len({image.tobytes() for image in many.images}) == 16
    assert set(np.unique(many.images[..., 3])) == {0, 255}


def test_slight_jitter_never_repeats_an_image():
    spec = Stimuli(source="gabors", exemplars=30, held_out=30, jitter=Jitter(contrast=0.05))
    assert len({image.tobytes() for image in load_stimuli(spec, ["0-low"]).images}) == 60
