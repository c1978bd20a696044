"""Tasks whose items fall into hidden clusters: UCI mushrooms and contextual CRP bandits."""

from abc import abstractmethod
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from pydantic import Field
lazy import pooch

from visforage.errors import InputError, VisforageError
from visforage.folders import cache
from visforage.trials.tasks.base import Task, TaskEnv

MUSHROOM_URL = (
    "https://archive.ics.uci.edu/ml/machine-learning-databases/mushroom/agaricus-lepiota.data"
)
MUSHROOM_SHA256 = "e65d082030501a3ebcbcd7c9f7c71aa9d28fdfff463bf4cf4716a3fe13ac360e"
MAX_MUSHROOM_BYTES = 50_000_000
MAX_ATTRIBUTES = 50
CONCENTRATION_SHAPE = CONCENTRATION_RATE = 0.5
"""The Gamma prior of a concentration that is not known."""


class ClusterTask(Task):
    """Each trial shows an item's attributes. Action 0 skips it; action `1 + n` tries arm `n`."""

    steps: int = Field(150, ge=1, le=2000)

    @abstractmethod
    def layout(self) -> tuple[list[int], int, np.ndarray]:
        """The number of values of each attribute, the number of arms, and each outcome's pay."""

    @abstractmethod
    def items(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """One row for each item: its attributes, then each arm's outcome."""

    def make(self) -> ClusterEnv:
        return ClusterEnv(self)


class ClusterEnv(TaskEnv[ClusterTask]):
    """Deals out items, which do not depend on the actions."""

    def __init__(self, task: ClusterTask) -> None:
        self.sizes, self.arms, self.payoffs = task.layout()
        super().__init__(task, spaces.MultiDiscrete(self.sizes), 1 + self.arms)

    def _begin(self) -> np.ndarray:
        items = self.task.items(self.task.steps + 1, self.np_random)
        self.attributes, self.outcomes = np.hsplit(items, [len(self.sizes)])
        return self.attributes[0]

    def _play(self, action: int) -> tuple[np.ndarray, float, bool, dict[str, Any]]:
        pay = np.append(0, self.payoffs[self.outcomes[self.trial]])
        return self.attributes[self.trial + 1], pay[action], False, {"best_reward": pay.max()}


class Mushrooms(ClusterTask):
    """Eat or skip mushrooms drawn at random from the UCI data set."""

    path: Path | None = None
    """A copy of `agaricus-lepiota.data`. Without one, it is downloaded once."""

    def _records(self) -> np.ndarray:
        path = self.path or download_mushrooms()
        if not path.is_file():
            raise InputError(f"{path}: no such file. Set task.path to agaricus-lepiota.data.")
        return _read_mushrooms(path, path.stat().st_mtime_ns)

    def layout(self) -> tuple[list[int], int, np.ndarray]:
        return (self._records()[:, :-1].max(axis=0) + 1).tolist(), 1, np.array([5.0, -15.0])

    def items(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(self._records(), count)


def download_mushrooms(url: str = MUSHROOM_URL, sha256: str = MUSHROOM_SHA256) -> Path:
    """The cached UCI mushroom file, downloaded if it is missing or damaged."""
    try:
        return Path(pooch.retrieve(url, sha256, "agaricus-lepiota.data", cache("datasets")))
    except (OSError, ValueError) as error:
        raise VisforageError(
            f"Could not download {url}: {error}\n"
            "Fetch it another way, then pass --set task.path=FILE."
        ) from None


@lru_cache(maxsize=2)
def _read_mushrooms(path: Path, _modified: int) -> np.ndarray:
    """Attribute codes, then 1 for poisonous. A missing value (`?`) is a value like any other."""
    if path.stat().st_size > MAX_MUSHROOM_BYTES:
        raise InputError(f"{path}: a mushroom file holds at most {MAX_MUSHROOM_BYTES:,} bytes.")
    rows: list[list[str]] = []
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not line.strip():
            continue
        rows.append([cell.strip() for cell in line.split(",")])
        row, width = rows[-1], len(rows[0])
        if row[0] not in ("e", "p") or len(row) != width or not 1 < width <= 1 + MAX_ATTRIBUTES:
            raise InputError(
                f"{path}: row {number}: expected e or p, then the same number of attributes as "
                f"in every row (at most {MAX_ATTRIBUTES}), joined by commas, with no header."
            )
    if not rows:
        raise InputError(f"{path}: the file is empty. Set task.path to agaricus-lepiota.data.")
    edibility, *attributes = np.array(rows).T
    codes = [np.unique(column, return_inverse=True)[1] for column in attributes]
    return np.column_stack([*codes, edibility == "p"])


class CrpBandit(ClusterTask):
    """Items come from a Chinese restaurant process; each cluster has its own looks and payoffs."""

    concentration: float | None = Field(1, ge=0.001, le=1000)
    """How readily items start new clusters. With null it is drawn from Gamma(0.5, rate 0.5)."""
    attributes: int = Field(3, ge=1, le=MAX_ATTRIBUTES)
    values: int = Field(5, ge=2, le=20)
    """Values of each attribute."""
    arms: int = Field(3, ge=1, le=20)
    payoffs: tuple[float, ...] = Field((5, 2, 0, -1, -10), min_length=2, max_length=20)

    def layout(self) -> tuple[list[int], int, np.ndarray]:
        if len(set(self.payoffs)) < len(self.payoffs):
            raise InputError("task.payoffs: a payoff is given twice. Make them differ.")
        return [self.values] * self.attributes, self.arms, np.array(self.payoffs, float)

    def clusters(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Each item's cluster, named by its first member."""
        alpha = self.concentration or rng.gamma(CONCENTRATION_SHAPE, 1 / CONCENTRATION_RATE)
        clusters = np.arange(count)
        for item in range(1, count):
            if (neighbour := int(rng.uniform(0, item + alpha))) < item:
                clusters[item] = clusters[neighbour]
        return clusters

    def items(self, count: int, rng: np.random.Generator) -> np.ndarray:
        clusters = self.clusters(count, rng)
        sizes = [self.values] * self.attributes + [len(self.payoffs)] * self.arms
        columns = []
        for size in sizes:
            chances = rng.dirichlet(np.full(size, 1 / size), count)[clusters]
            columns.append(rng.multinomial(1, chances).argmax(axis=1))
        return np.column_stack(columns)
