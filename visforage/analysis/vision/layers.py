"""How linear each layer is, and how well it tells the looks apart (after Lindsey et al., 2019)."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score
from sklearn.svm import SVC

from visforage.analysis.checks import TooLittleData, require_at_least
from visforage.analysis.population.ridge import components_of, folds_of, held_out_predictions
from visforage.analysis.vision.probing import central, responses, window
from visforage.analysis.vision.scenes import camera, choose_looks, farthest, niche_of
from visforage.runs.agent import Agent
from visforage.runs.replay import Replay
from visforage.world.niche import ScenarioLike

_DISTANCES = (80, 240)
_BEARING_DEGREES = 15
_LEAST_ACTIVE = 0.02


def linearity(replay: Replay, components: int = 192) -> pd.DataFrame:
    """For each layer, the median R² of predicting its central units from their pixels.

    The fit is ridge regression on the pixels' first principal `components`, scored on held-out
    lives. Units that stay at one level in over 98% of frames count as silent, and are left out.
    """
    folds, rows = folds_of(replay.steps["life"].to_numpy(), "Linearity"), []
    reduced: dict[str, np.ndarray] = {}
    for layer, activity in replay.activity.items():
        units = central(activity)
        active = (units != np.median(units, axis=0)).mean(0) >= _LEAST_ACTIVE
        cut = window(replay.agent, layer)
        if str(cut) not in reduced:
            reduced[str(cut)] = components_of(replay.senses["image"][:, cut[0], cut[1]], components)
        pixels = reduced[str(cut)]
        quartiles, note = [np.nan] * 3, "Every unit is silent, or its pixels never change."
        if active.any() and pixels.any():
            predicted = held_out_predictions(pixels, units[:, active], folds)
            r2 = r2_score(units[:, active], predicted, multioutput="raw_values")
            quartiles, note = list(np.percentile(r2, [50, 25, 75])), ""
        rows.append((layer, *quartiles, len(active), np.sum(~active), note))
    columns = ["layer", "r2", "lower_quartile", "upper_quartile", "units", "silent", "note"]
    return pd.DataFrame(rows, columns=columns)


def class_separability(
    agent: Agent,
    scenario: ScenarioLike | None = None,
    *,
    looks: Sequence[str] | None = None,
    views: int | None = None,
    exemplars: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """`separability` of the looks in the image and in each layer.

    Each look is shown alone in `views` scenes, with a random exemplar, heading, distance (80 to
    240 map units) and bearing (within 15 degrees).
    """
    niche = niche_of(agent, scenario)
    looks = choose_looks(niche, looks)
    views = max(40, 160 // len(looks)) if views is None else views
    require_at_least(4, views=views)
    shown = niche.choose_exemplars(exemplars)
    sprites = niche.sprites[shown]
    labels, rng = [name for name in looks for _ in range(views)], np.random.default_rng(seed)
    low = (0, _DISTANCES[0], -_BEARING_DEGREES)
    high = (360, min(_DISTANCES[1], farthest(niche)), _BEARING_DEGREES)
    with camera(agent, niche, shown) as photograph:
        scenes = zip(labels, rng.uniform(low, high, (len(labels), 3)), strict=True)
        images = np.stack(
            [photograph(h, int(rng.choice(sprites[name])), d, b) for name, (h, d, b) in scenes]
        )
    activity = responses(agent, images, agent.brain.layer_names, lambda whole: whole)
    return separability({"image": images, **activity}, labels, seed)


def separability(
    activity: Mapping[str, np.ndarray], labels: Sequence | np.ndarray, seed: int = 0
) -> pd.DataFrame:
    """The balanced `accuracy` of a linear SVM, averaged over pairs of classes. Chance is 0.5.

    Each half of every class is classified by a machine trained on the other half.
    """
    classes, rng = np.unique(labels), np.random.default_rng(seed)
    members = [rng.permutation(np.flatnonzero(np.asarray(labels) == name)) for name in classes]
    if len(members) < 2 or min(map(len, members)) < 4:
        raise TooLittleData("Separability needs at least two looks, with four views of each.")
    rows = []
    for layer, values in activity.items():
        flat = values.reshape(len(values), -1).astype(np.float32)
        flat -= flat.mean(0)
        kernel = (flat @ flat.T).astype(float)
        kernel *= 10 / max(kernel.diagonal().mean(), 1e-30)  # so that no layer's scale matters
        scores = [_pair_accuracy(kernel, *pair) for pair in combinations(members, 2)]
        rows.append((layer, np.mean(scores), min(scores), max(scores), len(scores)))
    return pd.DataFrame(rows, columns=["layer", "accuracy", "worst_pair", "best_pair", "pairs"])


def _pair_accuracy(kernel: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    scores = []
    for half in (0, 1):
        train = np.append(first[half::2], second[half::2])
        test = np.append(first[1 - half :: 2], second[1 - half :: 2])
        machine = SVC(kernel="precomputed").fit(kernel[np.ix_(train, train)], np.isin(train, first))
        chose_first, is_first = machine.predict(kernel[np.ix_(test, train)]), np.isin(test, first)
        scores += [chose_first[is_first].mean(), 1 - chose_first[~is_first].mean()]
    return float(np.mean(scores))
