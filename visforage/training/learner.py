"""Sample Factory's learner, with our brain, optimiser, auxiliary losses and checkpoints.

It overrides private methods of Sample Factory 2.1.1, hence the exact pin.
"""

import copy
import time
from typing import Any, cast
from unittest.mock import patch

import torch
from gymnasium import spaces
from torch import Tensor, nn

from visforage.brain.auxiliary import Experience, Loss
from visforage.brain.model import Activity, Brain, read_value
from visforage.brain.retina import OUTPUT, scale_gradient
from visforage.errors import VisforageError
from visforage.runs.checkpoint import Checkpoint, save_checkpoint
from visforage.runs.config import Machine
from visforage.runs.transfer import inherit, newborn
from visforage.training.appo import (
    AttrDict,
    BufferMgr,
    CategoricalActionDistribution,
    EnvInfo,
    Learner,
    ParameterServer,
    TensorDict,
    global_model_factory,
    parse_sf_args,
)
from visforage.training.baseline import OWN_VALUE_SHARE, SatietyBaseline
from visforage.training.habitats import sense_space
from visforage.training.hardware import require_room, speed_up
from visforage.training.job import Job
from visforage.training.optimiser import Optimiser

_SUMMARY_SECONDS = 1.0


class ActorCritic(nn.Module):
    """A brain and its auxiliary losses, behind the methods that the learner calls."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self.brain, self.auxiliary = newborn(job.config)
        self.action_space = spaces.Discrete(self.brain.spec.actions)
        self._kept = {name for loss in self.losses.values() for name in loss.layers}
        unfelt = job.config.scenario and "satiety" not in self.brain.spec.senses
        self.baseline = SatietyBaseline(self.brain.value) if unfelt else None
        # Of the minibatch in hand:
        self.ended = self.features = torch.empty(0)
        self.activity: Activity = {}

    @property
    def losses(self) -> dict[str, Loss]:
        return cast(dict[str, Loss], dict(self.auxiliary.items()))

    def model_to_device(self, device: torch.device) -> None:
        """The learner moves it, once Sample Factory has set up."""

    def acting_weights(self) -> dict[str, Tensor]:
        """The brain's, with any baseline's read-out in place of its own value."""
        return self.brain.state_dict() | (self.baseline.state_dict() if self.baseline else {})

    def forward(self, senses: dict[str, Tensor], state: Tensor, values_only: bool) -> dict:
        swapped = self.baseline.state_dict() if self.baseline else {}
        thought = torch.func.functional_call(self.brain, swapped, (senses, state))
        values = thought.value * self.brain.reward_scale
        return {
            "values": self.baseline(values, senses["satiety"][:, 0]) if self.baseline else values
        }

    def forward_head(self, senses: dict[str, Tensor]) -> Tensor:
        self._senses = senses
        features, self.activity = self.brain.encode(senses, self._kept)
        return features

    def forward_core(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        self.features, self._beliefs = self.brain.unroll(
            features, self._senses, self.activity, state, self.ended
        )
        return self.features, state

    def extra_losses(
        self, senses: dict[str, Tensor], actions: Tensor
    ) -> dict[str, tuple[float, Tensor]]:
        """The weight and value of each loss beside PPO's. `senses` include the following step."""
        brain, shape = self.brain, self.ended.shape
        activity = {name: self.activity[name].unflatten(0, shape) for name in self._kept}
        actions = actions.view(shape).long()
        experience = Experience(
            senses, self.features.unflatten(0, shape), actions, self.ended, activity
        )
        terms = {name: (loss.weight, loss(experience)) for name, loss in self.losses.items()}
        if brain.belief and self._beliefs:
            sight = brain.sight(self.activity).unflatten(0, shape).transpose(0, 1)
            intake = senses["intake"][:, 1:, 0]
            terms |= brain.belief.losses(self._beliefs, sight, actions.T, intake.T, self.ended.T)
        return terms

    def forward_tail(self, features: Tensor, values_only: bool, sample_actions: bool) -> dict:
        logits, values = self.brain.read_out(features)
        self._distribution = CategoricalActionDistribution(logits)
        if baseline := self.baseline:
            values = baseline(read_value(baseline.value, features), self._senses["satiety"][:, 0])
        return {"values": values}

    def action_distribution(self) -> CategoricalActionDistribution:
        return self._distribution


