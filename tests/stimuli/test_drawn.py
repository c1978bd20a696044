import subprocess
import sys

import numpy as np
import pytest
from pydantic import ValidationError

from visforage.errors import InputError
from visforage.stimuli import drawn
from visforage.stimuli.load import load_stimuli
from visforage.stimuli.spec import Jitter, Stimuli


def test_apples_fill_their_square_in_their_own_colour():
    apples = load_stimuli(Stimuli(source="apples"), ["red", "green", "blue"])
    assert apples.images.shape == (3, 64, 64, 4)
    assert not apples.held_out.any()
    for channel, image in enumerate(apples.images):
        visible = image[..., 3] == 255
        assert set(np.unique(image[..., 3])) == {0, 255}
        assert visible.any(0).sum() >= 58 and visible.any(1).sum() >= 58
        assert not visible[::63, ::63].any()
        assert image[visible, :3].mean(0).argmax() == channel


@pytest.mark.parametrize("colour", ["red", "blue"])
def test_graded_apples_darken_in_clear_steps(colour):
    apples = load_stimuli(Stimuli(source="apples-graded"), [f"{colour}-{n}" for n in range(1, 6)])
    brightness = [image[image[..., 3] > 0, :3].mean() for image in apples.images]
    assert np.diff(brightness).max() < -20


@pytest.mark.parametrize("degrees", [0, 45, 90, 135])
@pytest.mark.parametrize(("frequency", "cycles"), [("low", 2), ("high", 4)])
def test_a_gabors_spectrum_peaks_where_its_name_says(degrees, frequency, cycles):
    (image,) = load_stimuli(Stimuli(source="gabors"), [f"{degrees}-{frequency}"]).images
    power = abs(np.fft.fft2(image[..., 0] - 128.0, (512, 512)))
    down, right = np.fft.fftfreq(512)[list(np.unravel_index(power.argmax(), power.shape))] * 64
    assert np.hypot(down, right) == pytest.approx(cycles, abs=0.15)
    assert np.degrees(np.arctan2(right, down)) % 180 == pytest.approx(degrees, abs=2)
    assert image[..., 0].mean() == pytest.approx(128, abs=0.5)
    assert np.ptp(image[..., 0]) > 190 and (image[..., 3] == 255).all()


@pytest.mark.parametrize(
    ("draw", "shape", "axes"),
    [(drawn.ground, (128, 128, 3), (0, 1)), (drawn.sky, (128, 256, 3), (1,))],
)
def test_scenery_is_faint_and_has_no_seam(draw, shape, axes):
    texture = draw()
    assert texture.shape == shape and np.array_equal(texture, draw())
    assert 1 < texture.std((0, 1)).max() < 16
    for axis in axes:
        steps = abs(texture.astype(int) - np.roll(texture, 1, axis)).mean((1 - axis, 2))
        assert steps[0] <= steps[1:].max()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"source": "apples", "exemplars": 2}, "stimuli.jitter.orientation"),
        ({"source": "gabors", "held_out": 1}, "stimuli.jitter.orientation"),
        ({"source": "apples", "path": "mine"}, "set stimuli.source to images"),
        ({"source": "images"}, "needs stimuli.path"),
        ({"jitter": {"hue": 181}}, "less than or equal to 180"),
    ],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        Stimuli(**settings)


@pytest.mark.parametrize(
    ("spec", "looks", "message"),
    [
        (Stimuli(), ["bleu"], "Did you mean 'blue'"),
        (Stimuli(), ["red", "red"], "only once"),
        (Stimuli(source="gabors", jitter=Jitter(hue=30)), ["0-low"], "hue leaves greys"),
        (Stimuli(exemplars=30_000, jitter=Jitter(hue=9)), ["red", "blue"], "limit is 50,000"),
    ],
)
def test_impossible_requests_are_refused(spec, looks, message):
    with pytest.raises(InputError, match=message):
        load_stimuli(spec, looks)


def test_apples_need_no_heavy_library():
    script = (
        "import sys; from visforage.stimuli import load, palette, spec;"
        "palette.fit_palette(load.load_stimuli(spec.Stimuli(), ['red']).images, []);"
        "print({'numba', 'pooch', 'scipy', 'sklearn', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
