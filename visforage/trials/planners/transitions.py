"""Beliefs about a tabular task's transitions: Dirichlet, sparse Dirichlet, or a few candidates."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln

from visforage.trials.agents import Step
from visforage.trials.compiled import implements, in_place, pick
from visforage.trials.planners.search import Belief, draw_model, imagine, restart, rollout_action
from visforage.trials.tasks.tabular import OneArmedBandit, TabularTask
from visforage.trials.values import choice_probabilities, towards, value_iteration

SPARSE_CONCENTRATION = 0.2
ROLLOUT_EPSILON = 0.5
ROLLOUT_RATE = 0.2
_NOTHING = 1e-9


class _TransitionBelief(Belief):
    """Rewards are known. Rollouts are ε-greedy on values learned from real transitions.

    Those values start at the largest reward, which draws rollouts to untried actions.
    """

    def __init__(self, task: TabularTask, rng: Generator) -> None:
        _, self.rewards, self.terminal, self.state = task.candidates()[0][1]
        self.discount, self.rng = task.discount, rng
        self.values = np.full(self.rewards.shape[:2], self.rewards.max())
        self.policy = np.full_like(self.values, 1 / self.values.shape[1])
        self.sample: np.ndarray | None = None

    @abstractmethod
    def transitions(self, sampled: bool) -> np.ndarray:
        """A posterior sample, or else the posterior mean, by (state, action, next state)."""

    def observe(self, step: Step) -> None:
        state, action, reward, self.state, terminated = step
        target = reward + (0 if terminated else self.discount * self.values[self.state].max())
        self.values[state, action] = towards(self.values[state, action], target, ROLLOUT_RATE)
        choice_probabilities(self.values[state], np.inf, ROLLOUT_EPSILON, self.policy[state])
        self.refuted = self.sample is not None and not self.sample[state, action, self.state]

    def solve(self, sampled: bool) -> np.ndarray:
        self.sample = self.transitions(sampled)
        return value_iteration(self.sample, self.rewards, self.terminal, self.discount, 1e-5)


class Candidates(NamedTuple):
    """A posterior over a list of processes."""

    chances: np.ndarray
    transitions: np.ndarray
    drawn: np.ndarray
    rewards: np.ndarray
    terminal: np.ndarray
    policy: np.ndarray


class CandidateBelief(_TransitionBelief):
    """The task's own prior, where it draws one of a few processes."""

    exploration = 1.5
    simulations = 5000

    def __init__(self, task: TabularTask, rng: Generator) -> None:
        super().__init__(task, rng)
        self.chances = np.array([chance for chance, _ in task.candidates()], float)
        self.processes = np.array([mdp.transitions for _, mdp in task.candidates()])

    def observe(self, step: Step) -> None:
        super().observe(step)
        self.chances *= self.processes[:, step.observation, step.action, step.next_observation]
        self.chances /= self.chances.sum()

    def transitions(self, sampled: bool) -> np.ndarray:
        if sampled:
            return self.processes[pick(self.chances, self.rng.random())]
        return np.tensordot(self.chances, self.processes, 1)

    def world(self, simulations: int) -> Candidates:
        drawn = np.zeros(1, np.int64)
        return Candidates(
            self.chances, self.processes, drawn, self.rewards, self.terminal, self.policy
        )


@implements(draw_model, Candidates)
def _draw_candidate(world: Candidates, depth: int, rng: Generator) -> None:
    world.drawn[0] = pick(world.chances, rng.random())


@implements(imagine, Candidates)
def _imagine_candidate(
    world: Candidates, state: int, action: int, rng: Generator
) -> tuple[int, int, float, bool]:
    reached = pick(world.transitions[world.drawn[0], state, action], rng.random())
    return reached, reached, world.rewards[state, action, reached], world.terminal[reached]


MODEL, PIECES, SEEN_USED, UNSEEN_USED = range(4)
"""The columns of `Rows.progress`."""


