"""A baseline for advantages that knows satiety, for brains that do not sense it.

Reward is satiety, so most of a return is set by how full the agent already is. A brain that cannot
tell would be credited for that, and not for what it did, and its value's errors would drown the
gradients that teach it to see. This baseline serves learning alone. The agent acts without it, and
its own value still predicts the whole return from its own senses.
"""

import copy

import torch
from torch import Tensor, nn

OWN_VALUE_SHARE = 0.1
"""Of the gradient of the agent's own value, what reaches the layers before it."""

_TERMS = 4
_KEPT = 0.8  # of earlier batches' weight, so little that a resumed run soon has it back
_RIDGE = 1e-3


class SatietyBaseline(nn.Module):
    """A second read-out of value, for what is in view, plus satiety's part by least squares."""

    def __init__(self, value: nn.Linear) -> None:
        super().__init__()
        self.value = copy.deepcopy(value)
        self._moments = torch.zeros(_TERMS, _TERMS + 1, dtype=torch.float64)
        self._weights = torch.zeros(_TERMS)

    def forward(self, values: Tensor, satiety: Tensor) -> Tensor:
        """The expected return, from the `values` that this read-out gives."""
        return values + _terms(values, satiety) @ self._weights.to(values.device)

    def fit(self, values: Tensor, satiety: Tensor, returns: Tensor) -> None:
        terms, errors = _terms(values.flatten(), satiety.flatten()), (returns - values).flatten()
        rows = torch.column_stack([terms, errors]).cpu().double()
        self._moments.lerp_(rows[:, :-1].T @ rows / len(rows), 1 - _KEPT)
        gram = self._moments[:, :-1] + _RIDGE * torch.eye(_TERMS)
        self._weights = torch.linalg.solve(gram, self._moments[:, -1]).float()


def _terms(values: Tensor, satiety: Tensor) -> Tensor:
    full = 2 * satiety - 1
    return torch.stack([torch.ones_like(values), full, full**2, values * full], -1)