def _settings(job: Job, machine: Machine, brain: Brain) -> AttrDict:
    recipe = job.config.agent.training
    return AttrDict(
        vars(parse_sf_args(["--env=visforage"])[1]),
        seed=job.config.seed,
        device="cpu",  # its own search for a GPU needs numbers in CUDA_VISIBLE_DEVICES
        async_rl=not machine.reproducible,
        batched_sampling=True,
        num_workers=machine.workers,
        num_envs_per_worker=1,
        worker_num_splits=1,
        num_batches_to_accumulate=1,
        rnn_size=brain.state_size,
        rollout=recipe.rollout_steps,
        recurrence=recipe.rollout_steps,
        batch_size=recipe.rollout_steps * recipe.batch_trajectories,
        num_epochs=recipe.epochs,
        gamma=recipe.discount,
        gae_lambda=recipe.gae_lambda,
        normalize_returns=False,
        value_bootstrap=True,  # or the time limit would look like death
        exploration_loss_coeff=recipe.entropy,
        value_loss_coeff=recipe.value_weight,
        ppo_clip_ratio=recipe.clip,
        max_grad_norm=0,  # the optimiser clips, part by part
    )


class ForageLearner(Learner):
    """Learns from batches, and keeps the samplers' `acting` copy of the brain up to date."""

    def __init__(self, job: Job, machine: Machine) -> None:
        self.job, self.machine = job, machine
        self.model = model = ActorCritic(job)
        cfg = _settings(job, machine, model.brain)
        env_info = EnvInfo(
            sense_space(model.brain.spec),
            model.action_space,
            num_agents=machine.worlds_per_worker,
            gpu_actions=False,
            gpu_observations=False,
            action_splits=None,
            all_discrete=None,
            frameskip=job.config.scenario.step_tics if job.config.scenario else 1,
        )
        require_room(model.brain, job.config.agent, machine)
        self.buffers = BufferMgr(cfg, env_info)
        versions = self.buffers.policy_versions
        # Told of no recurrence, the learner skips its packing of sequences, which costs more than
        # the core does. It still hands over each trajectory's first state, and we unroll from it.
        cfg = AttrDict(cfg, use_rnn=False)
        super().__init__(cfg, env_info, versions, 0, ParameterServer(0, versions, serial_mode=True))
        self.seconds = 0.0
        """Spent learning, in the whole run."""
        self._checkpoint = Checkpoint(job.run) if job.run.checkpoints() else None
        if self._checkpoint:
            self._checkpoint.restore("brain", model.brain)
            self._checkpoint.restore("auxiliary", model.auxiliary)
            self.env_steps, self.seconds = self._checkpoint.frames, self._checkpoint.seconds
        else:
            inherit(model.brain, job.config)
        if model.baseline:
            saved = self._checkpoint and self._checkpoint.group("baseline")
            model.baseline.value.load_state_dict(saved or model.brain.value.state_dict())
        self.acting = copy.deepcopy(model.brain).eval().requires_grad_(False).share_memory()
        self.acting.load_state_dict(model.acting_weights())
        speed_up(self.acting, machine, "cpu")
        self._auxiliary: dict[str, Tensor] = {}

    @property
    def spent(self) -> float:
        return self.job.config.spent(self.env_steps, self.seconds)

    def init(self) -> None:
        global_model_factory().register_actor_critic_factory(lambda *_: self.model)
        with patch.object(torch.optim, "Adam"):  # slow to make, and ours takes its place
            super().init()
        self.device = torch.device(self.machine.device or "cpu")
        self.model.to(self.device)
        brain, threads = self.model.brain, self.machine.learner_threads or 1
        brain.retina.threads = threads if brain.spec.heavy else 1
        torch.set_num_threads(1 if brain.spec.heavy else threads)
        speed_up(brain, self.machine, self.device.type)
        self.optimizer = Optimiser(dict(self.model.named_parameters()), self.job.config.agent)
        if self._checkpoint:
            self.optimizer.restore(self._checkpoint.group("optimiser"))
        self._checkpoint = None
        self._weights = [
            list(each.values()) for each in (self.acting.state_dict(), self.model.acting_weights())
        ]
        self._set_step_size()
        torch.manual_seed(self.job.config.seed + self.env_steps)  # for the samples that losses draw

    def copy_batch(self, rows: list[int]) -> TensorDict:
        """Those trajectories of the buffers, on the learner's device. Frames stay uint8."""
        chosen = torch.tensor(rows)

        def copy_of(group: TensorDict) -> TensorDict:
            return TensorDict(
                (
                    name,
                    copy_of(each)
                    if isinstance(each, dict)
                    else each.index_select(0, chosen).to(self.device),
                )
                for name, each in group.items()
            )

        return copy_of(self.buffers.traj_tensors_torch["cpu"])

    def load_from_checkpoint(self, policy_id: int, load_progress: bool = True) -> None:
        """Sample Factory's own checkpoints are pickles, and are never read."""

    def save(self) -> None:
        if not all(weight.isfinite().all() for weight in self.model.state_dict().values()):
            raise _diverged()
        groups = {
            "brain": self.model.brain.state_dict(),
            "auxiliary": self.model.auxiliary.state_dict(),
            "baseline": self.model.baseline.value.state_dict() if self.model.baseline else {},
            "optimiser": self.optimizer.tensors(),
        }
        save_checkpoint(self.job.run, self.env_steps, groups, self.seconds)

    def _prepare_batch(self, batch: TensorDict) -> tuple[TensorDict, int, int]:
        if not (baseline := self.model.baseline):
            return super()._prepare_batch(batch)
        seen, satiety = batch["values"][:, :-1].clone(), batch["obs"]["satiety"][:, :-1, 0]
        batch["values"][:, :-1] = baseline(seen, satiety)
        prepared, size, invalids = super()._prepare_batch(batch)
        baseline.fit(seen, satiety, prepared["returns"].view_as(seen))
        return prepared, size, invalids

    def _prepare_and_normalize_obs(self, obs: Any) -> Any:
        self._senses = dict(obs)  # frames stay uint8, and auxiliary losses get the last step too
        return obs

    def _calculate_losses(self, mb: AttrDict, num_invalids: int) -> tuple:
        model, shape = self.model, (-1, self.cfg.rollout)
        model.ended = mb.dones.view(shape)
        *policy_terms, value_loss, summaries = super()._calculate_losses(mb, num_invalids)
        if not value_loss.isfinite():
            raise _diverged()
        terms = model.extra_losses(self._senses, mb.actions)
        if model.baseline:
            own = read_value(model.brain.value, scale_gradient(model.features, OWN_VALUE_SHARE))
            terms["own_value"] = self.cfg.value_loss_coeff, (own - mb.returns).square().mean()
        self._auxiliary = {name: loss for name, (_, loss) in terms.items()}
        extra = sum(weight * loss for weight, loss in terms.values())
        return (*policy_terms, value_loss + extra, {**summaries, "pure_value_loss": value_loss})

    def _apply_lr(self, lr: float) -> None:
        """The optimiser keeps its own schedule."""

    def _after_optimizer_step(self) -> None:
        super()._after_optimizer_step()
        self.model.brain.adapt(self.model.activity)
        # Samplers may act on weights that are half copied. That does no harm: PPO is given the
        # probabilities that they really acted on.
        for acting, learning in zip(*self._weights, strict=True):
            acting.copy_(learning)
        self._set_step_size()

    def _set_step_size(self) -> None:
        self.curr_lr = self.optimizer.schedule(self.train_step, self.spent)

    def _should_save_summaries(self) -> bool:
        return time.time() - self.last_summary_time > _SUMMARY_SECONDS

    def _record_summaries(self, train_loop_vars: AttrDict) -> dict[str, float]:
        self.last_summary_time = time.time()
        step = train_loop_vars
        scalars = {
            "loss/policy": step.policy_loss,
            "loss/value": step.pure_value_loss / self.cfg.value_loss_coeff,
            **{f"loss/{name}": loss for name, loss in self._auxiliary.items()},
            "learning/entropy": step.action_distribution.entropy().mean(),
            "learning/kl": step.kl_old_mean,
            "learning/rate": step.actual_lr,
            "learning/policy_lag": (step.curr_policy_version - step.mb.policy_version).mean(),
        }
        kept = self.model.activity
        for name in kept.keys() & {*self.model.brain.layer_names, OUTPUT}:
            name, spread = "retina" if name == OUTPUT else name, kept[name].float().std(0)
            scalars[f"feature_spread/{name}"] = spread.mean()
            scalars[f"dead_units/{name}"] = (
                (spread.reshape(len(spread), -1).amax(1) < 1e-6).float().mean()
            )
        return {name: float(value) for name, value in scalars.items()}


def _diverged() -> VisforageError:
    return VisforageError(
        "Learning diverged: the weights are no longer finite. The last checkpoint is intact. "
        "Lower training.learning_rate."
    )
