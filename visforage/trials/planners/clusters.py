"""A Chinese restaurant process (CRP) belief about items, inferred by collapsed Gibbs sampling.

Within a cluster, a column with D values is categorical with the prior Dirichlet(smoothing / D).
An arm's outcome is one more column, which stays unknown (-1) unless the arm is tried.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from visforage.trials.agents import Step
from visforage.trials.compiled import implements, in_place, pick
from visforage.trials.planners.search import (
    Belief,
    draw_model,
    extend,
    imagine,
    restart,
    rollout_action,
)
from visforage.trials.tasks.clusters import CONCENTRATION_RATE, CONCENTRATION_SHAPE, ClusterEnv

SWEEPS_PER_TRIAL = 3
UPDATES_PER_MODEL = 8
MEAN_SAMPLES = 32
ROLLOUT_OPTIMISM = 2.0
"""The rollout's bonus for an untried cluster that holds every item, in SDs of the payoffs."""
ITEMS, SLOTS = range(2)


class Partition(NamedTuple):
    """Items, the cluster of each, and the counts that follow. Empty clusters are reused."""

    items: np.ndarray
    labels: np.ndarray
    extent: np.ndarray
    """How many items there are, and how many cluster slots have been used."""
    members: np.ndarray
    counts: np.ndarray
    """By (cluster, `offsets[column] + value`), with the prior's share included."""
    totals: np.ndarray
    """The sums of `counts`, by (cluster, column)."""
    offsets: np.ndarray
    alpha: np.ndarray
    infer_alpha: bool
    weights: np.ndarray

    @classmethod
    def empty(
        cls, sizes: list[int], capacity: int, alpha: float | None, smoothing: float = 1
    ) -> Partition:
        """Room for `capacity` items. Without `alpha`, the concentration is inferred."""
        priors = np.full(len(sizes), float(smoothing))
        return cls(
            items=np.full((capacity, len(sizes)), -1),
            labels=np.zeros(capacity, np.int64),
            extent=np.zeros(2, np.int64),
            members=np.zeros(capacity + 1),
            counts=np.tile(priors.repeat(sizes) / np.repeat(sizes, sizes), (capacity + 1, 1)),
            totals=np.tile(priors, (capacity + 1, 1)),
            offsets=np.cumsum([0, *sizes]),
            alpha=np.array([alpha or CONCENTRATION_SHAPE / CONCENTRATION_RATE], float),
            infer_alpha=alpha is None,
            weights=np.zeros(capacity + 1),
        )

    def append(self, values: np.ndarray, rng: Generator) -> None:
        """Add an item whose first columns are `values`, and seat it."""
        item = self.extent[ITEMS]
        self.items[item, : len(values)] = values
        self.extent[ITEMS] += 1
        _seat(self, item, rng)

    def reveal(self, item: int, column: int, value: int) -> None:
        """Fill in a column that was unknown."""
        _count(self, item, -1.0)
        self.items[item, column] = value
        _count(self, item, 1.0)


@in_place
def _count(partition: Partition, item: int, change: float) -> None:
    cluster = partition.labels[item]
    partition.members[cluster] += change
    partition.extent[SLOTS] = max(partition.extent[SLOTS], cluster + 1)
    for column in range(partition.items.shape[1]):
        value = partition.items[item, column]
        if value >= 0:
            partition.counts[cluster, partition.offsets[column] + value] += change
            partition.totals[cluster, column] += change


@in_place
def _weigh(partition: Partition, item: int, columns: int, out: np.ndarray) -> int:
    """Write each cluster's chance of holding an uncounted item, given its first `columns`.

    The first empty slot stands for a new cluster. Returns the number of slots written.
    """
    slots, vacant, total = partition.extent[SLOTS] + 1, True, 0.0
    for cluster in range(slots):
        above, below = partition.members[cluster], 1.0
        if vacant and not above:
            above, vacant = partition.alpha[0], False
        for column in range(columns if above else 0):
            value = partition.items[item, column]
            if value >= 0:
                above *= partition.counts[cluster, np.uintp(partition.offsets[column] + value)]
                below *= partition.totals[cluster, column]
        out[cluster] = above / below
        total += out[cluster]
    for cluster in range(slots):
        out[cluster] /= total
    return slots


