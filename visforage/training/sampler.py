"""A worker process that acts in its own worlds and fills Sample Factory's trajectory buffers.

Sample Factory's own workers send every step to an inference process and wait for the answer. On a
few cores that exchange and its bookkeeping cost more than the network does.
"""

import faulthandler
import os
import traceback
from collections.abc import Iterator
from multiprocessing.connection import Connection

import numpy as np
import torch

from visforage.brain.model import Brain
from visforage.engine.launcher import die_with_parent
from visforage.errors import VisforageError
from visforage.training.appo import BufferMgr
from visforage.training.habitats import populate
from visforage.training.job import Job
from visforage.world.tally import Tally

_TRAINING_WORLDS = 0  # a stream of random numbers that evaluation never draws from
_NICENESS = 10


def work(
    job: Job, index: int, cpu: int | None, brain: Brain, buffers: BufferMgr, trainer: Connection
) -> None:
    """Send the trainer each filled slice with a tally of lives, or the traceback of a failure."""
    die_with_parent()
    faulthandler.enable()
    os.nice(_NICENESS)  # the learner goes first, which keeps experience fresh
    if cpu is not None:
        os.sched_setaffinity(0, (cpu,))
    try:
        for filled in _sample(job, index, brain, buffers):
            trainer.send(filled)
    except Exception as error:
        trainer.send(str(error) if isinstance(error, VisforageError) else traceback.format_exc())
        os._exit(1)  # closing a dead engine can hang


def _sample(
    job: Job, index: int, brain: Brain, buffers: BufferMgr
) -> Iterator[tuple[slice, Tally]]:
    """Fill free slices of the buffers. The learner keeps `brain` up to date in shared memory."""
    agent = job.config.agent
    count, steps = agent.machine.worlds_per_worker, agent.training.rollout_steps
    # Each worker, and each resumption, gets worlds of its own.
    rng = np.random.default_rng([_TRAINING_WORLDS, job.config.seed, job.run.frames, index])
    worlds = populate(job.habitat, agent, rng)
    senses, state = worlds.first, brain.initial_state(count).numpy()
    tensors = dict(buffers.traj_tensors_torch["cpu"])
    all_senses = {name: tensor.numpy() for name, tensor in tensors.pop("obs").items()}
    arrays = {name: tensor.numpy() for name, tensor in tensors.items()}
    version = buffers.policy_versions.numpy()

    while True:
        rows = buffers.traj_buffer_queues["cpu"].get(timeout=1e9)
        out = {name: array[rows] for name, array in arrays.items()}
        noise = rng.gumbel(size=out["action_logits"].shape)
        lives = Tally()
        for step in range(steps + 1):
            for name, values in senses.items():
                all_senses[name][rows, step] = values
            out["rnn_states"][:, step] = state
            if step == steps:  # the learner values the step after the last, too
                break
            out["policy_version"][:, step] = version[0]
            with torch.inference_mode():
                inputs = {name: torch.from_numpy(senses[name]) for name in brain.inputs}
                thought = brain(inputs, torch.from_numpy(state))
            out["action_logits"][:, step] = logits = thought.logits.numpy()
            out["values"][:, step] = thought.value.numpy()
            out["actions"][:, step, 0] = actions = (logits + noise[:, step]).argmax(1)
            costs = None if thought.cost is None else thought.cost.numpy()
            senses, rewards, starved, timed_out = worlds.step(actions, costs, lives)
            out["rewards"][:, step] = rewards
            out["time_outs"][:, step] = timed_out
            out["dones"][:, step] = ended = starved | timed_out
            state = thought.state.numpy() * ~ended[:, None]
        out["rewards"] *= brain.reward_scale
        out["values"][:, :steps] *= brain.reward_scale
        out["policy_id"][:] = 0
        log_probabilities = tensors["action_logits"][rows].log_softmax(-1)
        out["log_prob_actions"][:] = log_probabilities.gather(-1, tensors["actions"][rows].long())[
            ..., 0
        ]
        yield rows, lives
