"""Silence part of a brain, and see how long the agent lives."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd
import torch
from torch import Tensor

from visforage.analysis.lifespans import measure_lifespans
from visforage.analysis.vision.scenes import niche_of
from visforage.brain.cores import BaseCore
from visforage.errors import InputError
from visforage.runs.agent import Agent
from visforage.runs.policies import AgentPolicy
from visforage.world.niche import ScenarioLike


def silence(agent: Agent, layer: str, channels: Sequence[int] | None = None) -> Agent:
    """A copy of `agent` in which these channels or units (by default all) always output 0.

    It can be evaluated, recorded, watched or lesioned again like any other agent.
    """
    agent.brain.check_layers([layer])
    brain = copy.deepcopy(agent.brain)
    spec = brain.spec
    sizes = [*(each.channels for each in spec.retina.values()), *spec.dense, spec.core.width]
    sizes += [spec.belief.latents] if spec.belief else []
    kept = torch.ones(sizes[brain.layer_names.index(layer)])
    for channel in range(len(kept)) if channels is None else channels:
        if channel not in range(len(kept)):
            raise InputError(f"channels: {layer} has no {channel!r}. Use 0 to {len(kept) - 1}.")
        kept[channel] = 0
    if layer == "core":
        fed_back = spec.core.kind in ("gru", "lstm")
        remembered = kept.repeat(brain.core.state_size // len(kept)) if fed_back else torch.ones(())
        brain.core = _MaskedCore(brain.core, kept, remembered)
    elif layer == "belief" and brain.belief:  # those latents stay at their prior
        brain.belief.head.weight[kept.repeat(2) == 0] = 0
    else:  # every activation function, and pooling, leaves 0 at 0
        mask = kept.view(-1, 1, 1) if layer in spec.retina else kept
        brain.modules_by_layer()[layer].register_forward_hook(lambda _, __, output: output * mask)
    return replace(agent, brain=brain)


def silence_memory(agent: Agent) -> Agent:
    """A copy of `agent` whose recurrent state is cleared after every step."""
    if not agent.brain.spec.remembers:
        raise InputError(f"{agent.run.path} is feedforward, so it has no memory to silence.")
    brain = copy.deepcopy(agent.brain)
    brain.spec = brain.spec.model_copy(update={"memory": False})
    return replace(agent, brain=brain)


def lesion_lifespans(
    agents: Mapping[str, Agent],
    scenario: ScenarioLike | None = None,
    *,
    lives: int = 30,
    seed: int = 0,
    exemplars: str | None = None,
) -> pd.DataFrame:
    """Run each named agent in the same fresh worlds, by default of the first one's niche.

    >>> lesion_lifespans({"intact": agent, "no memory": silence_memory(agent)})  # doctest: +SKIP
    """
    if not agents:
        raise InputError("agents: name at least one, such as {'intact': agent}.")
    niche = niche_of(next(iter(agents.values())), scenario)
    policies = {name: AgentPolicy(agent) for name, agent in agents.items()}
    return measure_lifespans(policies, niche, lives, seed, exemplars=exemplars)


class _MaskedCore(BaseCore):
    def __init__(self, core: BaseCore, output: Tensor, state: Tensor) -> None:
        super().__init__()
        self.core, self.state_size = core, core.state_size
        self.output_mask, self.state_mask = output, state

    def step(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        output, state = self.core.step(x, state)
        return output * self.output_mask, state * self.state_mask