@in_place
def _seat(partition: Partition, item: int, rng: Generator) -> None:
    slots = _weigh(partition, item, partition.items.shape[1], partition.weights)
    partition.labels[item] = pick(partition.weights[:slots], rng.random())
    _count(partition, item, 1.0)


@in_place
def gibbs(partition: Partition, updates: int, rng: Generator) -> None:
    """Reseat `updates` random items and the newest; then redraw an unknown concentration."""
    items = partition.extent[ITEMS]
    for update in range(updates + 1):
        item = int(rng.random() * items) if update < updates else items - 1
        _count(partition, item, -1.0)
        _seat(partition, item, rng)
    if partition.infer_alpha:  # Escobar and West's auxiliary variable
        shape = CONCENTRATION_SHAPE - 1
        for cluster in range(partition.extent[SLOTS]):
            shape += partition.members[cluster] > 0
        rate = CONCENTRATION_RATE - np.log(rng.beta(partition.alpha[0] + 1, float(items)))
        shape += rng.random() * (shape + items * rate) < shape
        partition.alpha[0] = max(rng.standard_gamma(shape) / rate, 1e-12)


class Futures(NamedTuple):
    """The real items, and one imagined continuation. A state counts trials from now."""

    real: Partition
    imagined: Partition
    payoffs: np.ndarray
    chances: np.ndarray
    """By (trial, cluster): where the item seems to belong, from its attributes alone."""
    hopes: np.ndarray
    """By (trial, cluster): the rollout's bonus for an arm that has not been tried there."""
    optimism: float
    slots: np.ndarray
    looks: np.ndarray
    """A hash of each trial's attributes."""
    tries: np.ndarray
    means: np.ndarray
    """By (arm, cluster): the posterior mean payoff, from the outcomes this simulation has seen."""


@in_place
def _draw_value(partition: Partition, column: int, cluster: int, rng: Generator) -> int:
    first, last = partition.offsets[column], partition.offsets[column + 1]
    point, value = rng.random() * partition.totals[cluster, column], 0
    for count in partition.counts[cluster, first : last - 1]:
        point -= count
        value += point >= 0
    return value


@implements(draw_model, Futures)
def _draw_future(world: Futures, depth: int, rng: Generator) -> None:
    real, imagined = world.real, world.imagined
    columns, now = real.items.shape[1], real.extent[ITEMS] - 1
    gibbs(real, UPDATES_PER_MODEL, rng)
    for cluster in range(max(real.extent[SLOTS], imagined.extent[SLOTS])):
        imagined.members[cluster] = real.members[cluster]
        for entry in range(real.counts.shape[1]):
            imagined.counts[cluster, entry] = real.counts[cluster, entry]
        for column in range(columns):
            imagined.totals[cluster, column] = real.totals[cluster, column]
    imagined.extent[SLOTS], imagined.alpha[0] = real.extent[SLOTS], real.alpha[0]

    attributes = columns - len(world.means)
    for column in range(columns):
        imagined.items[0, column] = real.items[now, column]
    imagined.labels[0] = real.labels[now]
    _count(imagined, 0, -1.0)
    for trial in range(depth):
        if trial:
            slots = _weigh(imagined, trial, 0, imagined.weights)
            cluster = pick(imagined.weights[:slots], rng.random())
            world.looks[trial] = 0
            for column in range(attributes):
                imagined.items[trial, column] = _draw_value(imagined, column, cluster, rng)
                world.looks[trial] = extend(world.looks[trial], imagined.items[trial, column])
        world.slots[trial] = _weigh(imagined, trial, attributes, world.chances[trial])
        bonus = world.optimism / (now + trial + imagined.alpha[0] + 1)
        for other in range(world.slots[trial]):
            world.hopes[trial, other] = bonus * imagined.members[other]
        if not trial:
            cluster = pick(world.chances[0, : world.slots[0]], rng.random())
        imagined.labels[trial] = cluster
        for column in range(attributes, columns):
            imagined.items[trial, column] = _draw_value(imagined, column, cluster, rng)
        _count(imagined, trial, 1.0)


