"""Find the reader for the files that the settings name."""

from visforage.errors import InputError
from visforage.stimuli.collection import Collection
from visforage.stimuli.npz import read_npz
from visforage.stimuli.spec import Stimuli


def read_collection(spec: Stimuli) -> Collection:
    """The labelled images of a source that is not drawn."""
    if spec.path is None or spec.path.suffix.lower() != ".npz":
        raise InputError("stimuli.path: name an .npz file.")
    return read_npz(spec.path)