class Rows(NamedTuple):
    """Dirichlet posteriors over next states, and as much of one sample as has been needed.

    A row's sample is a unit stick. Only when a draw lands on the unbroken part is a next state
    chosen for it and that state's piece broken off, which is exact (size-biased sampling) and
    costs one Beta draw for each next state that a simulation meets.
    """

    row_of: np.ndarray
    """By (state, action). Pairs that share a row share their transitions."""
    order: np.ndarray
    """Each row's next states, those that have been seen first."""
    seen: np.ndarray
    weights: np.ndarray
    """The Dirichlet parameter of each (row, next state that has been seen)."""
    concentration: float
    """The Dirichlet parameter of an unseen state in the support."""
    unseen_chances: np.ndarray
    """The chance that a row's support holds 0, 1, ... unseen states."""
    model: np.ndarray
    """The number of the current sample. A row whose own number differs is out of date."""
    progress: np.ndarray
    unbroken: np.ndarray
    """The sum of the parameters of the states that have no piece yet."""
    piece_states: np.ndarray
    piece_ends: np.ndarray
    rewards: np.ndarray
    terminal: np.ndarray
    policy: np.ndarray


@in_place
def _begin_row(rows: Rows, row: int, rng: Generator) -> None:
    rows.progress[row, MODEL] = rows.model[0]
    rows.progress[row, PIECES] = rows.progress[row, SEEN_USED] = 0
    rows.progress[row, UNSEEN_USED] = 0
    unseen = rows.order.shape[1] - rows.seen[row]
    if rows.unseen_chances[row, unseen] < 1:
        unseen = pick(rows.unseen_chances[row], rng.random())
    total = rows.concentration * unseen
    for place in range(rows.seen[row]):
        total += rows.weights[row, rows.order[row, place]]
    rows.unbroken[row] = total


@in_place
def _break_piece(rows: Rows, row: int, rng: Generator) -> int:
    order, progress, seen = rows.order[row], rows.progress[row], rows.seen[row]
    threshold = rng.random() * rows.unbroken[row] - _NOTHING
    place = front = progress[SEEN_USED]
    weight = rows.concentration
    while place < seen:
        threshold -= rows.weights[row, order[place]]
        if threshold < 0:
            weight = rows.weights[row, order[place]]
            progress[SEEN_USED] += 1
            break
        place += 1
    else:
        front = seen + progress[UNSEEN_USED]
        place = front + int(rng.random() * (len(order) - front))
        progress[UNSEEN_USED] += 1
    order[front], order[place] = order[place], order[front]

    rows.unbroken[row] -= weight
    piece, end = progress[PIECES], 1.0
    if rows.unbroken[row] > 100 * _NOTHING:
        start = rows.piece_ends[row, piece - 1] if piece else 0.0
        end = start + (1 - start) * rng.beta(weight + 1, rows.unbroken[row])
    rows.piece_states[row, piece], rows.piece_ends[row, piece] = order[front], end
    progress[PIECES] += 1
    return order[front]


@implements(draw_model, Rows)
def _forget_rows(rows: Rows, depth: int, rng: Generator) -> None:
    rows.model[0] += 1


@implements(imagine, Rows)
def _imagine_row(
    rows: Rows, state: int, action: int, rng: Generator
) -> tuple[int, int, float, bool]:
    row = rows.row_of[state, action]
    if rows.progress[row, MODEL] != rows.model[0]:
        _begin_row(rows, row, rng)
    point = rng.random()
    for piece in range(rows.progress[row, PIECES]):
        if point < rows.piece_ends[row, piece]:
            reached = rows.piece_states[row, piece]
            break
    else:
        reached = _break_piece(rows, row, rng)
    return reached, reached, rows.rewards[state, action, reached], rows.terminal[reached]


@in_place
def _sample_rows(rows: Rows, out: np.ndarray, rng: Generator) -> None:
    for row in range(len(out)):
        _begin_row(rows, row, rng)
        start = 0.0
        while start < 1 - 1e-6:
            reached = _break_piece(rows, row, rng)
            end = rows.piece_ends[row, rows.progress[row, PIECES] - 1]
            out[row, reached], start = end - start, end


@implements(restart, Candidates)
@implements(restart, Rows)
def _keep(world: Candidates | Rows) -> None:
    pass


@implements(rollout_action, Candidates)
@implements(rollout_action, Rows)
def _follow_policy(world: Candidates | Rows, state: int, rng: Generator) -> int:
    point, action = rng.random(), 0
    for other in range(world.policy.shape[1] - 1):  # without a branch, which would be mispredicted
        point -= world.policy[state, other]
        action += point >= 0
    return action


