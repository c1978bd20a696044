"""A Gaussian-process belief about a reward field, and search by value approximation on it."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from visforage.errors import InputError
from visforage.trials.agents import Step
from visforage.trials.compiled import implements, in_place, kernel
from visforage.trials.planners.search import Belief, draw_model, imagine, restart, rollout_action
from visforage.trials.tasks.field import RewardField

MAX_SIMULATIONS = 20_000
REWARD_BIN = 1.0
"""The tree treats rewards within a bin of this width as the same observation."""
TRAVEL_COST = 0.08
OPTIMISM = 1.5
FEATURES = 3


class Fields(NamedTuple):
    """One posterior sample for each simulation."""

    samples: np.ndarray
    drawn: np.ndarray
    successors: np.ndarray
    noise: float


@implements(draw_model, Fields)
def _next_field(world: Fields, depth: int, rng: Generator) -> None:
    world.drawn[0] += 1


@implements(restart, Fields)
def _keep(world: Fields) -> None:
    pass


@implements(imagine, Fields)
def _imagine_move(
    world: Fields, cell: int, action: int, rng: Generator
) -> tuple[int, int, float, bool]:
    reached = world.successors[cell, action]
    reward = world.samples[world.drawn[0], reached]
    felt = reward + world.noise * rng.standard_normal()
    return reached, int(np.floor(felt / REWARD_BIN)), reward, False


@implements(rollout_action, Fields)
def _wander(world: Fields, cell: int, rng: Generator) -> int:
    return int(rng.random() * world.successors.shape[1])


class FieldBelief(Belief):
    """The exact posterior, built up one observation at a time as in a Kalman filter."""

    exploration = 10.0
    simulations = 100

    def __init__(self, task: RewardField, cell: int, rng: Generator) -> None:
        self.task, self.state, self.rng = task, cell, rng
        self.successors = task.successors()
        self.cells: list[int] = []
        self.rewards: list[float] = []
        self.variance = np.ones(task.size**2)
        self.gains = np.zeros((0, task.size**2))
        """By (observation, cell): how the posterior mean depends on each reward."""

    def observe(self, step: Step) -> None:
        self.state = step.next_observation
        prior = self.task.covariance(self.state)
        covariance = prior - prior[self.cells] @ self.gains
        gain = covariance / (covariance[self.state] + self.task.noise**2)
        self.gains = np.vstack([self.gains - np.outer(self.gains[:, self.state], gain), gain])
        self.variance -= gain * covariance
        self.cells.append(self.state)
        self.rewards.append(step.reward)

    def mean(self) -> np.ndarray:
        """The posterior mean of each cell."""
        return np.array(self.rewards) @ self.gains

    def condition(self, fields: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """Turn prior draws into posterior draws, given standard normals by (draw, observation)."""
        imagined = fields[:, self.cells] + self.task.noise * normals[:, : len(self.cells)]
        return fields + (np.array(self.rewards) - imagined) @ self.gains

    def samples(self, count: int) -> np.ndarray:
        """Fresh posterior draws, by (draw, cell)."""
        if count > MAX_SIMULATIONS:
            raise InputError(f"simulations: use at most {MAX_SIMULATIONS:,} on a reward field.")
        normals = self.rng.standard_normal((count, len(self.cells)))
        return self.condition(self.task.fields(count, self.rng), normals)

    def world(self, simulations: int) -> Fields:
        drawn = np.full(1, -1)
        return Fields(self.samples(simulations), drawn, self.successors, float(self.task.noise))

    def solve(self, sampled: bool) -> np.ndarray:
        field = self.samples(1)[0] if sampled else self.mean()
        arriving, by_action = field, self.successors.T.copy()
        for _ in range(self.task.steps - len(self.cells) - 1):
            arriving = field + self.task.discount * arriving[by_action].max(axis=0)
        return arriving[self.successors]


@kernel
def prospects(fields: np.ndarray, successors: np.ndarray) -> np.ndarray:
    """The best reward anywhere, less `TRAVEL_COST` for each step to it, by (cell, field)."""
    out, cells = fields.copy(), len(fields)
    for visit in range(2 * cells):  # a pass each way reaches every cell by a shortest path
        cell = min(visit, 2 * cells - 1 - visit)
        for neighbour in successors[cell]:
            here, there = out[cell], out[neighbour]
            for index in range(len(here) if neighbour != cell else 0):
                here[index] = max(here[index], there[index] - TRAVEL_COST)
    return out


class Features(NamedTuple):
    """What φ(history, action) is made from, for the cell that the action leads to.

    φ is: the particles' prospects, weighted by their likelihood z(history); the prospect of a
    hopeful map, which adds the root's uncertainty to its mean; and a constant.
    """

    particles: np.ndarray
    prospects: np.ndarray
    """Both by (cell, particle)."""
    hopeful: np.ndarray
    successors: np.ndarray
    noise: float

    @classmethod
    def of(cls, belief: FieldBelief, particles: np.ndarray) -> Features:
        """From posterior draws by (particle, cell)."""
        time_left = 1 - len(belief.cells) / belief.task.steps
        hopeful = belief.mean() + OPTIMISM * np.sqrt(time_left * belief.variance.clip(0))
        best = prospects(np.vstack([particles, hopeful]).T.copy(), belief.successors)
        return cls(
            particles.T.copy(),
            best[:, :-1].copy(),
            best[:, -1].copy(),
            belief.successors,
            float(belief.task.noise),
        )


@in_place
def reweigh(
    predicted: np.ndarray, reward: float, noise: float, misfits: np.ndarray, z: np.ndarray
) -> None:
    """Add a reward to each particle's `misfits`, and write the normalised likelihoods `z`."""
    least, total = np.inf, 0.0
    for particle in range(len(z)):
        misfits[particle] += 0.5 * ((reward - predicted[particle]) / noise) ** 2
        least = min(least, misfits[particle])
    for particle in range(len(z)):
        excess = misfits[particle] - least
        z[particle] = np.exp(-excess) if excess < 20 else 0.0
        total += z[particle]
    for particle in range(len(z)):
        z[particle] /= total


