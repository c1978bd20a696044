"""Choose a niche's exemplars, split them into training and held-out ones, and jitter them."""

import hashlib
import json
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from visforage.errors import InputError, suggest
from visforage.stimuli.collection import Collection, to_sprite
from visforage.stimuli.drawn import DRAWING_VERSION, DRAWINGS, ITEM_SIDE, PROPS
from visforage.stimuli.sources import read_collection
from visforage.stimuli.spec import (
    JITTERED_EXEMPLARS,
    JITTERED_HELD_OUT,
    MAX_IMAGES,
    MAX_PIXELS,
    Stimuli,
)
lazy from visforage.stimuli.jitter import apply_jitter

_SELECTION_VERSION = 1
"""Part of every digest. Raise it whenever the same settings would choose or jitter differently."""


@dataclass(frozen=True, eq=False)
class StimulusSet:
    """Every image that an item can wear, sorted by look, training exemplars first."""

    images: np.ndarray
    """uint8 (N, side, side, 4) RGBA, with alpha 0 or 255."""
    look: np.ndarray
    """Each image's index into `looks`."""
    held_out: np.ndarray
    """Whether each image is kept out of training."""
    looks: tuple[str, ...]
    """The class names."""
    jitter: np.ndarray
    """(N, 4): hue in degrees, contrast multiplier minus 1, noise SD, and degrees anticlockwise."""
    source_index: np.ndarray
    """Each image's place in its source. For a drawn set, its look's place among the set's looks."""
    digest: str
    """Identifies these stimuli, wherever their files lie and whichever machine loads them."""


class _Group(NamedTuple):
    """The training or the held-out exemplars of one look."""

    images: np.ndarray
    jitter: np.ndarray
    source_index: np.ndarray
    checksum: str


def load_stimuli(spec: Stimuli, looks: Sequence[str], props: Sequence[str] = ()) -> StimulusSet:
    """The exemplars of the classes named in `looks`, then one drawing of each of `props`.

    A class's held-out exemplars depend on neither `spec.exemplars` nor the other looks, a smaller
    training set is the start of a larger one, and no image is on both sides.
    """
    looks = tuple(looks)
    if not looks or len(set(looks)) < len(looks):
        raise InputError(f"look: name at least one class, and each only once, not {list(looks)}.")
    if spec.source in DRAWINGS:
        training, held_out = _draw(spec, looks)
    else:
        training, held_out = _select(spec, looks, read_collection(spec))
    for name in props:  # each is on both sides, since it belongs to the arena and not to the test
        sprite = to_sprite(Image.fromarray(PROPS[name]()), training[0].images.shape[1])
        prop = _Group(sprite[None], np.zeros((1, 4)), np.full(1, -1), f"prop {DRAWING_VERSION}")
        training.append(prop)
        held_out.append(prop if any(len(each.images) for each in held_out) else held_out[0])
    looks = (*looks, *props)
    groups = [group for pair in zip(training, held_out, strict=True) for group in pair]
    sizes = [len(group.images) for group in groups]
    group_of_image = np.repeat(np.arange(len(groups)), sizes)
    identity = [
        _SELECTION_VERSION,
        looks,
        sizes,
        [group.checksum for group in groups],
        {name: float(amount) for name, amount in spec.jitter},
        spec.seed if spec.jitter.active else None,
    ]
    return StimulusSet(
        images=np.concatenate([group.images for group in groups]),
        look=group_of_image // 2,
        held_out=group_of_image % 2 == 1,
        looks=looks,
        jitter=np.concatenate([group.jitter for group in groups]),
        source_index=np.concatenate([group.source_index for group in groups]),
        digest=hashlib.sha256(json.dumps(identity).encode()).hexdigest(),
    )


def _draw(spec: Stimuli, looks: Sequence[str]) -> tuple[list[_Group], list[_Group]]:
    """Jittered copies of each look's drawing."""
    drawings = DRAWINGS[spec.source]
    names = list(drawings)
    places = _find(looks, names, spec.source)
    exemplars, held_out = (JITTERED_EXEMPLARS, JITTERED_HELD_OUT) if spec.jitter.active else (1, 0)
    exemplars = spec.exemplars or exemplars
    held_out = held_out if spec.held_out is None else spec.held_out
    _check_size(len(looks) * (exemplars + held_out), ITEM_SIDE)

    def copies(place: int, purpose: str, count: int, taken: set[bytes]) -> _Group:
        drawing = drawings[names[place]]()
        # Slight jitter can give the same pixels twice. Then draw more, and skip the repeats.
        for tries in (count, 2 * count + 50):
            originals = np.broadcast_to(drawing, (tries, *drawing.shape))
            images, values = _jittered(originals, spec, names[place], purpose)
            kept = _unseen(images, set(taken))[:count]
            if len(kept) == count:
                checksum = f"{spec.source} {DRAWING_VERSION}"
                return _Group(images[kept], values[kept], np.full(count, place), checksum)
        raise InputError(
            f"stimuli.jitter: too slight to make {exemplars + held_out:,} different images of "
            f"{names[place]!r}. Raise its contrast, noise or orientation (hue leaves greys as "
            "they are), or lower stimuli.exemplars and stimuli.held_out."
        )

    tests = [copies(place, "held out", held_out, set()) for place in places]
    taken = _fingerprints(tests)
    return [copies(place, "training", exemplars, taken) for place in places], tests


