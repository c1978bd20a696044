"""The trainer process: Sample Factory's batcher and learner here, and samplers forked from here.

The supervisor starts it with `python -m`, and speaks to it over the connection named in argv.
"""

import argparse
import multiprocessing
import os
import signal as signals
import sys
import time
import traceback
from multiprocessing.connection import Connection

import torch
from gymnasium import spaces
from sample_factory.algo.learning.batcher import Batcher
from sample_factory.algo.utils import env_info as sf_env_info
from sample_factory.algo.utils.misc import (
    TRAIN_STATS,
    advance_rollouts_signal,
    new_trajectories_signal,
)
from sample_factory.algo.utils.shared_buffers import BufferMgr
from sample_factory.cfg.arguments import parse_sf_args
from sample_factory.utils.attr_dict import AttrDict
from signal_slot.signal_slot import EventLoop, EventLoopObject, EventLoopProcess, Timer, signal

from visforage.brain.model import Brain
from visforage.engine.launcher import die_with_parent
from visforage.engine.process import ACTIONS
from visforage.errors import VisforageError
from visforage.runs.config import Machine
from visforage.training import hardware
from visforage.training.job import Failure, Job, Report
from visforage.training.learner import ActorCritic, ForageLearner
from visforage.training.sampler import ENVIRONMENT, Sampler
from visforage.world.environments import observation_space
from visforage.world.tally import Tally

_SAVE_SECONDS = 60
_REPORT_SECONDS = 1
_PATIENCE_SECONDS = (
    60  # a worker that is this late with a rollout, and far slower than before, is stuck
)


class WorkerError(VisforageError):
    """A worker died or got stuck."""


def sample_factory_settings(job: Job, machine: Machine, brain: Brain) -> AttrDict:
    recipe = job.config.agent.training
    defaults: argparse.Namespace = parse_sf_args([f"--env={ENVIRONMENT}"])[1]
    return AttrDict(
        vars(defaults),
        seed=job.config.seed,
        device="gpu" if machine.device == "cuda" else "cpu",
        async_rl=not machine.reproducible,
        batched_sampling=True,
        num_workers=machine.workers,
        num_envs_per_worker=1,
        worker_num_splits=1,
        num_batches_to_accumulate=1,
        env_gpu_observations=False,
        env_frameskip=job.config.scenario.step_tics,
        rnn_size=brain.core.state_size,
        rollout=recipe.rollout_steps,
        recurrence=recipe.rollout_steps,
        batch_size=recipe.rollout_steps * recipe.batch_trajectories,
        num_epochs=recipe.epochs,
        gamma=recipe.discount,
        gae_lambda=recipe.gae_lambda,
        reward_scale=brain.reward_scale,
        normalize_returns=False,
        value_bootstrap=True,  # or the time limit would look like death
        exploration_loss_coeff=recipe.entropy,
        value_loss_coeff=recipe.value_weight,
        ppo_clip_ratio=recipe.clip,
        max_grad_norm=recipe.gradient_clip,
    )


