"""Build your own stimulus (Song et al. 2022): find which features of three dimensions pay.

A choice, a rule and a stimulus are all *patterns*: for each dimension, 0 for "any" or 1-3 for a
feature. A pattern's number, 0-63, has those three digits in base 4.
"""

from itertools import product
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pydantic import Field

from visforage.stimuli.drawn import DIMENSIONS, FEATURES
from visforage.trials.tasks.base import Task, TaskEnv

MAX_GAME_TRIALS = 500
PLACE_VALUES = np.array([16, 4, 1])
PATTERNS = np.array(list(product(range(4), repeat=3)))
SIZES = (PATTERNS > 0).sum(axis=1)
"""How many features each pattern names."""


def _reward_chances() -> np.ndarray:
    choice, rule = PATTERNS[:, None], PATTERNS[None]
    present = (rule > 0) * np.where(choice == 0, 1 / 3, choice == rule)
    return 0.2 + 0.6 * present.sum(axis=2) / SIZES.clip(1)


REWARD_CHANCES = _reward_chances()
"""By (choice or stimulus, rule), averaged over the features that are left to chance."""


class BuildStimulus(Task):
    """Fix any features; the rest are random. Reward grows with the share of the rule present.

    The observation is the last stimulus (0 at first) and the announced number of relevant
    dimensions (0 if it is hidden). An episode is one game.
    """

    episodic: ClassVar[bool] = True
    steps: int = Field(30, ge=1, le=MAX_GAME_TRIALS)
    dimensions: int | None = Field(None, ge=1, le=3)
    """How many dimensions are relevant. With null, each game draws it."""
    announced: bool | None = None
    """Whether the agent is told that number. With null, each game tosses a coin."""

    def make(self) -> StimulusEnv:
        return StimulusEnv(self)


class StimulusEnv(TaskEnv[BuildStimulus]):
    """The action is the number of the chosen pattern."""

    def __init__(self, task: BuildStimulus) -> None:
        super().__init__(task, spaces.MultiDiscrete([len(PATTERNS), 4]), len(PATTERNS))

    def _begin(self) -> np.ndarray:
        rng, task = self.np_random, self.task
        size = task.dimensions or rng.integers(1, 4)
        self.rule = rng.choice(np.flatnonzero(size == SIZES))
        self.told = size * (rng.random() < 0.5 if task.announced is None else task.announced)
        return np.array([0, self.told])

    def _play(self, action: int) -> tuple[np.ndarray, float, bool, dict[str, Any]]:
        selected = PATTERNS[action]
        built = np.where(selected > 0, selected, self.np_random.integers(1, 4, 3))
        chance = REWARD_CHANCES[built @ PLACE_VALUES, self.rule]
        info = {"informed": int(self.told > 0), "dimensions": SIZES[self.rule], "p_reward": chance}
        for stage, digits in (("selected", selected), ("built", built)):
            for name, features, digit in zip(DIMENSIONS, FEATURES, digits, strict=True):
                info[f"{stage}_{name}"] = features[digit - 1] if digit else ""
        rewarded = self.np_random.random() < chance
        return np.array([built @ PLACE_VALUES, self.told]), rewarded, False, info
