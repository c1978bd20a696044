"""An agent's settings (brain, training recipe, machine), and the whole description of a run."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, JsonValue, model_validator

from visforage.brain.spec import Auxiliary, BrainSpec, LayerName
from visforage.errors import InputError, suggest
from visforage.folders import shipped
from visforage.settings import Settings, load_settings
from visforage.usercode import Code
from visforage.world.scenario import Scenario

FORMAT = 1
AGENTS = shipped("configs") / "agents"


class Recipe(Settings):
    """How PPO learns. Most presets share these defaults, so that comparing brains is fair."""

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
    life_limit_tics: int | None = Field(None, ge=1)
    """In training alone, cut lives short here, so that the lucky ones do not fill every batch.
    It does not apply where a hidden rule changes within a life."""


class Machine(Settings):
    """How training uses the hardware. Null follows the machine."""

    device: Literal["cpu", "cuda"] | None = None
    """Where learning runs."""
    workers: int | None = Field(None, ge=1, le=256)
    """Processes that act and step worlds."""
    worlds_per_worker: int = Field(16, ge=1, le=1024)
    """Engines in each. It must divide, or be a multiple of, `training.batch_trajectories`."""
    learner_threads: int | None = Field(None, ge=1, le=256)
    """Threads for learning on a CPU."""
    bfloat16: bool | None = None
    """Mixed precision in the retina."""
    reproducible: bool = False
    """One worker takes turns with the learner, so a seed gives the same weights bit for bit."""


class Transfer(Settings):
    """Where the first weights come from, and which never change."""

    path: Path | None = None
    """A run, trained or pretrained, to copy weights from."""
    layers: tuple[LayerName, ...] | None = None
    """The layers to copy. With null, the whole brain."""
    freeze: tuple[LayerName, ...] = ()
    """Layers that do not learn."""


class AgentSpec(Settings):
    """A brain, and how it is trained."""

    description: str = ""
    """One line about it."""
    brain: BrainSpec
    training: Recipe = Recipe()
    auxiliary: Auxiliary = Auxiliary()
    transfer: Transfer = Transfer()
    machine: Machine = Machine()

    @model_validator(mode="after")
    def _layers_exist(self) -> AgentSpec:
        brain, losses, transfer = self.brain, self.auxiliary, self.transfer
        brain.check_layers("transfer.layers", transfer.layers or ())
        brain.check_layers("transfer.freeze", transfer.freeze)
        if transfer.layers and not transfer.path:
            raise ValueError("transfer.layers needs transfer.path, the run to copy them from.")
        if losses.activity:
            brain.check_layers("auxiliary.activity.layers", losses.activity.layers)
        if losses.reconstruction:
            if not brain.retina:
                raise ValueError("auxiliary.reconstruction needs a retina. Remove it.")
            visual = brain.layer_names[: brain.layer_names.index("core")]
            brain.check_layers(
                "auxiliary.reconstruction.layer", [losses.reconstruction.layer], visual
            )
        return self

    @model_validator(mode="after")
    def _batches_fit(self) -> AgentSpec:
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
    stimuli_digest: str = ""
    scenario: Scenario | None = None
    task: dict[str, JsonValue] | None = None
    """A trial task, in place of a scenario."""
    agent: AgentSpec

    @model_validator(mode="after")
    def _agent_suits(self) -> RunConfig:
        if (self.scenario is None) == (self.task is None):
            raise ValueError("Give either a scenario or a task.")
        if self.task and self.agent.brain.retina:
            raise ValueError(
                "A trial task shows no image. Use an agent that extends belief-trials."
            )
        if self.scenario and not self.agent.brain.retina:
            raise ValueError("A scenario needs an agent with a retina, such as default or belief.")
        return self

    @property
    def code(self) -> list[Code]:
        """The user's classes that this run would load."""
        owners = [self.scenario, *self.agent.brain.retina.values()]
        return [owner.code for owner in owners if owner and owner.code]

    def spent(self, frames: int, seconds: float) -> float:
        """The fraction of the budget that these totals use up."""
        return max(frames / (self.frames or math.inf), seconds / 60 / (self.minutes or math.inf))


def load_agent_spec(
    agent: str | Path | AgentSpec, overrides: Mapping[str, Any] | None = None
) -> AgentSpec:
    """A validated preset or YAML file."""
    return load_settings(AgentSpec, agent, AGENTS, "agent", overrides)


def split_overrides(
    overrides: Mapping[str, Any] | None, trials: bool = False
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Sort dotted keys into the scenario's (or the task's) and the agent's, by their first word."""
    outside: Mapping[str, object] = {"task": None} if trials else Scenario.model_fields
    scenario, agent = {}, {}
    for key, value in (overrides or {}).items():
        group = key.partition(".")[0]
        if group in outside:
            scenario[key] = value
        elif group in AgentSpec.model_fields:
            agent[key] = value
        else:
            groups = {**outside, **AgentSpec.model_fields}
            raise InputError(f"--set: {key}: unknown setting. {suggest(group, groups)}")
    return scenario, agent
