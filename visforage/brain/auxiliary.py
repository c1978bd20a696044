"""Auxiliary losses. Each is a module, a group in `spec.Auxiliary` and an entry in `LOSSES`."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from visforage.brain.model import Brain
from visforage.brain.spec import Auxiliary, NextIntake
from visforage.engine.process import ACTIONS


class Experience(NamedTuple):
    """A minibatch, as (trajectories, steps, ...)."""

    senses: Mapping[str, Tensor]
    """One step longer than the rest: it includes what followed the last action."""
    features: Tensor
    """What the read-outs saw. Gradients flow from it into the whole brain."""
    actions: Tensor
    ended: Tensor
    """Whether a life ended with this step. The next senses are then another life's."""


class NextIntakeLoss(nn.Module):
    """Cross-entropy of the next intake within the horizon: poison, none or nourishment."""

    def __init__(self, spec: NextIntake, brain: Brain) -> None:
        super().__init__()
        self.horizon_steps = spec.horizon_steps
        self.head = nn.Sequential(
            nn.Linear(brain.readout_width + len(ACTIONS), 64), nn.ReLU(), nn.Linear(64, 3)
        )

    def forward(self, experience: Experience) -> Tensor:
        sign, known = next_intake(
            experience.senses["intake"][:, 1:, 0], experience.ended, self.horizon_steps
        )
        actions = nn.functional.one_hot(experience.actions, len(ACTIONS))
        logits = self.head(torch.cat([experience.features, actions], -1))
        losses = nn.functional.cross_entropy(logits.transpose(1, 2), sign + 1, reduction="none")
        return (losses * known).sum() / known.sum().clamp(min=1)


def next_intake(intake: Tensor, ended: Tensor, horizon_steps: int) -> tuple[Tensor, Tensor]:
    """For each step, the sign of the first intake from it on, and whether that is known.

    It is unknown if the life or the trajectory ends first, within the horizon.
    """
    steps = intake.shape[1]
    signs = nn.functional.pad(intake.sign().long(), (0, horizon_steps))
    hidden = nn.functional.pad(ended, (0, horizon_steps), value=True)
    sign, known = torch.zeros_like(ended, dtype=torch.long), torch.ones_like(ended)
    for ahead in range(horizon_steps):
        window = slice(ahead, ahead + steps)
        known &= (sign != 0) | ~hidden[:, window]
        sign = torch.where((sign == 0) & known, signs[:, window], sign)
    return sign, known


LOSSES = {"next_intake": NextIntakeLoss}


def make_losses(spec: Auxiliary, brain: Brain) -> nn.ModuleDict:
    """A module for each loss that has a weight."""
    return nn.ModuleDict({name: LOSSES[name](each, brain) for name, each in spec if each.weight})
