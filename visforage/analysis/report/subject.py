"""What a report is about: an agent and its recorded lives."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from visforage import analysis
from visforage.analysis.vision.fields import white_noise
from visforage.runs.agent import Agent
from visforage.runs.recording import Recording
from visforage.runs.replay import Replay, replay
from visforage.world.niche import Niche

_SAMPLED_STEPS = 1500
_SAMPLED_VALUES = 250_000_000
CHANNELS_SHOWN = 32
UNITS_SHOWN = 8
_SCENES = 16


@dataclass(frozen=True)
class Subject:
    """An agent and its recorded lives, with what several sections share."""

    agent: Agent
    niche: Niche
    recording: Recording
    references: pd.DataFrame
    seed: int

    @cached_property
    def sample(self) -> Replay:
        """Every layer's activity at steps drawn at random."""
        steps = self.recording.steps
        units = self.recording.frames[0].size
        units += sum(map(math.prod, self.agent.brain.spec.retina_shapes().values()))
        count = min(len(steps), _SAMPLED_STEPS, _SAMPLED_VALUES // units)
        rows = steps.sample(count, random_state=self.seed).index
        return replay(self.agent, self.recording, rows=rows.sort_values())

    @cached_property
    def fields(self) -> list[analysis.Fields]:
        frames = self.sample.senses["image"]
        scenes = frames[:: -(-len(frames) // _SCENES)]
        # A retinal unit's small window shows much the same in most scenes, and may leave it off.
        mixed = np.concatenate([scenes[::2], white_noise(self.agent, _SCENES // 2, self.seed)])
        around = dict.fromkeys(self.agent.brain.spec.retina, mixed)
        return [
            analysis.receptive_fields(self.agent, name, around.get(name, scenes), units=units)
            for name, units in self.units_shown.items()
        ]

    @property
    def units_shown(self) -> dict[str, int]:
        retina, names = self.agent.brain.spec.retina, self.agent.brain.layer_names
        return {name: CHANNELS_SHOWN if name in retina else UNITS_SHOWN for name in names}

    @property
    def worlds(self) -> dict:
        """The arguments that put a further test in the recording's own worlds."""
        exemplars = self.recording.about.exemplars
        return {"scenario": self.niche, "exemplars": exemplars, "seed": self.seed}
