"""A trained agent, loaded from its run folder."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from visforage.brain.model import Brain, Thought
from visforage.runs.checkpoint import Checkpoint
from visforage.runs.config import RunConfig
from visforage.runs.folder import RunFolder

_WORTH_THREADS = 200_000_000


@dataclass(frozen=True)
class Agent:
    """A brain with its final weights, and the run that made it."""

    brain: Brain
    config: RunConfig
    run: RunFolder
    frames: int
    """Frames learned from."""

    @torch.no_grad()
    def think(
        self,
        observations: Mapping[str, np.ndarray],
        state: torch.Tensor | np.ndarray | None = None,
        layers: Collection[str] = (),
    ) -> Thought:
        """Respond to a batch of observations. Pass on the last `Thought.state`; None at birth."""
        senses = {name: torch.from_numpy(values) for name, values in observations.items()}
        if state is None:
            state = self.brain.initial_state(len(senses["image"]))
        threads = torch.get_num_threads()
        if len(state) * self._multiplications < _WORTH_THREADS:
            torch.set_num_threads(1)  # idle threads spin, and would slow the engines down
        try:
            return self.brain(senses, torch.as_tensor(state), layers)
        finally:
            torch.set_num_threads(threads)

    @cached_property
    def _multiplications(self) -> int:
        return self.brain.spec.multiplications()


def load(run: str | Path) -> Agent:
    """The agent in a run folder, as of its latest checkpoint."""
    folder = RunFolder.open(run)
    config = folder.read_config()
    checkpoint = Checkpoint(folder)
    with torch.random.fork_rng(devices=[]):  # loading leaves the caller's random numbers alone
        brain = Brain(config.agent.brain, config.agent.training.discount)
    checkpoint.restore("brain", brain)
    return Agent(brain.eval().requires_grad_(False), config, folder, checkpoint.frames)
