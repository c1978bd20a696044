"""The one configurable brain."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from visforage.brain.belief import Attention, Belief, Beliefs, Modulated
from visforage.brain.cores import make_core
from visforage.brain.retina import (
    ACTIVATIONS,
    OUTPUT,
    Adaptation,
    Retina,
    gain_for,
    initialise,
    scale_gradient,
    to_contrast,
)
from visforage.brain.spec import BrainSpec

Activity = dict[str, Tensor]
_VALUE_RANGE = 4.0
_ADAPTED, _AMBIENT = "adapted output", "ambient colour"
_DENSE_GAIN, _AMBIENT_GAIN = 0.2, 5.0  # or many dense units would drown the few ambient ones


class Thought(NamedTuple):
    """A brain's response to one step of several agents."""

    logits: Tensor
    value: Tensor
    """The expected discounted sum of rewards."""
    state: Tensor
    activity: Activity
    """The layers asked for: retinal ones are (agents, channels, height, width)."""
    cost: Tensor | None = None
    """With a metabolism, the satiety that this activity takes each tic."""
    outcomes: Tensor | None = None
    """If the layer `belief` was asked for, the chances that it gives each (action, outcome)."""


class Brain(nn.Module):
    """Retina, dense layers, core and any belief, read out as a policy and a value.

    Rewards lie in 0-1, so values lie between 0 and `1 / (1 - discount)`. The read-out learns them
    multiplied by `reward_scale`, which gives them the same range at every discount.
    """

    def __init__(self, spec: BrainSpec, discount: float) -> None:
        super().__init__()
        self.spec, self.layer_names = spec, spec.layer_names
        needs = {
            "image": spec.retina,
            "noise": spec.noise_size,
            "intake": spec.belief,
            "previous_action": spec.belief,
        }
        self.inputs = {*spec.senses, *(name for name, needed in needs.items() if needed)}
        """The observations that this brain uses."""
        self.reward_scale = _VALUE_RANGE * (1 - discount)
        self.mixed_precision = False
        """Run the retina in bfloat16."""
        self.task_shares: dict[str, float] = {}
        """Layers that learn from only a share of the gradient of the layers after them."""
        self.retina = Retina(spec)
        width = math.prod([(0,), *spec.retina_shapes().values()][-1])
        senses = sum(spec.actions if name == "previous_action" else 1 for name in spec.senses)
        adapts = spec.adaptation and spec.retina
        self.adaptation = Adaptation(width, spec.renormalise) if adapts else None
        self.dense = nn.ModuleList()
        for units in spec.dense:
            self.dense.append(layer := nn.Linear(width, units))
            initialise(layer, gain_for(spec.activation))
            width, senses = units + senses, 0
        width += senses
        self.projection = nn.Linear(width, spec.core.width) if spec.core.projection else None
        self.core = make_core(spec.core.width if self.projection else width, spec.core)
        self.readout_width = spec.core.width + (width if spec.core.bypass else 0)
        self.belief = self.ambient = self.attention = None
        self.state_sizes = [self.core.state_size]
        if spec.belief:
            channels = (1 if spec.grey else 3) if spec.belief.ambient_colour else 0
            self.ambient = Adaptation(channels) if channels else None
            self.belief = Belief(spec.belief, sum(spec.dense[:1]) + channels, spec.actions)
            self.state_sizes.append(sum(self.belief.state_sizes))
            self.informed = Modulated(self.readout_width, 2 * spec.belief.latents, spec.core.width)
            self.readout_width += spec.core.width
            if spec.belief.attention_channels:
                *_, shape = spec.retina_shapes().values()
                self.attention = Attention(shape, spec.belief, spec.core.width)
                self.readout_width += spec.core.width
        logits = spec.actions if spec.action_heads == "joint" else 3 + 3
        self.policy = nn.Linear(self.readout_width, logits)
        self.value = nn.Linear(self.readout_width, 1)
        initialise(self.policy, 0.01)
        initialise(self.value, 0.1)

    @property
    def state_size(self) -> int:
        return sum(self.state_sizes)

    def check_layers(self, names: Collection[str]) -> None:
        self.spec.check_layers("layers", names)

    def modules_by_layer(self) -> dict[str, nn.Module]:
        """The weights that belong to each of `layer_names`."""
        modules: list = [*self.retina.convolutions, *self.dense, self.core, self.belief]
        return dict(zip(self.layer_names, modules, strict=False))

    def initial_state(self, agents: int) -> Tensor:
        return self.value.weight.new_zeros(agents, self.state_size)

    def forward(
        self, senses: Mapping[str, Tensor], state: Tensor, layers: Collection[str] = ()
    ) -> Thought:
        """Take one step. `senses` are a batch of the environment's observations."""
        metabolism, outcomes, cost = self.spec.metabolism, None, None
        features, activity = self.encode(
            senses, [*layers, *metabolism.layers] if metabolism else layers
        )
        if self.belief:
            state, believed = state.split(self.state_sizes, -1)
        activity["core"], state = self.core.step(self._project(features), state)
        if self.belief:
            sight = self.sight(activity)
            beliefs, believed = self.belief.step(sight, senses, believed)
            activity["belief"], state = beliefs.activity(), torch.cat([state, believed], -1)
            outcomes = self.belief.predict(sight, beliefs.mean) if "belief" in layers else None
        if metabolism:
            cost = metabolism.satiety_per_tic * mean_activity(activity, metabolism.layers)
        logits, value = self.read_out(self._join(features, activity))
        state = state if self.spec.memory else torch.zeros_like(state)
        shown = {name: activity[name] for name in layers}
        return Thought(logits, value / self.reward_scale, state, shown, cost, outcomes)

    def encode(
        self, senses: Mapping[str, Tensor], layers: Collection[str] = ()
    ) -> tuple[Tensor, Activity]:
        """All that needs no memory: the core's input, and the activity on the way to it."""
        felt = [_centre(name, senses[name]) for name in self.spec.senses]
        if not self.spec.retina:
            return torch.cat(felt, 1), {}
        images = senses["image"]
        with torch.autocast(images.device.type, torch.bfloat16, enabled=self.mixed_precision):
            activity = self.retina(images, layers, senses.get("noise"), self.task_shares)
        if self.ambient:
            activity[_AMBIENT] = to_contrast(images[:, ::4, ::4], self.spec.grey).mean((2, 3))
        x = self._flatten(activity)
        if self.adaptation:
            x = self.adaptation(x)
        activity[_ADAPTED] = x
        for number, layer in enumerate(self.dense, 1):
            name = f"dense{number}"
            activity[name] = ACTIVATIONS[self.spec.activation](layer(x))
            x = scale_gradient(activity[name], self.task_shares.get(name, 1))
            if number == 1 and felt:
                x = torch.cat([x, *felt], 1)
        return x, activity

    def unroll(
        self,
        features: Tensor,
        senses: Mapping[str, Tensor],
        activity: Activity,
        state: Tensor,
        ended: Tensor,
    ) -> tuple[Tensor, tuple[Beliefs, Beliefs] | None]:
        """`forward` from `encode` to `read_out`, over whole trajectories. It adds to `activity`.

        `ended` is (trajectories, steps), and the other rows are those flattened. Also returns, by
        (step, trajectory), each belief and the one before it.
        """

        def by_step(x: Tensor) -> Tensor:
            return x.unflatten(0, ended.shape).transpose(0, 1)

        lives_on = (~ended).T[:, :, None].to(features.dtype) * self.spec.memory
        states, beliefs = state.split(self.state_sizes, -1), None
        outputs, _ = self.core(by_step(self._project(features)), states[0], lives_on)
        activity["core"] = outputs.transpose(0, 1).flatten(0, 1)
        if self.belief:
            evidence = {name: by_step(senses[name]) for name in ("intake", "previous_action")}
            beliefs = self.belief(by_step(self.sight(activity)), evidence, states[1], lives_on)
            activity["belief"] = beliefs[0].activity().transpose(0, 1).flatten(0, 1)
        return self._join(features, activity), beliefs

    def sight(self, activity: Activity) -> Tensor:
        """The visual features that a belief learns from: none on a trial task.

        Until a rule is inferred no colour is better than another, so `dense1` hardly tells them
        apart, and the rule is slow to learn from it. The image's mean colour always does.
        """
        if not self.spec.retina:
            return activity["core"][:, :0]
        share = self.task_shares.get("dense1", 1)
        if not self.ambient:
            return scale_gradient(activity["dense1"], share)
        dense = scale_gradient(activity["dense1"], share / _DENSE_GAIN)  # it still learns in full
        return torch.cat([_DENSE_GAIN * dense, _AMBIENT_GAIN * self.ambient(activity[_AMBIENT])], 1)

    def adapt(self, activity: Activity) -> None:
        """Take a batch's retinal output into the running statistics."""
        if self.adaptation:
            self.adaptation.update(self._flatten(activity))
        if self.ambient:
            self.ambient.update(activity[_AMBIENT])

    def _flatten(self, activity: Activity) -> Tensor:
        return activity[OUTPUT].permute(0, 2, 3, 1).flatten(1).float()

    def read_out(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of the actions, and the value times `reward_scale`."""
        logits = self.policy(x)
        if self.spec.action_heads == "separate":
            logits = (logits[:, :3, None] + logits[:, None, 3:]).flatten(1)
        return logits, read_value(self.value, x)

    def _project(self, features: Tensor) -> Tensor:
        return self.projection(features) if self.projection else features

    def _join(self, features: Tensor, activity: Activity) -> Tensor:
        """What the read-outs see."""
        x = activity["core"]
        if self.spec.core.bypass:
            x = torch.cat([features, x], -1)
        if self.spec.belief:
            belief = activity["belief"]
            if self.training and not self.spec.belief.policy_gradients:
                belief = belief.detach()
            attended = [self.attention(activity[_ADAPTED], belief)] if self.attention else []
            x = torch.cat([x, self.informed(x, belief), *attended], -1)
        return x


def read_value(layer: nn.Linear, x: Tensor) -> Tensor:
    """A value times `reward_scale`, which starts near that of a typical life."""
    return layer(x)[:, 0] + _VALUE_RANGE / 4


def mean_activity(activity: Activity, layers: Collection[str]) -> Tensor:
    """For each row, the mean absolute activity of a unit, averaged over `layers`."""
    return torch.stack([activity[name].flatten(1).abs().mean(1).float() for name in layers]).mean(0)


def _centre(sense: str, values: Tensor) -> Tensor:
    """Satiety runs from -1 to 1; a typical intake is about as large."""
    if sense == "satiety":
        return 2 * values - 1
    return 4 * values if sense == "intake" else values
