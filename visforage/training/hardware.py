"""Settings that follow the machine."""

import os
import sys

import torch

from visforage.brain.model import Brain
from visforage.engine import shared_memory
from visforage.engine.affinity import usable_cpus
from visforage.errors import InputError
from visforage.runs.config import AgentSpec, Machine
from visforage.training.habitats import sense_space

_OTHER_NUMBERS_A_STEP = 20
_MOST_CPU_WORKERS = 6  # a CPU learner cannot keep up with more


def has_native_bfloat16(device: str) -> bool:
    """Emulated bfloat16 is far slower than float32, so ask for the instructions themselves."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def choose_device(agent: AgentSpec) -> str:
    """Where learning runs."""
    wanted = agent.machine
    if wanted.device == "cuda" and not torch.cuda.is_available():
        raise InputError("machine.device: PyTorch finds no CUDA device here. Use cpu.")
    has_gpu = torch.cuda.is_available() and bool(agent.brain.retina) and not wanted.reproducible
    return wanted.device or ("cuda" if has_gpu else "cpu")


def fill_in(agent: AgentSpec) -> Machine:
    """The agent's machine settings, with a device, workers and threads chosen where null."""
    wanted, cpus = agent.machine, usable_cpus()
    device = choose_device(agent)
    if wanted.reproducible or not agent.brain.retina:  # on trial tasks, learning is the whole cost
        workers, threads = 1, 1
    elif device == "cuda":
        workers, threads = max(1, cpus - 1), 1
    else:
        workers = min(cpus, max(2, cpus * 2 // 3), _MOST_CPU_WORKERS)
        threads = cpus if agent.brain.heavy else min(4, max(1, cpus - workers))
    return wanted.model_copy(
        update={
            "device": device,
            "workers": 1 if wanted.reproducible else wanted.workers or workers,
            "learner_threads": wanted.learner_threads or threads,
        }
    )


def require_room(brain: Brain, agent: AgentSpec, machine: Machine) -> None:
    """Refuse to start without shared memory for two rollouts of each world, and for its engine."""
    worlds, recipe = (machine.workers or 1) * machine.worlds_per_worker, agent.training
    senses = sum(each.sample().nbytes for each in sense_space(brain.spec).values())
    step = senses + 4 * (brain.state_size + _OTHER_NUMBERS_A_STEP)
    buffers = max(2 * worlds, recipe.batch_trajectories) * (recipe.rollout_steps + 1) * step
    engines = worlds * shared_memory.engine_bytes(brain.spec.image_size) if brain.spec.retina else 0
    weights = sum(each.nbytes for each in brain.state_dict().values())
    shared_memory.require(buffers + engines + weights, "This run")


def worker_cpus(workers: int) -> list[int | None]:
    """A CPU for each worker if they fill the job's CPUs; otherwise the system places them.

    Workers that fill the machine gain from never sharing a core. Fewer are left free, so that two
    runs do not pin themselves to the same cores while others stand idle.
    """
    if sys.platform == "linux" and workers == usable_cpus():
        return list(os.sched_getaffinity(0))
    return [None] * workers


def speed_up(brain: Brain, machine: Machine, device: str) -> None:
    """Turn on the fast path that suits the device."""
    wanted = machine.bfloat16
    brain.mixed_precision = has_native_bfloat16(device) if wanted is None else wanted
    brain.retina.fused = device == "cpu" and not brain.mixed_precision
