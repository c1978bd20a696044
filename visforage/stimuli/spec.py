"""The settings that choose a niche's images and how varied they are."""

from pathlib import Path
from typing import Literal

from pydantic import Field, model_validator

from visforage.settings import Settings

MAX_IMAGES = 200_000
MAX_SIDE = 128
MAX_PIXELS = MAX_IMAGES * 32 * 32

DRAWN_SOURCES = ("apples", "apples-graded", "gabors", "features")
JITTERED_EXEMPLARS = 100
JITTERED_HELD_OUT = 25

Source = Literal[
    "apples",
    "apples-graded",
    "gabors",
    "features",
    "mnist",
    "fashion-mnist",
    "cifar10",
    "cifar100",
    "svhn",
    "images",
]


class Jitter(Settings):
    """Random changes, drawn once for each exemplar."""

    hue: float = Field(default=0, ge=0, le=180)
    """The hue turns by up to this many degrees either way. Greys are unchanged."""

    contrast: float = Field(default=0, ge=0, le=1)
    """Contrast is multiplied by a number between 1 minus this and 1 plus this."""

    noise: float = Field(default=0, ge=0, le=1)
    """Standard deviation of Gaussian pixel noise, as a fraction of full scale."""

    orientation: float = Field(default=0, ge=0, le=180)
    """The image turns by up to this many degrees either way."""

    @property
    def active(self) -> bool:
        """Whether any kind of jitter is on."""
        return any((self.hue, self.contrast, self.noise, self.orientation))


class Stimuli(Settings):
    """Where the items' images come from, and how many of each class are used."""

    source: Source = "apples"
    """A drawn set, a dataset, or `images` for your own class folders or `.npz` file."""

    path: Path | None = None
    """Your images, or your copy of the dataset, which is then not downloaded."""

    exemplars: int | None = Field(default=None, ge=1, le=MAX_IMAGES)
    """Training exemplars per class. Default: all; for a drawn set 1, or 100 with jitter."""

    held_out: int | None = Field(default=None, ge=0, le=MAX_IMAGES)
    """Exemplars per class kept for testing. Default: a dataset's test split, or else a fifth;
    for a drawn set 0, or 25 with jitter."""

    jitter: Jitter = Jitter()
    """How each exemplar differs from its source image."""

    seed: int = Field(default=0, ge=0, lt=2**32)
    """Fixes the split and the jitter, whatever the seed of the run."""

    @model_validator(mode="after")
    def _check_source(self) -> Stimuli:
        if self.source == "images" and self.path is None:
            raise ValueError(
                "source 'images' needs stimuli.path: a folder of class folders, or an .npz file."
            )
        if self.source not in DRAWN_SOURCES:
            return self
        if self.path is not None:
            raise ValueError(
                f"{self.source} are drawn, so stimuli.path would be ignored. "
                "Remove it, or set stimuli.source to images."
            )
        if not self.jitter.active and ((self.exemplars or 1) > 1 or self.held_out):
            raise ValueError(
                f"without jitter every exemplar of {self.source} is the same image. Add some, "
                "such as stimuli.jitter.orientation=15, or use exemplars: 1 and held_out: 0."
            )
        return self
