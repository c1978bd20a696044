"""Psychometric curves: does the agent turn towards one item, and does it value it?"""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd
import torch

from visforage.analysis.checks import require_at_least
from visforage.analysis.vision.probing import look
from visforage.analysis.vision.scenes import camera, choose_looks, farthest, niche_of
from visforage.errors import InputError
from visforage.runs.agent import Agent
from visforage.world.niche import ScenarioLike

DISTANCES = (80, 160, 320, 640, 1280, 2560)
CONTRASTS = (0, 0.125, 0.25, 0.5, 1)


def psychometric_curves(
    agent: Agent,
    scenario: ScenarioLike | None = None,
    *,
    looks: Sequence[str] | None = None,
    distances: Sequence[float] | None = None,
    contrasts: Sequence[float] = CONTRASTS,
    bearing: float = 20,
    trials: int | None = None,
    satiety: float = 0.5,
    steps: int = 2,
    exemplars: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """A row for each look, distance (map units) and contrast, with standard errors over trials.

    A trial draws a heading and an exemplar, and shows the item `bearing` degrees to the left and
    then to the right, each for `steps` steps to a newborn whose `satiety` is that fraction of the
    ceiling. `towards` is the share of turning that is to the item's side: 0.5 for a blind agent,
    whatever its bias. `value_change` is against the empty arena, in reward units. Contrast fades
    the item into what lies behind it: 1 is as in life, and 0 is invisible.
    """
    niche = niche_of(agent, scenario)
    looks = choose_looks(niche, looks)
    trials = max(2, 12 // len(looks)) if trials is None else trials
    if distances is None:
        distances = [distance for distance in DISTANCES if distance <= farthest(niche)]
    require_at_least(1, trials=trials, steps=steps, distances=len(distances))
    if not len(contrasts) or not all(0 <= level <= 1 for level in [*contrasts, satiety]):
        raise InputError("contrasts and satiety are fractions. Use values from 0 to 1.")
    if not 0 < bearing <= 45:
        raise InputError(f"bearing is {bearing:g}. Use above 0 and at most 45 degrees.")
    shown = niche.choose_exemplars(exemplars)
    sprites = niche.sprites[shown]
    fade = torch.tensor(contrasts, dtype=torch.float32).view(-1, 1, 1, 1, 1)
    rng, rows = np.random.default_rng(seed), []
    with camera(agent, niche, shown) as photograph:
        for heading, name in product(rng.uniform(0, 360, trials), looks):
            sprite = int(rng.choice(sprites[name]))
            worth = np.mean([kind.value for kind in niche.classes if kind.look == name])
            empty = torch.from_numpy(photograph(heading)).float()
            without = look(agent, empty[None], (), satiety, steps).value
            for distance in distances:
                sides = [photograph(heading, sprite, distance, b) for b in (bearing, -bearing)]
                images = empty + fade * (torch.from_numpy(np.stack(sides)) - empty)
                thought = look(agent, images.flatten(0, 1), (), satiety, steps)
                turns = thought.logits.view(-1, 2, 3, 3).logsumexp(2)  # none, left, right
                left = turns[..., 1:].softmax(-1)[..., 0]
                towards = ((left[:, 0] + 1 - left[:, 1]) / 2).tolist()
                change = (thought.value.view(-1, 2).mean(1) - without).tolist()
                results = zip(contrasts, towards, change, strict=True)
                rows += [(name, worth, distance, *result) for result in results]
    keys = ["look", "item_value", "distance", "contrast"]
    table = pd.DataFrame(rows, columns=[*keys, "towards", "value_change"]).groupby(keys, sort=False)
    return table.mean().join(table.sem().add_suffix("_sem")).reset_index()