@in_place
def _value(
    weights: np.ndarray, known: Features, cell: int, z: np.ndarray, out: np.ndarray
) -> float:
    """Write φ and return φ · w."""
    total = 0.0
    for particle in range(len(z)):
        total += z[particle] * known.prospects[cell, particle]
    out[0], out[1], out[2] = total, known.hopeful[cell], 1.0
    return weights[0] * out[0] + weights[1] * out[1] + weights[2]


@kernel
def train_approximation(
    weights: np.ndarray,
    simulations: int,
    known: Features,
    root: int,
    depth: int,
    discount: float,
    epsilon: float,
    rate: float,
    rng: Generator,
) -> np.ndarray:
    """Run ε-greedy simulations in the particles, learn from the returns, and give Q at the root.

    Q(history, action) = φ · `weights` is the mean discounted reward per remaining trial, which
    keeps its scale as time runs out.
    """
    count, actions = known.particles.shape[1], known.successors.shape[1]
    z, misfits, values = np.empty(count), np.empty(count), np.empty(actions)
    features, rewards = np.empty((depth, len(weights))), np.empty(depth)
    for simulation in range(simulations):
        field = known.particles[:, simulation % count]
        cell, z[:], misfits[:] = root, 1 / count, 0
        for trial in range(depth):
            options = known.successors[cell]
            cell, highest = options[int(rng.random() * actions)], -np.inf
            if rng.random() >= epsilon:
                for option in options:
                    value = _value(weights, known, option, z, features[trial])
                    if value > highest:
                        cell, highest = option, value
            _value(weights, known, cell, z, features[trial])
            rewards[trial] = field[cell]
            felt = field[cell] + known.noise * rng.standard_normal()
            reweigh(known.particles[cell], felt, known.noise, misfits, z)

        total, horizon = 0.0, 0.0
        for trial in range(depth - 1, -1, -1):
            total, horizon = rewards[trial] + discount * total, 1 + discount * horizon
            error, size = total / horizon, 0.0
            for index, feature in enumerate(features[trial]):
                error -= weights[index] * feature
                size += feature * feature
            for index, feature in enumerate(features[trial]):
                weights[index] += rate * error * feature / size

    z[:] = 1 / count
    for action in range(actions):
        values[action] = _value(weights, known, known.successors[root, action], z, features[0])
    return values
