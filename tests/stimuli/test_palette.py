import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from visforage.stimuli import drawn
from visforage.stimuli.load import load_stimuli
from visforage.stimuli.palette import fit_palette, quantise
from visforage.stimuli.spec import Stimuli

BACKDROPS = [drawn.ground(), drawn.sky(), drawn.wall()]


def psnr(rgb, palette):
    error = palette[quantise(rgb, palette)].astype(np.float32) - rgb
    return 10 * np.log10(255**2 / np.mean(error**2))


@given(st.integers(0, 2**32 - 1), st.integers(0, 600))
def test_quantise_finds_the_nearest_colour(seed, count):
    random = np.random.RandomState(seed)
    palette, rgb = (random.randint(256, size=(n, 3), dtype=np.uint8) for n in (255, count))
    distances = ((rgb[:, None].astype(int) - palette) ** 2).sum(2)
    assert np.array_equal(quantise(rgb, palette), distances.argmin(1))


@given(arrays(np.uint8, (3, 9, 9, 3)))
def test_few_colours_are_kept_exactly(rgb):
    palette = fit_palette(np.insert(rgb, 3, 255, axis=3), [])
    assert palette.shape == (255, 3) and palette.dtype == np.uint8
    assert np.array_equal(palette[quantise(rgb, palette)], rgb)


def test_hidden_pixels_take_no_colours():
    image = np.random.RandomState(0).randint(256, size=(1, 32, 32, 4), dtype=np.uint8)
    image[..., 3] = 0
    image[0, 0, 0] = (9, 8, 7, 255)
    assert (fit_palette(image, []) == (9, 8, 7)).all()


@pytest.mark.parametrize(
    ("source", "looks", "decibels"),
    [("apples", ["red", "blue"], 42), ("gabors", ["0-low", "45-high"], 52)],
)
def test_drawn_sets_and_scenery_survive(source, looks, decibels):
    images = load_stimuli(Stimuli(source=source), looks).images
    palette = fit_palette(images, BACKDROPS)
    assert np.array_equal(palette, fit_palette(images, BACKDROPS))
    assert psnr(images[images[..., 3] > 0, :3], palette) > decibels
    assert min(psnr(backdrop, palette) for backdrop in BACKDROPS) > 42


@pytest.mark.parametrize(("source", "decibels"), [("cifar10", 32), ("mnist", 55)])
def test_real_samples_and_scenery_survive(reference_data, source, decibels):
    path = reference_data / f"{source}_sample.npz"
    images = load_stimuli(
        Stimuli(source=source, path=path), np.load(path)["class_names"].tolist()
    ).images
    palette = fit_palette(images, BACKDROPS)
    assert psnr(images[..., :3], palette) > decibels
    assert min(psnr(backdrop, palette) for backdrop in BACKDROPS) > 40