@implements(restart, Futures)
def _recall_outcomes(world: Futures) -> None:
    real, arms = world.real, len(world.means)
    for arm in range(arms):
        column = real.items.shape[1] - arms + arm
        for cluster in range(world.imagined.extent[SLOTS] + 1):
            total = 0.0
            for outcome in range(len(world.payoffs)):
                count = real.counts[cluster, real.offsets[column] + outcome]
                total += count * world.payoffs[outcome]
            world.tries[arm, cluster] = real.totals[cluster, column]
            world.means[arm, cluster] = total / world.tries[arm, cluster]


@implements(imagine, Futures)
def _imagine_trial(
    world: Futures, trial: int, action: int, rng: Generator
) -> tuple[int, int, float, bool]:
    expected, outcome = 0.0, 0
    if action:
        # The expected payoff has the same mean as the sampled one, and far less variance.
        arm, imagined = action - 1, world.imagined
        for cluster in range(world.slots[trial]):
            expected += world.chances[trial, cluster] * world.means[arm, cluster]
        outcome = imagined.items[trial, arm - len(world.means)]
        cluster = imagined.labels[trial]
        world.tries[arm, cluster] += 1
        error = world.payoffs[outcome] - world.means[arm, cluster]
        world.means[arm, cluster] += error / world.tries[arm, cluster]
    return trial + 1, extend(world.looks[trial + 1], outcome), expected, False


@implements(rollout_action, Futures)
def _hopeful_action(world: Futures, trial: int, rng: Generator) -> int:
    """The best arm by its mean payoff, plus a bonus in clusters that are common and untried."""
    best, highest = 0, 0.0
    for arm in range(len(world.means)):
        value = 0.0
        for cluster in range(world.slots[trial]):
            hope = world.hopes[trial, cluster] / world.tries[arm, cluster]
            value += world.chances[trial, cluster] * (world.means[arm, cluster] + hope)
        if value > highest:
            best, highest = arm + 1, value
    return best


class ClusterBelief(Belief):
    """One Gibbs chain, carried on from trial to trial."""

    exploration = 20.0
    simulations = 100
    paired = True
    expand_after = 50

    def __init__(
        self,
        env: ClusterEnv,
        first: np.ndarray,
        alpha: float | None,
        smoothing: float,
        rng: Generator,
    ) -> None:
        self.rng, self.payoffs, self.attributes = rng, env.payoffs, len(env.sizes)
        sizes, room = [*env.sizes, *[len(env.payoffs)] * env.arms], env.task.steps + 1
        self.partition = Partition.empty(sizes, room, alpha, smoothing)
        self.partition.append(first, rng)
        self.futures = Futures(
            real=self.partition,
            imagined=Partition.empty(sizes, room, alpha, smoothing),
            payoffs=env.payoffs,
            chances=np.zeros((room, room + 1)),
            hopes=np.zeros((room, room + 1)),
            optimism=ROLLOUT_OPTIMISM * env.payoffs.std(),
            slots=np.zeros(room, np.int64),
            looks=np.zeros(room, np.int64),
            tries=np.zeros((env.arms, room + 1)),
            means=np.zeros((env.arms, room + 1)),
        )

    def observe(self, step: Step) -> None:
        items = self.partition.extent[ITEMS]
        if step.action:
            outcome = int(np.argmax(self.payoffs == step.reward))
            self.partition.reveal(items - 1, self.attributes + step.action - 1, outcome)
        self.partition.append(step.next_observation, self.rng)
        for _ in range(SWEEPS_PER_TRIAL):
            gibbs(self.partition, int(items), self.rng)

    def world(self, simulations: int) -> Futures:
        return self.futures

    def _outcome_weights(self) -> np.ndarray:
        """The Dirichlet parameters, by (arm, outcome), of a sample of the newest item's cluster."""
        partition = self.partition
        gibbs(partition, UPDATES_PER_MODEL, self.rng)
        cluster = partition.labels[partition.extent[ITEMS] - 1]
        counts = partition.counts[cluster, partition.offsets[self.attributes] :]
        return counts.reshape(-1, len(self.payoffs)).copy()

    def solve(self, sampled: bool) -> np.ndarray:
        if sampled:
            weights = self.rng.standard_gamma(self._outcome_weights())[None]
        else:
            weights = np.array([self._outcome_weights() for _ in range(MEAN_SAMPLES)])
        means = (weights @ self.payoffs / weights.sum(axis=2)).mean(axis=0)
        return np.append(0, means)[None]
