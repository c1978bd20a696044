"""Time the environments and the bare parts on one core, and print microseconds a step as JSON.

The parts take turns, so that a change in the machine's speed affects them alike.
"""

import json
import time
from collections.abc import Callable
from statistics import median

import gymnasium
import numpy as np
import torch

import visforage
from visforage.brain.model import Brain
from visforage.engine.affinity import Together
from visforage.runs.config import Machine, load_agent_spec
from visforage.training.hardware import speed_up

ROUNDS, STEPS, WORLDS = 9, 512, 16
Part = Callable[[], object]


def environments(items: int) -> dict[str, Part]:
    """Each walks the same circle through the same arena. Resets are not timed."""
    settings = {
        "satiety.drain_per_tic": 0,
        "satiety.start": 1e5,
        "satiety.ceiling": 1e5,
        "time_limit_tics": 10**7,
        "nourishment": {"initial": items * 3 // 4, "refill_tics": None},
        "poison": {"initial": items // 4, "refill_tics": None},
    }
    single = gymnasium.make("visforage/Forage-v0", overrides=settings)
    batch = visforage.ForageVectorEnv(WORLDS, overrides=settings)
    single.reset(seed=0)
    batch.reset(seed=0)
    engine = single.unwrapped.world.engine

    def bare() -> None:
        with Together([engine]):
            for _ in range(STEPS):
                engine.game.make_action([1, 0, 1, 0], 4)
                engine.game.get_state().screen_buffer  # noqa: B018 (this copies the frame)

    return {
        "gymnasium": lambda: [single.step(4) for _ in range(STEPS)],
        "engine": bare,
        "batch": lambda: [batch.step(np.full(WORLDS, 4)) for _ in range(STEPS // WORLDS)],
    }


def network() -> Part:
    """What PPO must compute for each step: one pass to act, and one with gradients to learn."""
    brain = Brain(load_agent_spec("default").brain, 0.95)
    speed_up(brain, Machine(), "cpu")
    images = torch.randint(256, (STEPS, 60, 80, 3), dtype=torch.uint8)
    senses, state = {"image": images, "satiety": torch.rand(STEPS, 1)}, brain.initial_state(STEPS)

    def act_and_learn() -> None:
        with torch.inference_mode():
            brain(senses, state)
        thought = brain(senses, state)
        (thought.logits.sum() + thought.value.sum()).backward()

    return act_and_learn


def main() -> None:
    torch.set_num_threads(1)
    crowded = {f"{name}_crowded": part for name, part in environments(400).items()}
    parts = {**environments(40), **crowded, "network": network()}
    times: dict[str, list[float]] = {name: [] for name in parts}
    for _ in range(ROUNDS):
        for name, part in parts.items():
            started = time.perf_counter()
            part()
            times[name].append((time.perf_counter() - started) / STEPS * 1e6)
    print(json.dumps({name: median(each) for name, each in times.items()}))


if __name__ == "__main__":
    main()