class Trainer(EventLoopObject):
    """Feeds batches to the learner, reports, saves, and watches over the samplers."""

    @signal
    def batch_released(self) -> None: ...

    def __init__(self, job: Job, supervisor: Connection) -> None:
        super().__init__(EventLoop("trainer"))
        self.job, self.supervisor = job, supervisor
        self.stop_wanted = False
        self.machine = hardware.fill_in(job.config.agent)
        model = ActorCritic(job)
        cfg = sample_factory_settings(job, self.machine, model.brain)
        env_info = sf_env_info.EnvInfo(
            observation_space(model.brain.spec.image_size),
            spaces.Discrete(len(ACTIONS)),
            num_agents=self.machine.worlds_per_worker,
            gpu_actions=False,
            gpu_observations=False,
            action_splits=None,
            all_discrete=None,
            frameskip=cfg.env_frameskip,
            env_info_protocol_version=sf_env_info.ENV_INFO_PROTOCOL_VERSION,
        )
        buffers = BufferMgr(cfg, env_info)
        self.learner = ForageLearner(job, cfg, env_info, buffers.policy_versions, model)
        self.batcher = Batcher(self.event_loop, 0, buffers, cfg, env_info)
        self.batcher.training_batches_available.connect(self.learn)
        self.batch_released.connect(self.batcher.on_training_batch_released)
        self.processes = [self._make_sampler(i, buffers) for i in range(cfg.num_workers)]
        self.heard_from = dict.fromkeys(range(cfg.num_workers), time.monotonic())
        self.lives, self.scalars = Tally(), {}
        self.batches = 0
        self.first: tuple[int, float] | None = None
        self.longest_wait = 0.0
        self.reported = self.saved = time.monotonic()
        self.timer = Timer(self.event_loop, 0.1)
        self.timer.timeout.connect(self.watch)

    def _make_sampler(self, index: int, buffers: BufferMgr) -> EventLoopProcess:
        process = EventLoopProcess(
            f"worker {index}", multiprocessing.get_context("fork"), Sampler.prepare
        )
        sampler = Sampler(process.event_loop, index, buffers, {}, buffers.cfg, buffers.env_info)
        bfloat16 = hardware.use_bfloat16(self.machine, "cpu")
        process.set_init_func_args(
            (sampler, self.job, self.learner.acting, self.learner.env_steps, bfloat16)
        )
        sampler.connect(advance_rollouts_signal(index), sampler.advance_rollouts)
        sampler.connect(new_trajectories_signal(0), self.batcher.on_new_trajectories)
        sampler.lives_ended.connect(self.count_lives)
        self.batcher.trajectory_buffers_available.connect(sampler.on_trajectory_buffers_available)
        return process

    def run(self) -> None:
        for process in self.processes:
            process.start()  # before any thread or CUDA context exists, so forking is safe
        try:
            torch.set_num_threads(self.machine.learner_threads or 1)
            self.learner.init()
            self.learner.model.brain.bfloat16 = hardware.use_bfloat16(
                self.machine, self.learner.device.type
            )
            self.batcher.init()
            self.event_loop.exec()
        finally:
            for process in self.processes:
                process.kill()  # their engines die with them
                process.join()
            if self.batches:
                self.learner.save()
                self.report()

    def learn(self, batch: int) -> None:
        if self.event_loop.should_terminate:
            return
        results = self.learner.train(self.batcher.training_batches[batch]) or {}
        self.scalars = results.get(TRAIN_STATS, self.scalars)
        self.batches += 1
        self.batch_released.emit(batch, self.batches)
        now, frames = time.monotonic(), self.learner.env_steps
        self.first = self.first or (frames, now)
        self.timed = frames - self.first[0], now - self.first[1]
        self.learner.spent = self.job.spent(frames, self.timed[1])
        self.event_loop.should_terminate = self.learner.spent >= 1 or self.stop_wanted
        if now - self.saved > _SAVE_SECONDS:
            self.learner.save()
            self.saved = now
        if now - self.reported > _REPORT_SECONDS or self.batches == 1:
            self.report()

    def count_lives(self, worker: int, lives: Tally) -> None:
        now = time.monotonic()
        self.longest_wait = max(self.longest_wait, now - self.heard_from[worker])
        self.heard_from[worker] = now
        self.lives.merge(lives)

    def report(self) -> None:
        self.supervisor.send(Report(self.learner.env_steps, *self.timed, self.lives, self.scalars))
        self.lives, self.scalars, self.reported = Tally(), {}, time.monotonic()

    def watch(self) -> None:
        self.event_loop.should_terminate |= self.stop_wanted
        if self.event_loop.should_terminate:
            return
        for index, process in enumerate(self.processes):
            if not process.is_alive():
                raise WorkerError(f"Worker {index} ended with status {process.exitcode}.")
            waited = time.monotonic() - self.heard_from[index]
            if waited > _PATIENCE_SECONDS + 3 * self.longest_wait:
                raise WorkerError(f"Worker {index} or one of its engines is stuck.")


def main() -> None:
    die_with_parent()
    supervisor = Connection(int(sys.argv[1]))
    try:
        torch.set_num_threads(1)
        trainer = Trainer(supervisor.recv(), supervisor)
        signals.signal(signals.SIGTERM, lambda *_: setattr(trainer, "stop_wanted", True))
        trainer.run()
    except Exception as error:
        traceback.print_exc()
        explained = isinstance(error, VisforageError | OSError)
        message = str(error) if explained else traceback.format_exc()
        supervisor.send(Failure(message, retry=isinstance(error, WorkerError)))
        os._exit(1)
    os._exit(0)  # unloading PyTorch takes a second, and nothing is left to flush


if __name__ == "__main__":
    main()