def _select(
    spec: Stimuli, looks: Sequence[str], source: Collection
) -> tuple[list[_Group], list[_Group]]:
    """A seeded choice among each look's images."""
    places = _find(looks, source.class_names, str(source.origin))
    names = [source.class_names[place] for place in places]
    pools = [_pools(spec, source, place) for place in places]
    _check_size(sum(pool.size(spec) for pool in pools), source.side)

    tests = []
    for name, pool in zip(names, pools, strict=True):
        tests.append(_take(source, pool.held_out, pool.held_out_count, set()))
        if (found := len(tests[-1].images)) < (spec.held_out or 0):
            raise InputError(
                f"{source.origin}: stimuli.held_out: class {name!r} has only {found:,} different "
                f"images to hold out, not {spec.held_out:,}. Ask for fewer."
            )
    taken = _fingerprints(tests)
    training = []
    for name, pool, test in zip(names, pools, tests, strict=True):
        rest = pool.training[~np.isin(pool.training, test.source_index)]
        training.append(_take(source, rest, spec.exemplars or len(rest), set(taken)))
        if (found := len(training[-1].images)) < (spec.exemplars or 1):
            fix = f"Use at most {found:,}" if found else "Add images"
            raise InputError(
                f"{source.origin}: stimuli.exemplars: class {name!r} has {found:,} different "
                f"images for training beside the {len(test.images):,} held out, not "
                f"{spec.exemplars or 1:,}. {fix}, or lower stimuli.held_out."
            )

    def jittered(groups: list[_Group], purpose: str) -> list[_Group]:
        for i, name in enumerate(names):
            images, values = _jittered(groups[i].images, spec, name, purpose)
            groups[i] = groups[i]._replace(images=images, jitter=values)
        return groups

    return jittered(training, "training"), jittered(tests, "held out")


class _Pools(NamedTuple):
    """The indices from which one class's exemplars are taken, in order."""

    training: np.ndarray
    held_out: np.ndarray
    held_out_count: int
    class_size: int

    def size(self, spec: Stimuli) -> int:
        """The most images that these pools will yield."""
        training = min(spec.exemplars or len(self.training), len(self.training))
        return min(training + self.held_out_count, self.class_size)


def _pools(spec: Stimuli, source: Collection, place: int) -> _Pools:
    name = source.class_names[place]
    members = np.flatnonzero(source.labels == place)
    if not len(members):
        raise InputError(
            f"{source.origin}: look: class {name!r} has no images. Add some, or use another look."
        )
    members = _stream(spec, name, "split").permutation(members)
    if source.in_test_split is None:
        # Taken from opposite ends, so that the size of one side does not shift the other.
        training, tests, usual = members[::-1], members, len(members) // 5
    else:
        in_test = source.in_test_split[members]
        training, tests, usual = members[~in_test], members[in_test], int(in_test.sum())
    return _Pools(training, tests, usual if spec.held_out is None else spec.held_out, len(members))


def _take(source: Collection, pool: np.ndarray, count: int, seen: set[bytes]) -> _Group:
    """The first `count` images of `pool` that differ from each other and from those `seen`."""
    images, indices = [np.empty((0, source.side, source.side, 4), np.uint8)], pool[:0]
    while len(pool) and (missing := count - len(indices)):
        batch, pool = pool[:missing], pool[missing:]
        sprites = source.sprites(batch)
        kept = _unseen(sprites, seen)
        images.append(sprites[kept])
        indices = np.append(indices, batch[kept])
    checksum = f"{source.checksum(indices)} at {source.side}"
    return _Group(np.concatenate(images), np.zeros((len(indices), 4)), indices, checksum)


def _jittered(
    images: np.ndarray, spec: Stimuli, look: str, purpose: str
) -> tuple[np.ndarray, np.ndarray]:
    if not spec.jitter.active:
        return images, np.zeros((len(images), 4))
    return apply_jitter(images, spec.jitter, _stream(spec, look, purpose))


def _stream(spec: Stimuli, look: str, purpose: str) -> np.random.RandomState:
    """Random numbers for one look alone. NumPy never changes `RandomState`'s sequences."""
    key = hashlib.sha256(json.dumps([spec.seed, look, purpose]).encode()).digest()
    return np.random.RandomState(np.frombuffer(key, "<u4"))


def _fingerprint(image: np.ndarray) -> bytes:
    return hashlib.sha256(image.tobytes()).digest()


def _fingerprints(groups: Iterable[_Group]) -> set[bytes]:
    return {_fingerprint(image) for group in groups for image in group.images}


def _unseen(images: np.ndarray, seen: set[bytes]) -> list[int]:
    """The places of the images that are not yet in `seen`, which gains them."""
    places = []
    for place, fingerprint in enumerate(map(_fingerprint, images)):
        if fingerprint not in seen:
            seen.add(fingerprint)
            places.append(place)
    return places


def _find(looks: Sequence[str], names: Sequence[str], where: str) -> list[int]:
    """Each look's place among `names`, however their accents are encoded."""
    places = {unicodedata.normalize("NFC", name): place for place, name in enumerate(names)}
    for look in looks:
        if unicodedata.normalize("NFC", look) not in places:
            raise InputError(f"look: {look!r} is not a class of {where}. {suggest(look, names)}")
    return [places[unicodedata.normalize("NFC", look)] for look in looks]


def _check_size(count: int, side: int) -> None:
    most = min(MAX_IMAGES, MAX_PIXELS // side**2)
    if count > most:
        raise InputError(
            f"stimuli: {count:,} images is too many; at {side}×{side} pixels the limit is "
            f"{most:,}. Lower stimuli.exemplars or stimuli.held_out, or use fewer looks."
        )
