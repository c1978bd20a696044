"""A variational belief about a hidden, changing state (after Kuo, Hou and Walker)."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from visforage.brain.cores import Gru
from visforage.brain.retina import initialise
from visforage.brain.spec import BeliefSpec, Core

OUTCOMES = ("poison", "nothing", "nourishment")
"""By the sign of intake. On a trial task, a reward is nourishment."""
_EMBEDDING = 16
_PRIOR_LOG_VARIANCE = math.log(0.1)
_LONGEST_MEMORY_STEPS = 100


class Beliefs(NamedTuple):
    """Gaussians, by (..., latents)."""

    mean: Tensor
    log_variance: Tensor

    def activity(self) -> Tensor:
        """What the policy receives: the means, then the variances."""
        return torch.cat([self.mean, self.log_variance.exp()], -1)

    def divergence(self, other: Beliefs) -> Tensor:
        """KL(self ‖ other)."""
        ratio = self.log_variance - other.log_variance
        shift = (self.mean - other.mean).square() * (-other.log_variance).exp()
        return (ratio.exp() + shift - ratio - 1).sum(-1) / 2


class Modulated(nn.Module):
    """A hidden layer whose gains and offsets a belief sets.

    The same sight can call for opposite acts under opposite beliefs. That is a product, which a
    layer that only adds its inputs is slow to find.
    """

    def __init__(self, inputs: int, beliefs: int, width: int) -> None:
        super().__init__()
        self.drive = nn.Linear(inputs, width)
        self.modulation = nn.Linear(beliefs, 2 * width, bias=False)
        initialise(self.drive, 1.0)
        initialise(self.modulation, 0.7)

    def forward(self, x: Tensor, belief: Tensor) -> Tensor:
        return self.combine(self.drive(x), self.modulation(belief))

    @staticmethod
    def combine(drive: Tensor, modulation: Tensor) -> Tensor:
        gain, offset = modulation.chunk(2, -1)
        return torch.addcmul(drive + offset, drive, gain).relu()


class Attention(nn.Module):
    """Features whose gains a belief sets alike at every place in the image, then a dense layer.

    An agent that has learned to steer towards what one belief picks out can then steer towards
    what another does, without learning to steer again.
    """

    def __init__(self, shape: tuple[int, int, int], spec: BeliefSpec, width: int) -> None:
        super().__init__()
        self.channels, rows, columns = shape
        self.maps = Modulated(self.channels, 2 * spec.latents, spec.attention_channels)
        self.dense = nn.Linear(rows * columns * spec.attention_channels, width)
        initialise(self.dense, 1.0)

    def forward(self, seen: Tensor, belief: Tensor) -> Tensor:
        """`seen` is (agents, places × channels)."""
        maps = self.maps(seen.unflatten(1, (-1, self.channels)), belief[:, None])
        return functional.elu(self.dense(maps.flatten(1)))


class _Decoder(nn.Module):
    """Predicts what follows a sight and an action, some steps after a belief was held."""

    def __init__(self, spec: BeliefSpec, inputs: int, outputs: int) -> None:
        super().__init__()
        self.hidden = Modulated(inputs, spec.latents, spec.decoder_width)
        self.lags = nn.Parameter(torch.zeros(spec.horizon_steps * spec.decoder_width))
        self.output = nn.Linear(spec.decoder_width, outputs)
        self.width = spec.decoder_width

    def forward(self, situations: Tensor, latents: Tensor, horizon: int) -> list[Tensor]:
        """For each lag, the predictions about steps `lag:` from the latents of steps `:-lag`."""
        drive, modulation = self.hidden.drive(situations), self.hidden.modulation(latents)
        return [
            self.output(Modulated.combine(drive[lag:] + bias, modulation[: len(drive) - lag]))
            for lag, bias in enumerate(self.lags.split(self.width)[:horizon])
        ]


class Belief(nn.Module):
    """Sequences are (steps, agents, ...). `sight` is the visual features, which may be empty."""

    def __init__(self, spec: BeliefSpec, sight: int, actions: int) -> None:
        super().__init__()
        self.spec, self.actions = spec, actions
        embedding = _EMBEDDING if sight else 0
        self.state_sizes = [spec.width, embedding]
        self.embed = nn.Linear(sight, embedding) if sight else nn.Identity()
        self.encoder = Gru(2 * (embedding + actions) + 2, Core(width=spec.width))
        self.head = nn.Linear(spec.width, 2 * spec.latents, bias=False)  # newborns get the prior
        self.outcomes = _Decoder(spec, sight + actions, len(OUTCOMES))
        self.transitions = _Decoder(spec, sight + actions, sight) if sight else None
        initialise(self.head, 1.0)
        with torch.no_grad():  # a range of time constants, so that evidence lasts from the start
            update_gate = self.encoder.cell.bias_hh[spec.width : 2 * spec.width]
            update_gate.copy_(torch.linspace(0, math.log(_LONGEST_MEMORY_STEPS), spec.width))

    def step(
        self, sight: Tensor, senses: Mapping[str, Tensor], state: Tensor
    ) -> tuple[Beliefs, Tensor]:
        memory, before = state.split(self.state_sizes, -1)
        seen = self.embed(sight)
        memory, _ = self.encoder.step(_evidence(seen, before, senses), memory)
        return self._read(memory), torch.cat([memory, seen], -1)

    def forward(
        self, sight: Tensor, senses: Mapping[str, Tensor], state: Tensor, lives_on: Tensor
    ) -> tuple[Beliefs, Beliefs]:
        """The belief at each step, and the one before it in the same life."""
        memory, before = state.split(self.state_sizes, -1)
        seen = self.embed(sight)
        before = torch.cat([before[None], (seen * lives_on)[:-1]])
        memories, _ = self.encoder(_evidence(seen, before, senses), memory, lives_on)
        earlier = torch.cat([memory[None], (memories * lives_on)[:-1]])
        return self._read(memories), self._read(earlier)

    def predict(self, sight: Tensor, mean: Tensor) -> Tensor:
        """The chances of `OUTCOMES` in the coming step, by (agent, action, outcome)."""
        choices = torch.eye(self.actions, device=mean.device).expand(len(mean), -1, -1)
        situations = torch.cat([sight[:, None].expand(-1, self.actions, -1), choices], -1)
        return self.outcomes(situations, mean[:, None], 1)[0].softmax(-1)

    def losses(
        self,
        beliefs: tuple[Beliefs, Beliefs],
        sight: Tensor,
        actions: Tensor,
        intake: Tensor,
        ended: Tensor,
    ) -> dict[str, tuple[float, Tensor]]:
        """Each term's weight and value. `intake` is what followed each action."""
        spec, (now, before) = self.spec, beliefs
        if not (spec.outcome_weight or spec.transition_weight or spec.kl_weight):
            return {}
        terms = {"belief_kl": (spec.kl_weight, now.divergence(before).mean())}
        sample = now.mean + torch.randn_like(now.mean) * (now.log_variance / 2).exp()
        situations = torch.cat([sight, functional.one_hot(actions, self.actions)], -1)
        # What follows a life's last step belongs to the next life, so that step is never scored.
        scored, horizon = [~ended], min(spec.horizon_steps, len(ended) - 1)
        for lag in range(1, horizon):
            scored.append(scored[-1][:-1] & ~ended[lag:])
        outcome = intake.sign().long()[..., None] + 1
        surprises = [
            -logits.log_softmax(-1).gather(-1, outcome[lag:])[..., 0]
            for lag, logits in enumerate(self.outcomes(situations, sample, horizon))
        ]
        terms["belief_outcome"] = spec.outcome_weight, _mean(surprises, scored)
        if self.transitions and spec.transition_weight:
            change = sight.detach().diff(dim=0)  # detached, or the retina would gain by going blind
            guesses = self.transitions(situations[:-1].detach(), sample[:-1], horizon)
            errors = [(each - change[lag:]).square().mean(-1) for lag, each in enumerate(guesses)]
            error = _mean(errors, [each[:-1] for each in scored])
            terms["belief_transition"] = spec.transition_weight, error
        return terms

    def _read(self, memory: Tensor) -> Beliefs:
        mean, log_variance = self.head(memory).chunk(2, -1)
        return Beliefs(mean, _PRIOR_LOG_VARIANCE + 4 * (log_variance / 4).tanh())


def _evidence(seen: Tensor, before: Tensor, senses: Mapping[str, Tensor]) -> Tensor:
    """The sight, the last action, the outcome, and what the outcome followed, signed by it."""
    action, outcome = senses["previous_action"], senses["intake"].sign()
    return torch.cat([seen, action, outcome, outcome.abs(), before * outcome, action * outcome], -1)


def _mean(losses: list[Tensor], scored: list[Tensor]) -> Tensor:
    counted = torch.cat(scored)
    return (torch.cat(losses) * counted).sum() / counted.sum().clamp(min=1)
