"""A baseline for advantages that knows satiety, for brains that do not sense it.

Reward is satiety, so most of a return is set by how full the agent already is. A brain that cannot
tell would be credited for that, and not for what it did. This baseline serves learning alone: the
agent acts without it, and its value still predicts the whole return from its own senses.
"""

import torch
from torch import Tensor

_TERMS = 5
_KEPT = 0.8  # of earlier batches' weight, so little that a resumed run soon has it back
_RIDGE = 1e-3


class SatietyBaseline:
    """The agent's value, corrected by least squares on that value and satiety."""

    def __init__(self) -> None:
        self._moments = torch.zeros(_TERMS, _TERMS + 1, dtype=torch.float64)
        self._weights = torch.zeros(_TERMS)

    def __call__(self, values: Tensor, satiety: Tensor) -> Tensor:
        return values + _terms(values, satiety) @ self._weights.to(values.device)

    def fit(self, values: Tensor, satiety: Tensor, returns: Tensor) -> None:
        terms, errors = _terms(values.flatten(), satiety.flatten()), (returns - values).flatten()
        rows = torch.column_stack([terms, errors]).cpu().double()
        self._moments.lerp_(rows[:, :-1].T @ rows / len(rows), 1 - _KEPT)
        gram = self._moments[:, :-1] + _RIDGE * torch.eye(_TERMS)
        self._weights = torch.linalg.solve(gram, self._moments[:, -1]).float()


def _terms(values: Tensor, satiety: Tensor) -> Tensor:
    full = 2 * satiety - 1
    return torch.stack([torch.ones_like(values), values, full, full**2, values * full], -1)
