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
from visforage.runs.transfer import newborn

_WORTH_THREADS = 200_000_000


@dataclass(frozen=True)
class Agent:
    """A brain with its final weights, and the run that made it."""

    brain: Brain
    config: RunConfig
    run: RunFolder
    frames: int
    """Frames learned from."""
    auxiliary: torch.nn.ModuleDict
    """The modules of its auxiliary losses, such as a decoder."""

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
            state = self.brain.initial_state(len(next(iter(senses.values()))))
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


def load(run: str | Path, trust_code: bool = False) -> Agent:
    """The agent in a run folder, as of its latest checkpoint.

    A run that names Python code of its own opens only with `trust_code`.
    """
    folder = RunFolder.open(run, trust_code)
    config = folder.read_config()
    checkpoint = Checkpoint(folder)
    brain, auxiliary = newborn(config)
    brain.task_shares.clear()  # they steer learning, and would falsify the analyses' gradients
    for group, module in {"brain": brain, "auxiliary": auxiliary}.items():
        checkpoint.restore(group, module.eval().requires_grad_(False))
    return Agent(brain, config, folder, checkpoint.frames, auxiliary)
