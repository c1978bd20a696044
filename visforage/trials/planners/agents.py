"""BAMCP, its value-approximation form, and the myopic planners that they are compared with."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field

from visforage.errors import InputError
from visforage.settings import Layers, Settings
from visforage.trials.agents import Agent, Step, best_action
from visforage.trials.planners import field, transitions
from visforage.trials.planners.clusters import ClusterBelief
from visforage.trials.planners.search import Belief, Tree, search
from visforage.trials.tasks import tabular
from visforage.trials.tasks.base import Task, TaskEnv
from visforage.trials.tasks.clusters import ClusterEnv, ClusterTask, CrpBandit
from visforage.trials.tasks.field import RewardField

MAX_SIMULATIONS = 2_000_000
MAX_DEPTH = 1000
NEGLIGIBLE_WEIGHT = 0.01
MUSHROOM_SMOOTHING = 0.4


class PlannerSettings(Settings):
    """What a planner believes before its first trial."""

    prior: Literal["dirichlet", "sparse"] | None = None
    """Over a tabular task's transitions. Default: the task's own prior where it has one,
    Dirichlet on the double loop, and sparse elsewhere."""
    alpha: float | Literal["inferred"] | None = Field(None, union_mode="left_to_right")
    """The CRP's concentration. Default: the task's own where it has one, or else inferred."""
    smoothing: float | None = Field(None, ge=0.01, le=100)
    """The weight of a cluster's prior, in items; less expects purer clusters. Default: 1 on CRP
    bandits, where that is true, and `MUSHROOM_SMOOTHING` on mushrooms."""


class Planner(Agent):
    """Keeps a belief, which starts again whenever the task draws a new hidden state."""

    def __init__(self, env: TaskEnv, settings: Any, rng: Generator) -> None:
        self.env, self.task, self.settings, self.rng = env, env.task, settings, rng
        if settings.prior and not isinstance(self.task, tabular.TabularTask):
            raise InputError("prior: only tabular tasks have a choice of prior. Leave it out.")
        if {"alpha", "smoothing"} & settings.model_fields_set and not isinstance(env, ClusterEnv):
            raise InputError("alpha, smoothing: only CRP priors have these. Leave them out.")
        if isinstance(settings.alpha, float) and settings.alpha <= 0:
            raise InputError(f"alpha: {settings.alpha} is impossible. Use above 0, or inferred.")
        self.belief: Belief
        self.trial = 0

    def _prior(self, observation: Any) -> Belief:
        task, rng, prior = self.task, self.rng, self.settings.prior
        if isinstance(self.env, ClusterEnv):
            generated = isinstance(task, CrpBandit)
            alpha, smoothing = (task.concentration, 1) if generated else (None, MUSHROOM_SMOOTHING)
            smoothing = self.settings.smoothing or smoothing
            alpha = None if self.settings.alpha == "inferred" else self.settings.alpha or alpha
            return ClusterBelief(self.env, observation, alpha, smoothing, rng)
        if isinstance(task, RewardField):
            return field.FieldBelief(task, observation, rng)
        if not prior and isinstance(task, tabular.OneArmedBandit):
            return transitions.BanditBelief(task, rng)
        if not prior and len(task.candidates()) > 1:
            return transitions.CandidateBelief(task, rng)
        if task.discount == 1:
            raise InputError(
                "discount: a sampled world may have no way out, so planners need a discount "
                "below 1. Add --set task.discount=0.95."
            )
        sparse = prior == "sparse" if prior else not isinstance(task, tabular.DoubleLoop)
        return transitions.DirichletBelief(task, rng, sparse)

    def begin(self, observation: Any) -> None:
        if self.trial and not self.task.redrawn:
            self.belief.state = observation
        else:
            self.belief = self._prior(observation)
        self.trial = 0

    @abstractmethod
    def action_values(self) -> np.ndarray:
        """What the planner thinks each action is worth now."""

    def act(self, observation: Any) -> int:
        return best_action(self.action_values(), self.rng)

    def learn(self, step: Step) -> None:
        self.belief.observe(step)
        self.trial += 1

    def depth(self) -> int:
        """Trials to look ahead: until rewards weigh a hundredth, or the episode is over."""
        discount = self.task.discount
        fading = math.log(NEGLIGIBLE_WEIGHT) / math.log(discount) if discount < 1 else MAX_DEPTH
        return max(1, min(int(fading), MAX_DEPTH, self.task.steps - self.trial))


class Greedy(Planner):
    """Acts as if the posterior mean model were true."""

    def action_values(self) -> np.ndarray:
        return self.belief.solve(sampled=False)[self.belief.state]


class Thompson(Planner):
    """Acts as if a model, sampled anew at each step, were true."""

    def action_values(self) -> np.ndarray:
        return self.belief.solve(sampled=True)[self.belief.state]


class CommittedSettings(PlannerSettings):
    commitment: int = Field(20, ge=1)
    """Steps for which a sample is kept, unless something happens that it rules out."""


class CommittedThompson(Planner):
    """Follows one sampled model for many steps."""

    age = 0

    def action_values(self) -> np.ndarray:
        if not self.trial or self.belief.refuted or self.age >= self.settings.commitment:
            self.values, self.age = self.belief.solve(sampled=True), 0
        self.age += 1
        return self.values[self.belief.state]


class BamcpSettings(PlannerSettings):
    simulations: int | None = Field(None, ge=1, le=MAX_SIMULATIONS)
    """For each decision. The default depends on the task."""
    exploration: float | None = Field(None, ge=0)
    """The weight c of the tree's bonus. The default depends on the task."""


