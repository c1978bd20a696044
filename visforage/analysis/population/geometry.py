"""The geometry of a layer's activity: its main axes, and its likeness to another's."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from visforage.analysis.checks import TooLittleData, require_at_least
from visforage.errors import InputError, suggest
from visforage.runs.recording import Recording
from visforage.runs.replay import Replay

Activity = Recording | Replay | Mapping[str, np.ndarray]


class Trajectories(NamedTuple):
    """A layer's path through its first principal components."""

    layer: str
    table: pd.DataFrame
    """The steps in order of life and time, with columns `pc1`, `pc2`, ... added."""
    explained: np.ndarray
    """Each component's share of the variance."""


def pca_trajectories(
    source: Recording | Replay, layer: str = "core", components: int = 3
) -> Trajectories:
    """Project a recorded or replayed layer onto its principal components."""
    require_at_least(1, components=components)
    if layer not in source.activity:
        raise InputError(f"Layer {layer!r} was not kept. {suggest(layer, source.activity)}")
    flat = source.activity[layer].reshape(len(source.steps), -1)
    if not np.ptp(flat, axis=0).any():
        raise TooLittleData(f"The activity of {layer} is constant, so it has no components.")
    pca = PCA(min(components, *flat.shape), random_state=0)
    scores = {f"pc{n}": each for n, each in enumerate(pca.fit_transform(flat).T, 1)}
    steps = source.steps.sort_index() if isinstance(source, Recording) else source.steps
    table = steps.assign(**scores).sort_values(["life", "step"])
    return Trajectories(layer, table, pca.explained_variance_ratio_)


def cka(first: Activity, second: Activity | None = None, steps: int = 1000) -> pd.DataFrame:
    """Linear centred kernel alignment of each layer of `first` (rows) with each of `second`.

    Both must be responses to the same frames, of which at most `steps` are used, evenly spaced.
    The estimate is debiased, so unrelated layers score about 0 however wide they are. A layer
    whose activity is constant has NaN.
    """
    sources = [first] if second is None else [first, second]
    frames = [_frames_of(source) for source in sources if not isinstance(source, Mapping)]
    layers = [source if isinstance(source, Mapping) else source.activity for source in sources]
    if not all(layers):
        raise InputError("There is no activity to compare. Record with --layer, or use `replay`.")
    lengths = {len(values) for each in layers for values in each.values()}
    if len(lengths) > 1 or len(set(frames)) > 1:
        raise InputError(
            "CKA needs the same frames on both sides. Use `replay` with the same rows."
        )
    if (count := min(*lengths, steps)) < 4:
        raise TooLittleData(f"CKA needs at least 4 steps, not {count}.")
    chosen = np.linspace(0, max(lengths) - 1, count).round().astype(int)
    kernels = [np.stack([_kernel(values[chosen]) for values in each.values()]) for each in layers]
    names = pd.Index(list(layers[0]), name="layer")
    return pd.DataFrame(kernels[0] @ kernels[-1].T, names, list(layers[-1]))


def _frames_of(source: Recording | Replay) -> tuple[object, bytes]:
    if isinstance(source, Recording):
        return source.path.resolve(), np.arange(source.about.steps).tobytes()
    return source.recording.path.resolve(), source.steps.index.to_numpy(int).tobytes()


def _kernel(activity: np.ndarray) -> np.ndarray:
    """The U-centred Gram matrix (Székely and Rizzo's unbiased centring), flat and of length 1."""
    flat = activity.reshape(len(activity), -1).astype(np.float32)
    if not np.ptp(flat, axis=0).any():
        return np.full(len(flat) ** 2, np.nan)
    flat -= flat.mean(0)
    gram = (flat @ flat.T).astype(float)
    np.fill_diagonal(gram, 0)
    means = gram.sum(0) / (len(gram) - 2)
    means -= means.sum() / (2 * (len(gram) - 1))
    gram -= means + means[:, None]
    np.fill_diagonal(gram, 0)
    return gram.ravel() / np.linalg.norm(gram)
