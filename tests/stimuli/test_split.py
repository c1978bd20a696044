import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from visforage.errors import InputError
from visforage.stimuli.load import load_stimuli
from visforage.stimuli.spec import Jitter, Stimuli

NAMES = ["ant", "bee", "cat"]
IMAGES = np.random.RandomState(0).randint(256, size=(60, 6, 6, 3)).astype(np.uint8)
LABELS = np.arange(60) % 3


def load(path, looks=NAMES, **settings):
    return load_stimuli(Stimuli(source="images", path=path, **settings), looks)


@pytest.fixture(scope="module")
def animals(tmp_path_factory):
    path = tmp_path_factory.mktemp("animals") / "animals.npz"
    np.savez(path, images=IMAGES, labels=LABELS, class_names=NAMES)
    return path


@given(
    st.lists(st.sampled_from(NAMES), min_size=1, unique=True),
    st.integers(1, 12),
    st.integers(0, 8),
    st.integers(0, 1000),
)
def test_the_split_is_as_asked_and_nested(animals, looks, exemplars, held_out, seed):
    some = load(animals, looks, exemplars=exemplars, held_out=held_out, seed=seed)
    every = load(animals, held_out=held_out, seed=seed)
    assert sorted(every.source_index) == list(range(60))
    assert some.held_out.tolist() == ([False] * exemplars + [True] * held_out) * len(looks)
    assert some.look.tolist() == np.repeat(range(len(looks)), exemplars + held_out).tolist()
    assert np.array_equal(some.images[..., :3], IMAGES[some.source_index])
    for place, look in enumerate(looks):
        chosen = some.source_index[some.look == place].tolist()
        whole = every.source_index[every.look == NAMES.index(look)].tolist()
        assert (LABELS[chosen] == NAMES.index(look)).all()
        assert chosen == whole[:exemplars] + whole[20 - held_out :]


def test_a_fifth_is_held_out_as_the_seed_decides(animals):
    first, second = (load(animals, seed=seed) for seed in (0, 1))
    assert np.bincount(first.look[first.held_out]).tolist() == [4, 4, 4]
    assert set(first.source_index[first.held_out]) != set(second.source_index[second.held_out])


def test_copies_never_straddle_the_split_even_across_classes(tmp_path):
    np.savez(
        tmp_path / "a.npz", images=np.tile(IMAGES[:20], (3, 1, 1, 1)), labels=np.arange(60) // 40
    )
    stimuli = load(tmp_path / "a.npz", ["0", "1"], held_out=5)
    held_out = {image.tobytes() for image in stimuli.images[stimuli.held_out]}
    training = {image.tobytes() for image in stimuli.images[~stimuli.held_out]}
    assert stimuli.held_out.sum() == 10 and len(held_out | training) == 20
    assert not held_out & training


def test_the_digest_follows_the_stimuli_and_not_the_path(animals, tmp_path):
    assert load(shutil.copy(animals, tmp_path / "moved.npz")).digest == load(animals).digest
    np.savez(tmp_path / "edited.npz", images=IMAGES ^ 1, labels=LABELS, class_names=NAMES)
    variants = [
        load(animals),
        load(tmp_path / "edited.npz"),
        load(animals, NAMES[::-1]),
        load(animals, seed=1),
        load(animals, exemplars=3),
        load(animals, held_out=3),
        load(animals, jitter=Jitter(hue=5)),
        *(load_stimuli(Stimuli(jitter=Jitter(hue=5), seed=seed), ["red"]) for seed in (0, 1)),
    ]
    assert len({stimuli.digest for stimuli in variants}) == len(variants)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"exemplars": 17}, r"animals.npz: stimuli.exemplars: class 'ant'.*at most 16"),
        ({"held_out": 21}, r"animals.npz: stimuli.held_out: class 'ant' has only 20"),
        ({"held_out": 20}, "lower stimuli.held_out"),
        ({"looks": ["bea"]}, r"animals.npz. Did you mean 'bee'"),
    ],
)
def test_asking_for_what_is_not_there(animals, settings, message):
    with pytest.raises(InputError, match=message):
        load(animals, **settings)


@pytest.mark.parametrize(
    "arrays",
    [
        {"images": IMAGES / 255},
        {"images": IMAGES.astype(np.uint16) * 257},
        {"images": IMAGES.astype(int)},
        {"images": np.concatenate([IMAGES, IMAGES[..., :1] | 128], axis=3)},
        {"labels": LABELS[:, None].astype(float)},
        {"labels": np.array(NAMES)[LABELS]},
        {"class_names": np.array(NAMES, "S")},
    ],
)
def test_equivalent_arrays_give_the_same_stimuli(animals, tmp_path, arrays):
    np.savez(
        tmp_path / "a.npz", **{"images": IMAGES, "labels": LABELS, "class_names": NAMES} | arrays
    )
    assert np.array_equal(load(tmp_path / "a.npz").images, load(animals).images)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"images": IMAGES.astype(object)}, "not Python objects"),
        ({"images": IMAGES.transpose(0, 3, 1, 2)}, "images: .*channels last"),
        ({"images": IMAGES * 1.0}, "images: .*between 0 and 1"),
        ({"images": IMAGES * np.nan}, "images: .*between 0 and 1"),
        ({"images": np.ones((60, 6, 6, 4), np.uint8)}, "images: image 0 is transparent"),
        ({"images": np.ones((200_001, 1, 1), np.uint8)}, "images: 200,001 is too many"),
        ({"labels": LABELS[1:]}, "labels: expected one label for each of 60"),
        ({"labels": LABELS + 0.5}, "labels: use whole numbers"),
        ({"labels": LABELS - 1}, "labels: .*Use 0 to 2"),
        ({"labels": LABELS % 2}, "class 'cat' has no images"),
        ({"labels": None}, "labels: missing"),
        ({"class_names": ["ant", "ant", "cat"]}, "class_names: a name is repeated"),
    ],
)
def test_bad_arrays_are_refused(tmp_path, arrays, message):
    arrays = {"images": IMAGES, "labels": LABELS, "class_names": NAMES} | arrays
    np.savez(tmp_path / "bad.npz", **{k: v for k, v in arrays.items() if v is not None})
    with pytest.raises(InputError, match=f"bad.npz: .*{message}"):
        load(tmp_path / "bad.npz")


def test_truncated_and_misspelt_files_are_refused(animals, tmp_path):
    (tmp_path / "short.npz").write_bytes(animals.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"short.npz: not a readable"):
        load(tmp_path / "short.npz")
    with pytest.raises(InputError, match=r"stimuli.path: no such.*Did you mean 'short.npz'"):
        load(tmp_path / "shrot.npz")


def test_large_arrays_shrink_and_keep_their_proportions(tmp_path):
    np.savez(tmp_path / "a.npz", images=np.full((1, 150, 300), 90, np.uint8), labels=[7])
    (image,) = load(tmp_path / "a.npz", ["7"]).images
    assert image.shape == (128, 128, 4)
    assert (image[32:96] == [90, 90, 90, 255]).all() and (image[..., 3] > 0).mean() == 0.5


@pytest.mark.parametrize(("source", "look", "side"), [("mnist", "6", 28), ("cifar10", "ship", 32)])
def test_real_samples_stand_in_for_their_datasets(reference_data, source, look, side):
    spec = Stimuli(source=source, path=reference_data / f"{source}_sample.npz")
    stimuli = load_stimuli(spec, [look])
    assert stimuli.images.shape == (500, side, side, 4) and stimuli.held_out.sum() == 100
