"""A smooth field of reward, drawn from a Gaussian process and felt only where the agent stands."""

from functools import lru_cache
from typing import Any

import numpy as np
from gymnasium import spaces
from pydantic import Field

from visforage.trials.tasks.base import Task, TaskEnv
from visforage.trials.tasks.tabular import MOVES


@lru_cache(maxsize=8)
def _axis_root(size: int, length_scale: float) -> np.ndarray:
    """A square root of the kernel along one axis, without its negligible directions."""
    positions = np.arange(size) / length_scale
    variances, directions = np.linalg.eigh(np.exp(-0.5 * (positions[:, None] - positions) ** 2))
    kept = variances > 1e-6
    return directions[:, kept] * np.sqrt(variances[kept])


class RewardField(Task):
    """Start in the centre; move up, right, down or left, or stay. The cell reached pays."""

    steps: int = Field(60, ge=1, le=1000)
    size: int = Field(30, ge=2, le=60)
    """Cells along each side."""
    length_scale: float = Field(4, ge=0.1)
    """Of the squared-exponential kernel, in cells. The field has variance 1."""
    noise: float = Field(0.1, ge=0.001)
    """The standard deviation of a reward about the field."""

    def successors(self) -> np.ndarray:
        """The cell that each action leads to from each cell."""
        y, x = np.divmod(np.arange(self.size**2)[:, None], self.size)
        dx, dy = np.transpose([*MOVES, (0, 0)])
        return (y + dy).clip(0, self.size - 1) * self.size + (x + dx).clip(0, self.size - 1)

    def fields(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draws from the prior, by (draw, cell)."""
        root = _axis_root(self.size, self.length_scale)
        normals = rng.standard_normal((count, root.shape[1], root.shape[1]))
        return (root @ normals @ root.T).reshape(count, -1)

    def covariance(self, cell: int) -> np.ndarray:
        """The prior covariance of every cell with `cell`."""
        root = _axis_root(self.size, self.length_scale)
        y, x = divmod(cell, self.size)
        return np.outer(root @ root[y], root @ root[x]).ravel()

    def make(self) -> FieldEnv:
        return FieldEnv(self)


class FieldEnv(TaskEnv[RewardField]):
    """The observation is the cell's number, `y * size + x`."""

    def __init__(self, task: RewardField) -> None:
        self.successors = task.successors()
        super().__init__(task, spaces.Discrete(task.size**2), self.successors.shape[1])

    def _begin(self) -> int:
        self.field = self.task.fields(1, self.np_random)[0]
        self.cell = self.task.size // 2 * (self.task.size + 1)
        return self.cell

    def _play(self, action: int) -> tuple[int, float, bool, dict[str, Any]]:
        self.cell = int(self.successors[self.cell, action])
        y, x = divmod(self.cell, self.task.size)
        reward = self.np_random.normal(self.field[self.cell], self.task.noise)
        return self.cell, reward, False, {"x": x, "y": y}
