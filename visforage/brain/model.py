"""The one configurable brain."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from visforage.brain.cores import make_core
from visforage.brain.retina import ACTIVATIONS, Adaptation, Retina, gain_for, initialise
from visforage.brain.spec import BrainSpec
from visforage.engine.process import ACTIONS
from visforage.errors import InputError, suggest

Activity = dict[str, Tensor]
_SENSE_WIDTHS = {"satiety": 1, "intake": 1, "previous_action": len(ACTIONS)}
_VALUE_RANGE = 4.0


class Thought(NamedTuple):
    """A brain's response to one step of several agents."""

    logits: Tensor
    value: Tensor
    """The expected discounted sum of rewards."""
    state: Tensor
    activity: Activity
    """The layers asked for: retinal ones are (agents, channels, height, width)."""


class Brain(nn.Module):
    """Retina, dense layers and core, read out linearly as a policy and a value.

    Rewards lie in 0-1, so values lie between 0 and `1 / (1 - discount)`. The read-out learns them
    multiplied by `reward_scale`, which gives them the same range at every discount.
    """

    def __init__(self, spec: BrainSpec, discount: float) -> None:
        super().__init__()
        self.spec = spec
        self.inputs = ("image", *spec.senses)
        """The observations that this brain uses."""
        self.reward_scale = _VALUE_RANGE * (1 - discount)
        self.mixed_precision = False
        """Run the retina in bfloat16."""
        self.retina = Retina(spec)
        *_, (self.last_retinal_layer, shape) = spec.retina_shapes().items()
        width = math.prod(shape)
        self.adaptation = Adaptation(width) if spec.adaptation else None
        self.dense = nn.ModuleList()
        for index, units in enumerate(spec.dense):
            self.dense.append(layer := nn.Linear(width, units))
            initialise(layer, gain_for(spec.activation))
            width = units + (0 if index else sum(_SENSE_WIDTHS[sense] for sense in spec.senses))
        self.projection = nn.Linear(width, spec.core.width) if spec.core.projection else None
        self.core = make_core(spec.core.width if self.projection else width, spec.core)
        self.readout_width = spec.core.width + (width if spec.core.bypass else 0)
        self.policy = nn.Linear(self.readout_width, 9 if spec.action_heads == "joint" else 3 + 3)
        self.value = nn.Linear(self.readout_width, 1)
        initialise(self.policy, 0.01)
        initialise(self.value, 0.1)

    @property
    def layer_names(self) -> list[str]:
        """From the eye inwards."""
        return [*self.spec.retina, *(f"dense{n + 1}" for n in range(len(self.dense))), "core"]

    def check_layers(self, names: Collection[str]) -> None:
        for name in names:
            if name not in self.layer_names:
                raise InputError(
                    f"This brain has no layer {name!r}. {suggest(name, self.layer_names)}"
                )

    def initial_state(self, agents: int) -> Tensor:
        return self.value.weight.new_zeros(agents, self.core.state_size)

    def forward(
        self, senses: Mapping[str, Tensor], state: Tensor, layers: Collection[str] = ()
    ) -> Thought:
        """Take one step. `senses` are a batch of the environment's observations."""
        features, activity = self.encode(senses, layers)
        activity["core"], state = self.core.step(self.project(features), state)
        logits, value = self.read_out(self.join(features, activity["core"]))
        return Thought(logits, value / self.reward_scale, state, {n: activity[n] for n in layers})

    def encode(
        self, senses: Mapping[str, Tensor], layers: Collection[str] = ()
    ) -> tuple[Tensor, Activity]:
        """All that needs no memory: the core's input, and the activity on the way to it."""
        images = senses["image"]
        with torch.autocast(images.device.type, torch.bfloat16, enabled=self.mixed_precision):
            activity = self.retina(images, layers)
        x = self.flatten(activity)
        if self.adaptation:
            x = self.adaptation(x)
        for number, layer in enumerate(self.dense, 1):
            x = activity[f"dense{number}"] = ACTIVATIONS[self.spec.activation](layer(x))
            if number == 1 and self.spec.senses:
                x = torch.cat([x, *(_centre(name, senses[name]) for name in self.spec.senses)], 1)
        return x, activity

    def flatten(self, activity: Activity) -> Tensor:
        """The retina's output as one row a frame."""
        return activity[self.last_retinal_layer].permute(0, 2, 3, 1).flatten(1).float()

    def project(self, features: Tensor) -> Tensor:
        return self.projection(features) if self.projection else features

    def join(self, features: Tensor, core_output: Tensor) -> Tensor:
        """What the read-outs see."""
        return torch.cat([features, core_output], -1) if self.spec.core.bypass else core_output

    def read_out(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of the nine actions, and the value times `reward_scale`."""
        logits = self.policy(x)
        if self.spec.action_heads == "separate":
            logits = (logits[:, :3, None] + logits[:, None, 3:]).flatten(1)
        return logits, self.value(x)[:, 0] + _VALUE_RANGE / 4


def _centre(sense: str, values: Tensor) -> Tensor:
    """Satiety runs from -1 to 1; a typical intake is about as large."""
    if sense == "satiety":
        return 2 * values - 1
    return 4 * values if sense == "intake" else values
