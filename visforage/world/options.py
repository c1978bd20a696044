"""The optional groups of a scenario: props, predators, patches, hidden rules and the view."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, model_validator

from visforage.settings import Settings

MAX_ITEMS = 5000
Looks = Annotated[tuple[str, ...], Field(min_length=1, max_length=1000)]
Tics = Annotated[int, Field(ge=1)]


class File(Settings):
    """A file or folder of the user's."""

    path: Path
    """Relative to the YAML file that gives it."""


class Props(Settings):
    """Things that cannot be eaten, scattered over the item range at birth."""

    count: int = Field(0, ge=0, le=MAX_ITEMS)
    """How many."""
    looks: Looks


class Obstacles(Props):
    """Things that stop the body, scattered at birth."""

    looks: Looks = ("rock",)
    """`rock`, `flower`, `wolf`, or classes of the stimulus set."""


class Distractors(Props):
    """Things that the body walks through, scattered at birth."""

    looks: Looks = ("flower",)
    """As for obstacles."""


class Predators(Props):
    """They roam, chase the agent while they see it, and injure it on contact."""

    count: int = Field(0, ge=0, le=200)
    """How many."""
    looks: Looks = ("wolf",)
    """As for obstacles."""
    roam_speed: float = Field(2, ge=0, le=50)
    """Map units a tic."""
    chase_speed: float = Field(4, ge=0, le=50)
    """Map units a tic. The agent walks at 8.3."""
    sight_distance: float = Field(400, ge=0)
    """How far they see."""
    sight_degrees: float = Field(180, gt=0, le=360)
    """The width of their view."""
    injury: float = Field(25, ge=0)
    """The satiety that a bite takes."""
    rest_tics: Tics = 70
    """How long one stands still after a bite."""


class Patches(Settings):
    """Nourishment that grows in round patches, which start full."""

    count: int = Field(0, ge=0, le=200)
    """How many."""
    radius: float = Field(150, ge=36, le=16000)
    """Map units."""
    capacity: int = Field(8, ge=1, le=25)
    """Items in a full patch."""
    regrow_tics: Tics = 240
    """A patch that is not full gains one item this often."""


class Rule(Settings):
    """A hidden rule, drawn anew each life, that sets each item's chance of nourishing."""

    kind: Literal["swap", "features", "clusters"] = "swap"
    """`swap`: one valence's looks nourish, and the other's poison. `features`: the chance grows
    with the share of some hidden features that a look has. `clusters`: items come from latent
    clusters, each with typical features and its own edibility."""
    reliability: float = Field(1, ge=0.5, le=1)
    """The chance that the best items nourish, and that the worst poison."""
    block_tics: tuple[Tics, Tics] | None = None
    """The rule changes after blocks of a length drawn uniformly from this range."""
    drift: float = Field(0, ge=0, le=1)
    """`swap`: each second, the chance takes a Gaussian step with this standard deviation."""
    dimensions: int | None = Field(None, ge=1, le=3)
    """`features`: how many dimensions matter. With null, each rule draws it."""
    concentration: float = Field(1, gt=0, le=100)
    """`clusters`: α of the Chinese restaurant process. More gives more clusters."""

    @model_validator(mode="after")
    def _consistent(self) -> Rule:
        if self.block_tics and self.block_tics[0] > self.block_tics[1]:
            raise ValueError("block_tics is [shortest, longest]. Swap them.")
        for name, kind in [
            ("drift", "swap"),
            ("dimensions", "features"),
            ("concentration", "clusters"),
        ]:
            if self.kind != kind and getattr(self, name) != Rule.model_fields[name].default:
                raise ValueError(f"{name} belongs to the kind {kind}. Remove it, or use that kind.")
        return self


class View(Settings):
    """What lies between the world and the eye."""

    light: float = Field(1, ge=0, le=10)
    """Multiplies every pixel."""
    contrast: float = Field(1, ge=0, le=10)
    """Multiplies every pixel's difference from mid-grey."""
    fog_distance: float | None = Field(None, ge=50)
    """Fog leaves about 37% of an item's contrast at this distance."""
    blur: float = Field(0, ge=0, le=32)
    """The standard deviation of a Gaussian blur, in pixels of the agent's image."""
    noise: float = Field(0, ge=0, le=1)
    """The standard deviation of fresh Gaussian pixel noise, as a fraction of full scale."""
