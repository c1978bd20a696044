"""A niche is a scenario made ready to live in: its classes, its sprites and its compiled stage."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from visforage.engine.stage import Scenery, compile_stage
from visforage.errors import InputError, suggest
from visforage.stimuli.drawn import PROPS
from visforage.stimuli.load import StimulusSet, load_stimuli
from visforage.world.scenario import Scenario, load_scenario

Exemplars = Literal["training", "held-out"]


class ItemClass(NamedTuple):
    """A look and what eating it does to satiety."""

    look: str
    value: float

    @property
    def name(self) -> str:
        return f"{self.look} {self.value:+g}"


@dataclass(frozen=True)
class Niche:
    """Small enough to hand to every worker: the images stay in the stage."""

    scenario: Scenario
    stage: Path
    """Holds the training exemplars alone, so training cannot show a held-out one."""
    held_out_stage: Path | None
    stimuli_digest: str
    sprites: Mapping[Exemplars, Mapping[str, range]]
    """For each kind of exemplar and each look, its sprites: indices into the stimulus set."""

    @property
    def classes(self) -> list[ItemClass]:
        """The distinct classes, nourishment first."""
        return [ItemClass(*pair) for pair in self.scenario.pairs()]

    def choose_exemplars(self, wanted: str | None) -> Exemplars:
        """Check a choice of exemplars. With no choice, the held-out ones if there are any."""
        has_held_out = all(self.sprites["held-out"].values())
        if wanted is None:
            return "held-out" if has_held_out else "training"
        if wanted not in self.sprites:
            raise InputError(f"exemplars: {wanted!r}: {suggest(wanted, get_args(Exemplars))}")
        if wanted == "held-out" and not has_held_out:
            raise InputError("This scenario holds no exemplars out. Set stimuli.held_out.")
        return "held-out" if wanted == "held-out" else "training"


ScenarioLike = str | Path | Scenario | Niche


def load_with_stimuli(
    scenario: str | Path | Scenario, overrides: Mapping[str, Any] | None = None
) -> tuple[Scenario, StimulusSet]:
    """A validated scenario, and the images of its looks."""
    valid = load_scenario(scenario, overrides)
    try:
        return valid, stimuli_of(valid)
    except InputError as error:
        if isinstance(scenario, Scenario):
            raise
        raise InputError(f"{scenario}: {error}") from None


def stimuli_of(scenario: Scenario) -> StimulusSet:
    """The images of a scenario's looks. Sprite `n` of its niche is image `n`."""
    edible = dict(scenario.pairs())
    others = [look for each in scenario.props.values() for look in each.looks if look not in edible]
    looks = dict.fromkeys([*edible, *(look for look in others if look not in PROPS)])
    return load_stimuli(scenario.stimuli, list(looks), sorted(set(others) & set(PROPS)))


def build_niche(scenario: ScenarioLike, overrides: Mapping[str, Any] | None = None) -> Niche:
    """Validate and compile a built-in name, a YAML file or a `Scenario`."""
    if isinstance(scenario, Niche):
        return build_niche(scenario.scenario, overrides) if overrides else scenario
    valid, stimuli = load_with_stimuli(scenario, overrides)

    def sprites(chosen: np.ndarray) -> dict[str, range]:
        found = [np.flatnonzero(chosen & (stimuli.look == i)) for i in range(len(stimuli.looks))]
        return {
            look: range(indices[0], indices[-1] + 1) if len(indices) else range(0)
            for look, indices in zip(stimuli.looks, found, strict=True)
        }

    arena = valid.arena
    ground, sky = (each.path if each else None for each in (arena.ground, arena.sky))
    scenery = Scenery(arena.wall_distance, ground, sky, valid.view.fog_distance)
    return Niche(
        valid,
        compile_stage(stimuli, scenery, ~stimuli.held_out),
        compile_stage(stimuli, scenery, stimuli.held_out) if stimuli.held_out.any() else None,
        stimuli.digest,
        {"training": sprites(~stimuli.held_out), "held-out": sprites(stimuli.held_out)},
    )
