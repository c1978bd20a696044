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
    modules = dict(zip(brain.layer_names, [*brain.retina.convolutions, *brain.dense], strict=False))
    weights = list(modules[layer].parameters()) if layer in modules else []
    kept = torch.ones(len(weights[0]) if weights else brain.spec.core.width)
    for channel in range(len(kept)) if channels is None else channels:
        if channel not in range(len(kept)):
            raise InputError(f"channels: {layer} has no {channel!r}. Use 0 to {len(kept) - 1}.")
        kept[channel] = 0
    for weight in weights:  # every activation function, and pooling, leaves 0 at 0
        weight[kept == 0] = 0
    if not weights:
        fed_back = brain.spec.core.kind in ("gru", "lstm")
        remembered = kept.repeat(brain.core.state_size // len(kept)) if fed_back else torch.ones(())
        brain.core = _MaskedCore(brain.core, kept, remembered)
    return replace(agent, brain=brain)


def silence_memory(agent: Agent) -> Agent:
    """A copy of `agent` whose recurrent state is cleared after every step."""
    if agent.brain.spec.core.kind == "feedforward":
        raise InputError(f"{agent.run.path} is feedforward, so it has no memory to silence.")
    brain = copy.deepcopy(agent.brain)
    brain.core = _MaskedCore(brain.core, torch.ones(()), torch.zeros(()))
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
