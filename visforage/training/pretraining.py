"""Pretrain a retina by classifying a scenario's images."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from visforage.brain.model import Brain
from visforage.brain.retina import MID_GREY
from visforage.errors import InputError
from visforage.runs.checkpoint import save_checkpoint
from visforage.runs.config import AgentSpec, RunConfig
from visforage.runs.folder import RunFolder
from visforage.runs.planning import describe_run, prepare_run
from visforage.runs.transfer import inherit, newborn
from visforage.stimuli.load import StimulusSet
from visforage.training.hardware import choose_device, speed_up
from visforage.training.optimiser import Optimiser
from visforage.world.niche import ScenarioLike, stimuli_of

DEFAULT_IMAGES = 50_000
_BATCH = 64
_TEST_BATCHES = 16
_SMALLEST = 0.7  # of the image's height


@dataclass(frozen=True)
class Pretraining:
    """The run, and the share of images classified correctly: NaN if none are held out."""

    run: Path
    training_accuracy: float
    held_out_accuracy: float


def pretrain(
    scenario: ScenarioLike,
    agent: str | Path | AgentSpec = "default",
    *,
    out: str | Path,
    images: int = DEFAULT_IMAGES,
    seed: int = 0,
    overrides: Mapping[str, Any] | None = None,
    on_progress: Callable[[int], None] = lambda images: None,
) -> Pretraining:
    """Train the retina and `dense1` to name the looks, from `images` presentations in all.

    The result is a run at frame 0, which can be analysed, resumed, or named in `transfer.path`.
    """
    config = prepare_run(describe_run(scenario, agent, None, None, seed, overrides), scenario)[0]
    return pretrain_run(config, out, images, on_progress)


def pretrain_run(
    config: RunConfig,
    out: str | Path,
    images: int,
    on_progress: Callable[[int], None] = lambda images: None,
) -> Pretraining:
    """`pretrain`, from prepared settings. The folder is written only at the end."""
    if not config.scenario or images < 0:
        raise InputError("Pretraining needs a scenario, and 0 or more images.")
    RunFolder(Path(out).expanduser()).check_unused()
    stimuli, agent, device = stimuli_of(config.scenario), config.agent, choose_device(config.agent)
    brain, auxiliary = newborn(config)
    inherit(brain, config)
    brain.task_shares.clear()
    speed_up(brain.to(device), agent.machine, device)
    head = nn.Linear(agent.brain.dense[0], len(stimuli.looks), device=device)
    for parameter in head.parameters():
        nn.init.zeros_(parameter)
    weights = nn.ModuleDict({"brain": brain, "head": head})
    optimiser, rng = (
        Optimiser(dict(weights.named_parameters()), agent),
        np.random.default_rng(config.seed),
    )

    def classify(held_out: bool) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        chosen = rng.choice(np.flatnonzero(stimuli.held_out == held_out), _BATCH)
        senses = {
            name: each.to(device) for name, each in _present(stimuli, chosen, brain, rng).items()
        }
        _, activity = brain.encode(senses)
        return head(activity["dense1"]), torch.from_numpy(stimuli.look[chosen]).to(device), activity

    for step in range(steps := math.ceil(images / _BATCH)):
        logits, labels, activity = classify(held_out=False)
        weights.zero_grad()
        functional.cross_entropy(logits, labels).backward()
        optimiser.schedule(step, step / steps)
        optimiser.step()
        brain.adapt(activity)
        on_progress((step + 1) * _BATCH)

    @torch.no_grad()
    def accuracy(held_out: bool) -> float:
        if not (steps and (stimuli.held_out == held_out).any()):
            return math.nan
        tests = (classify(held_out) for _ in range(_TEST_BATCHES))
        return float(
            torch.cat([logits.argmax(1) == labels for logits, labels, _ in tests]).float().mean()
        )

    scores = accuracy(held_out=False), accuracy(held_out=True)
    run = RunFolder.create(out, config)
    save_checkpoint(run, 0, {"brain": brain.state_dict(), "auxiliary": auxiliary.state_dict()})
    return Pretraining(run.path, *scores)


def _present(
    stimuli: StimulusSet, chosen: np.ndarray, brain: Brain, rng: np.random.Generator
) -> dict[str, Tensor]:
    """Each image on mid-grey, at a random size and place, with the other senses at zero."""
    spec, count = brain.spec, len(chosen)
    width, height = spec.image_size
    sprites = torch.from_numpy(stimuli.images[chosen]).permute(0, 3, 1, 2).float()
    half = rng.uniform(_SMALLEST, 1, (count, 1)) * (height / width, 1)
    centre = rng.uniform(-1, 1, (count, 2)) * (1 - half)
    affine = np.dstack([np.eye(2) / half[:, None], -centre / half])
    grid = functional.affine_grid(torch.tensor(affine).float(), [count, 3, height, width], False)
    contrast = (sprites[:, :3] - MID_GREY) * (sprites[:, 3:] > 0)
    image = MID_GREY + functional.grid_sample(contrast, grid, align_corners=False)
    return {
        "image": image.permute(0, 2, 3, 1).contiguous(),
        "noise": torch.from_numpy(rng.standard_normal((count, spec.noise_size), np.float32)),
        "previous_action": torch.zeros(count, spec.actions),
        **dict.fromkeys(("satiety", "intake"), torch.zeros(count, 1)),
    }