class Bamcp(Planner):
    """Searches over histories, and so values an action for what it would teach."""

    def action_values(self) -> np.ndarray:
        belief, settings = self.belief, self.settings
        simulations = settings.simulations or belief.simulations
        tree = Tree.empty(simulations, self.env.actions, self.depth())
        root = search(
            belief.world(simulations),
            int(belief.state),
            tree,
            simulations,
            float(self.task.discount),
            belief.exploration if settings.exploration is None else settings.exploration,
            belief.paired,
            belief.expand_after,
            self.rng,
        )
        return np.where(tree.counts[root] > 0, tree.values[root], -np.inf)


class ApproximationSettings(PlannerSettings):
    simulations: int = Field(field.FieldBelief.simulations, ge=1, le=field.MAX_SIMULATIONS)
    particles: int = Field(50, ge=1, le=1000)
    """Posterior samples, which the simulations follow in turn; never more than `simulations`."""
    epsilon: float = Field(0.05, ge=0, le=1)
    """The share of random moves in simulations."""
    rate: float = Field(0.001, gt=0, le=1)
    """The size of the gradient steps."""


class ValueApproximation(Planner):
    """BAMCP with a linear value function in place of the tree.

    Each particle is one prior draw, conditioned again after every trial. It therefore changes
    little from one decision to the next, and so does the plan. The weights carry over too.
    """

    belief: field.FieldBelief

    def begin(self, observation: Any) -> None:
        super().begin(observation)
        count = min(self.settings.particles, self.settings.simulations)
        self.draws = self.task.fields(count, self.rng)
        self.normals = self.rng.standard_normal((count, self.task.steps))
        self.weights = np.zeros(field.FEATURES)

    def action_values(self) -> np.ndarray:
        settings, particles = self.settings, self.belief.condition(self.draws, self.normals)
        return field.train_approximation(
            self.weights,
            settings.simulations,
            field.Features.of(self.belief, particles),
            self.belief.state,
            self.depth(),
            float(self.task.discount),
            float(settings.epsilon),
            float(settings.rate),
            self.rng,
        )


@dataclass(frozen=True)
class PlannerModel:
    """A planner as a `Model`."""

    planner: type[Planner]
    schema: type[PlannerSettings]
    tasks: tuple[type[Task], ...] = (tabular.TabularTask, ClusterTask, RewardField)

    def suits(self, task: Task) -> bool:
        return isinstance(task, self.tasks)

    def agent(self, env: TaskEnv, settings: Mapping[str, Any], rng: Generator) -> Planner:
        return self.planner(env, Layers().override(settings).validate(self.schema), rng)


PLANNERS = {
    "bamcp": PlannerModel(Bamcp, BamcpSettings),
    "bamcp-values": PlannerModel(ValueApproximation, ApproximationSettings, (RewardField,)),
    "thompson": PlannerModel(Thompson, PlannerSettings),
    "thompson-committed": PlannerModel(
        CommittedThompson, CommittedSettings, (tabular.TabularTask, RewardField)
    ),
    "posterior-mean": PlannerModel(Greedy, PlannerSettings),
}
