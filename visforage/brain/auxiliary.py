"""Auxiliary losses. Each is a module, a group in `spec.Auxiliary` and an entry in `LOSSES`."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from visforage.brain.model import Activity, Brain, mean_activity
from visforage.brain.reconstruction import Decoder
from visforage.brain.retina import scale_gradient, to_contrast
from visforage.brain.spec import ActivityCost, Auxiliary, NextIntake, Reconstruction

_RECONSTRUCT_EVERY = 4  # neighbouring frames are much alike


class Experience(NamedTuple):
    """A minibatch, as (trajectories, steps, ...)."""

    senses: Mapping[str, Tensor]
    """One step longer than the rest: it includes what followed the last action."""
    features: Tensor
    """What the read-outs saw. Gradients flow from it into the whole brain."""
    actions: Tensor
    ended: Tensor
    """Whether a life ended with this step. The next senses are then another life's."""
    activity: Activity
    """The layers that the losses ask for."""


class Loss(nn.Module):
    """Maps an `Experience` to a scalar, which is added to PPO's loss `weight` times."""

    weight: float
    layers: tuple[str, ...] = ()


class NextIntakeLoss(Loss):
    """Cross-entropy of the next intake within the horizon: poison, none or nourishment."""

    def __init__(self, spec: NextIntake, brain: Brain) -> None:
        super().__init__()
        self.weight, self.horizon_steps = spec.weight, spec.horizon_steps
        self.actions = brain.spec.actions
        self.head = nn.Sequential(
            nn.Linear(brain.readout_width + self.actions, 64), nn.ReLU(), nn.Linear(64, 3)
        )

    def forward(self, experience: Experience) -> Tensor:
        sign, known = next_intake(
            experience.senses["intake"][:, 1:, 0], experience.ended, self.horizon_steps
        )
        actions = nn.functional.one_hot(experience.actions, self.actions)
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


class ActivityLoss(Loss):
    """The mean absolute activity of some layers."""

    def __init__(self, spec: ActivityCost, brain: Brain) -> None:
        super().__init__()
        self.weight, self.layers = spec.weight, spec.layers

    def forward(self, experience: Experience) -> Tensor:
        activity = {name: experience.activity[name].flatten(0, 1) for name in self.layers}
        return mean_activity(activity, self.layers).mean()


class ReconstructionLoss(Loss):
    """The share of the frames' variance that a decoder leaves unexplained."""

    weight = 1.0

    def __init__(self, spec: Reconstruction, brain: Brain) -> None:
        super().__init__()
        self.spec, self.layers, self.grey = spec, (spec.layer,), brain.spec.grey
        self.decoder = Decoder(spec, brain.spec)
        brain.task_shares[spec.layer] = 1 - spec.weight

    def forward(self, experience: Experience) -> Tensor:
        activity = experience.activity[self.spec.layer][:, ::_RECONSTRUCT_EVERY].flatten(0, 1)
        images = experience.senses["image"][:, :-1:_RECONSTRUCT_EVERY].flatten(0, 1)
        activity = scale_gradient(activity.float(), self.spec.weight)
        divergence: Tensor | float = 0.0
        if self.spec.variational:
            activity, divergence = self.decoder.sample(activity)
        frames, usual = to_contrast(images, self.grey), self.decoder.usual
        usual.update(frames.flatten(1))
        error = nn.functional.mse_loss(self.decoder(activity), frames) / (usual.variance + 1e-6)
        return error + self.spec.kl_weight * divergence


LOSSES = {
    "next_intake": NextIntakeLoss,
    "activity": ActivityLoss,
    "reconstruction": ReconstructionLoss,
}


def make_losses(spec: Auxiliary, brain: Brain) -> nn.ModuleDict:
    """A module for each loss that is turned on."""
    losses = {name: LOSSES[name](each, brain) for name, each in spec if each}
    return nn.ModuleDict({name: loss for name, loss in losses.items() if loss.weight})
