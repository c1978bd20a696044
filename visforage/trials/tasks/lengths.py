"""Distributions of block lengths, in trials."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from visforage.settings import Settings

MAX_BLOCK = 10_000
_NEGLIGIBLE = 1e-12
_Length = Annotated[int, Field(ge=1, le=MAX_BLOCK)]
_NEEDS = {"uniform": "longest", "geometric": "mean", "exponential": "mean", "table": "table"}


class Lengths(Settings):
    """One distribution of block lengths. A list of them is a mixture."""

    shape: Literal["uniform", "geometric", "exponential", "table"] = "uniform"
    shortest: _Length = 1
    longest: _Length | None = None
    """Longer draws are cut to this."""
    mean: float | None = Field(None, ge=1, le=MAX_BLOCK)
    """Geometric: the mean length. Exponential: the mean of what is added to `shortest`."""
    table: dict[_Length, Annotated[float, Field(gt=0)]] | None = None
    """Any other distribution, as the weight of each length."""
    weight: float = Field(1, gt=0)
    """This distribution's share of the blocks in a mixture."""

    @model_validator(mode="after")
    def _complete(self) -> Lengths:
        if not getattr(self, _NEEDS[self.shape]):
            raise ValueError(f"the {self.shape} shape needs `{_NEEDS[self.shape]}`.")
        for unused in {"mean", "table"} - {_NEEDS[self.shape]}:
            if getattr(self, unused):
                raise ValueError(f"the {self.shape} shape has no `{unused}`. Change the shape.")
        if self.longest and self.longest < self.shortest:
            raise ValueError("`longest` is below `shortest`. Swap them.")
        return self

    def survival(self) -> np.ndarray:
        """The chance that a block is longer than 0, 1, ... `MAX_BLOCK` trials."""
        trials = np.arange(MAX_BLOCK + 1)
        longest, mean = self.longest or MAX_BLOCK, self.mean or 1
        longer: np.ndarray
        if self.table:
            weights = np.bincount(list(self.table), list(self.table.values()), len(trials))
            longer = 1 - weights.cumsum() / weights.sum()
        elif self.shape == "uniform":
            longer = (longest - trials) / (longest - self.shortest + 1)
        elif self.shape == "geometric":
            longer = (1 - 1 / mean) ** trials
        else:
            longer = np.exp(-(trials + 1 - self.shortest).clip(0) / mean)
        return np.where(trials < self.shortest, 1, longer) * (trials < longest)


def _listed(given: object) -> object:
    if not isinstance(given, list | tuple):
        raise ValueError("give a whole list, such as [{shortest: 20, longest: 60}].")
    return given


Mixture = Annotated[
    tuple[Lengths, ...],
    BeforeValidator(_listed),
    Field(min_length=1, max_length=100),
]


def hazard(mixture: Sequence[Lengths]) -> np.ndarray:
    """The chance that a block ends after its 1st, 2nd, ... trial, if it gets that far."""
    weights = [part.weight for part in mixture]
    survival = np.average([part.survival() for part in mixture], axis=0, weights=weights)
    survival = np.append(survival[survival > _NEGLIGIBLE], 0)
    return 1 - survival[1:] / survival[:-1]
