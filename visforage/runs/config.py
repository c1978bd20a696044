"""An agent's settings (brain, training recipe, machine), and the whole description of a run."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, model_validator

from visforage.brain.spec import Auxiliary, BrainSpec
from visforage.errors import InputError, suggest
from visforage.folders import shipped
from visforage.settings import Settings, load_settings
from visforage.world.scenario import Scenario

FORMAT = 1


class Recipe(Settings):
    """How PPO learns. Every preset shares these defaults, so that comparing brains is fair."""

    discount: float = Field(0.99, gt=0, lt=1)
    """γ, per step."""
    gae_lambda: float = Field(0.6, ge=0, le=1)
    """λ of generalised advantage estimation."""
    optimiser: Literal["muon", "adam"] = "muon"
    """`muon` orthogonalises the steps of hidden weights, and uses Adam for the rest."""
    learning_rate: float = Field(1.5e-3, gt=0, le=1)
    """The largest step size."""
    weight_decay: float = Field(0.1, ge=0, le=10)
    """How fast `muon` shrinks hidden weights, as a multiple of the step size."""
    cooldown: float = Field(0.3, ge=0, le=1)
    """Over this last fraction of the budget, the step size falls to a tenth."""
    entropy: float = Field(0.02, ge=0)
    """The weight of the bonus for exploring."""
    value_weight: float = Field(6.0, gt=0)
    """The weight of the value loss."""
    clip: float = Field(0.2, gt=0)
    """PPO's limit on the ratio of new to old probabilities, less one."""
    gradient_clip: float = Field(6.0, gt=0)
    """The largest norm of a gradient."""
    rollout_steps: int = Field(32, ge=2, le=1024)
    """The length of a trajectory, and so the reach of recurrent gradients."""
    batch_trajectories: int = Field(16, ge=1, le=4096)
    """Trajectories in each learning step."""
    epochs: int = Field(1, ge=1, le=32)
    """Learning steps on each batch."""


class Machine(Settings):
    """How training uses the hardware. Null follows the machine."""

    device: Literal["cpu", "cuda"] | None = None
    """Where learning runs."""
    workers: int | None = Field(None, ge=1, le=256)
    """Processes that act and step worlds."""
    worlds_per_worker: int = Field(16, ge=1, le=256)
    """Engines in each. It must divide, or be a multiple of, `training.batch_trajectories`."""
    learner_threads: int | None = Field(None, ge=1, le=256)
    """Threads for learning on a CPU."""
    bfloat16: bool | None = None
    """Mixed precision in the retina."""
    reproducible: bool = False
    """One worker takes turns with the learner, so a seed gives the same weights bit for bit."""


class AgentSpec(Settings):
    """A brain, and how it is trained."""

    description: str = ""
    """One line about it."""
    brain: BrainSpec
    training: Recipe = Recipe()
    auxiliary: Auxiliary = Auxiliary()
    machine: Machine = Machine()

    @model_validator(mode="after")
    def _batches_fit(self) -> "AgentSpec":
        few, many = sorted([self.machine.worlds_per_worker, self.training.batch_trajectories])
        if many % few:
            raise ValueError(
                "One of machine.worlds_per_worker and training.batch_trajectories must be a "
                f"multiple of the other. Use {max(1, round(many / few)) * few} in place of {many}."
            )
        return self


class RunConfig(Settings):
    """Everything that defines a run, with every default written out: its `run.yaml`."""

    format: int = FORMAT
    seed: int = Field(ge=0, lt=2**31)
    frames: int | None = Field(ge=1)
    minutes: float | None = Field(None, gt=0)
    """The budget: training ends when either total is reached."""
    stimuli_digest: str
    scenario: Scenario
    agent: AgentSpec

    def spent(self, frames: int, seconds: float) -> float:
        """The fraction of the budget that these totals use up."""
        return max(frames / (self.frames or math.inf), seconds / 60 / (self.minutes or math.inf))


def load_agent_spec(
    agent: str | Path | AgentSpec, overrides: Mapping[str, Any] | None = None
) -> AgentSpec:
    """A validated preset or YAML file."""
    return load_settings(AgentSpec, agent, shipped("configs") / "agents", "agent", overrides)


def split_overrides(overrides: Mapping[str, Any] | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """Sort dotted keys into the scenario's and the agent's, by their first word."""
    scenario, agent = {}, {}
    for key, value in (overrides or {}).items():
        group = key.partition(".")[0]
        if group in Scenario.model_fields:
            scenario[key] = value
        elif group in AgentSpec.model_fields:
            agent[key] = value
        else:
            groups = {**Scenario.model_fields, **AgentSpec.model_fields}
            raise InputError(f"--set: {key}: unknown setting. {suggest(group, groups)}")
    return scenario, agent