class DirichletBelief(_TransitionBelief):
    """An independent prior on each row of transitions.

    The plain prior is Dirichlet(1 / states). The sparse one gives a support of k states a chance
    in proportion to 1 / k², and is Dirichlet(0.2) on that support.
    """

    def __init__(self, task: TabularTask, rng: Generator, sparse: bool = False) -> None:
        super().__init__(task, rng)
        states, count = len(self.values), self.values.size
        self.sparse = sparse
        self.rows = Rows(
            row_of=np.arange(count).reshape(self.values.shape),
            order=np.tile(np.arange(states), (count, 1)),
            seen=np.zeros(count, np.int64),
            weights=np.zeros((count, states)),
            concentration=SPARSE_CONCENTRATION if sparse else 1 / states,
            unseen_chances=np.zeros((count, states + 1)),
            model=np.ones(1, np.int64),
            progress=np.zeros((count, 4), np.int64),
            unbroken=np.zeros(count),
            piece_states=np.zeros((count, states), np.int64),
            piece_ends=np.zeros((count, states)),
            rewards=self.rewards,
            terminal=self.terminal,
            policy=self.policy,
        )
        self.rows.unseen_chances[:] = self._unseen_chances(0)

    def _unseen_chances(self, row: int) -> np.ndarray:
        states, seen, alpha = len(self.values), self.rows.seen[row], self.rows.concentration
        chances = np.zeros(states + 1)
        if not self.sparse:
            chances[states - seen] = 1
            return chances
        sizes = np.arange(max(seen, 1), states + 1)
        visits = self.rows.weights[row].sum() - seen * alpha
        covering = gammaln(sizes + 1) - gammaln(sizes - seen + 1)
        fitting = gammaln(sizes * alpha) - gammaln(sizes * alpha + visits)
        log_chances = covering + fitting - 2 * np.log(sizes)
        chances[sizes - seen] = np.exp(log_chances - log_chances.max())
        return chances / chances.sum()

    def _add(self, row: int, reached: int, weight: float) -> None:
        rows = self.rows
        if not rows.weights[row, reached]:
            places = [rows.seen[row], (rows.order[row] == reached).argmax()]
            rows.order[row, places] = rows.order[row, places[::-1]]
            rows.seen[row] += 1
        rows.weights[row, reached] += weight

    def observe(self, step: Step) -> None:
        super().observe(step)
        row = self.rows.row_of[step.observation, step.action]
        novel = not self.rows.weights[row, self.state]
        self._add(row, self.state, 1 + novel * self.rows.concentration)
        if novel or self.sparse:
            self.rows.unseen_chances[row] = self._unseen_chances(row)

    def transitions(self, sampled: bool) -> np.ndarray:
        rows = self.rows
        out = np.zeros_like(rows.weights)
        if sampled:
            _sample_rows(rows, out, self.rng)
            return out[rows.row_of]
        unseen = rows.concentration * np.arange(out.shape[1] + 1)
        known = rows.weights.sum(axis=1, keepdims=True)
        novelty = (rows.unseen_chances * unseen / (known + unseen).clip(_NOTHING)).sum(axis=1)
        each = (novelty / (out.shape[1] - rows.seen).clip(1))[:, None]
        familiar = (1 - novelty[:, None]) * rows.weights / known.clip(_NOTHING)
        return np.where(rows.weights > 0, familiar, each)[rows.row_of]

    def world(self, simulations: int) -> Rows:
        return self.rows


class BanditBelief(DirichletBelief):
    """The one-armed bandit's own prior: a Beta on the arm, and no doubt about retiring.

    Rollouts always pull. If they retired at random, a good arm would never show its worth.
    """

    exploration = 4.0
    simulations = 500_000
    paired = True

    def __init__(self, task: OneArmedBandit, rng: Generator) -> None:
        super().__init__(task, rng)
        self.rows.row_of[:] = 0, 1
        for row, reached, weight in ((0, 2, 1), (1, 0, task.losses), (1, 1, task.wins)):
            self._add(row, reached, weight)
        self.rows.unseen_chances[:2] = 1, 0, 0, 0
        self.rows = self.rows._replace(policy=np.tile([0.0, 1.0], (3, 1)))
