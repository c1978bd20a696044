"""Small Markov decision processes: the cliff, planning benchmarks and traps for myopia."""

from abc import abstractmethod
from itertools import product
from typing import Any, ClassVar, NamedTuple

import numpy as np
from gymnasium import spaces
from pydantic import Field

from visforage.trials.compiled import pick
from visforage.trials.tasks.base import Task, TaskEnv

Cell = tuple[int, int]
MOVES = ((0, -1), (1, 0), (0, 1), (-1, 0))
"""Up, right, down and left, as changes of (x, y)."""


class Mdp(NamedTuple):
    """Transition probabilities and rewards by (state, action, next state)."""

    transitions: np.ndarray
    rewards: np.ndarray
    terminal: np.ndarray
    start: int

    @classmethod
    def empty(cls, states: int, actions: int, start: int = 0) -> Mdp:
        shape = (states, actions, states)
        return cls(np.zeros(shape), np.zeros(shape), np.zeros(states, bool), start)


class TabularTask(Task):
    """The observation is the state's number. Rewards are known; transitions are not."""

    redrawn: ClassVar[bool] = False

    @abstractmethod
    def candidates(self) -> list[tuple[float, Mdp]]:
        """The processes that an episode may follow, each with its probability."""

    def draw(self, rng: np.random.Generator) -> Mdp:
        """The process of one episode."""
        chances, processes = zip(*self.candidates(), strict=True)
        return processes[rng.choice(len(chances), p=chances)]

    def make(self) -> TabularEnv:
        return TabularEnv(self)


class TabularEnv(TaskEnv[TabularTask]):
    """Walks through the `Mdp` that its task draws."""

    def __init__(self, task: TabularTask) -> None:
        self.mdp = task.candidates()[0][1]
        self.states, actions, _ = self.mdp.transitions.shape
        super().__init__(task, spaces.Discrete(self.states), actions)

    def _begin(self) -> int:
        self.mdp = self.task.draw(self.np_random)
        self.state = self.mdp.start
        return self.state

    def _play(self, action: int) -> tuple[int, float, bool, dict[str, Any]]:
        before = self.state
        self.state = pick(self.mdp.transitions[before, action], self.np_random.random())
        ended = bool(self.mdp.terminal[self.state])
        info = {"state": before, "next_state": self.state, "terminated": int(ended)}
        return self.state, self.mdp.rewards[before, action, self.state], ended, info


class DoubleLoop(TabularTask):
    """Two loops of five steps. The easy one pays 1; the other pays 2, but action 0 leaves it."""

    def candidates(self) -> list[tuple[float, Mdp]]:
        mdp = Mdp.empty(9, 2)
        successors = [(1, 5), (2, 2), (3, 3), (4, 4), (0, 0), (0, 6), (0, 7), (0, 8), (0, 0)]
        for state, pair in enumerate(successors):
            mdp.transitions[state, (0, 1), pair] = 1
        mdp.rewards[4], mdp.rewards[8] = 1, 2
        return [(1, mdp)]


def _maze(
    size: Cell, goal: Cell, slip: float, walls: tuple[Cell, ...] = (), flags: tuple[Cell, ...] = ()
) -> Mdp:
    """A grid that starts at (0, 0). Acting at the goal pays the flags held, or 1 if it has none."""
    cells = [(x, y) for y in range(size[1]) for x in range(size[0]) if (x, y) not in walls]
    number = {state: n for n, state in enumerate(product(range(2 ** len(flags)), cells))}
    mdp = Mdp.empty(len(number), len(MOVES))
    for (held, (x, y)), state in number.items():
        if (x, y) == goal:
            mdp.transitions[state, :, 0] = 1
            mdp.rewards[state] = held.bit_count() if flags else 1
            continue
        for action, turn in product(range(len(MOVES)), (-1, 0, 1)):
            dx, dy = MOVES[(action + turn) % len(MOVES)]
            cell = (x + dx, y + dy) if (x + dx, y + dy) in cells else (x, y)
            found = 1 << flags.index(cell) if cell in flags else 0
            chance = slip / 2 if turn else 1 - slip
            mdp.transitions[state, action, number[held | found, cell]] += chance
    return mdp


class Grid(TabularTask):
    """A square whose far corner pays 1 and returns the agent to the start."""

    size: int = Field(5, ge=2, le=20)
    slip: float = Field(0.2, ge=0, le=1)
    """The chance of moving at a right angle to the chosen direction."""

    def candidates(self) -> list[tuple[float, Mdp]]:
        return [(1, _maze((self.size, self.size), (self.size - 1, self.size - 1), self.slip))]


class Maze(TabularTask):
    """Dearden's maze: carry up to three flags to the goal. It has 264 states."""

    slip: float = Field(0.1, ge=0, le=1)
    """The chance of moving at a right angle to the chosen direction."""

    def candidates(self) -> list[tuple[float, Mdp]]:
        walls = ((1, 0), (1, 1), (4, 0), (4, 1), (0, 3), (1, 3), (5, 3), (6, 3), (6, 5))
        return [(1, _maze((7, 6), (6, 0), self.slip, walls, flags=((2, 0), (0, 5), (6, 4))))]


class Cliff(TabularTask):
    """A step costs 1. The bottom row between start and goal costs 100 and restarts the walk."""

    episodic: ClassVar[bool] = True
    width: int = Field(12, ge=3, le=30)
    height: int = Field(4, ge=2, le=12)

    def candidates(self) -> list[tuple[float, Mdp]]:
        states = self.width * self.height
        start, goal = states - self.width, states - 1
        mdp = Mdp.empty(states, len(MOVES), start)
        mdp.terminal[goal] = True
        for state, (action, (dx, dy)) in product(range(states), enumerate(MOVES)):
            y, x = divmod(state, self.width)
            inside = 0 <= x + dx < self.width and 0 <= y + dy < self.height
            reached = state + dx + dy * self.width if inside else state
            fell = start < reached < goal
            mdp.transitions[state, action, start if fell else reached] = 1
            mdp.rewards[state, action] = -100 if fell else -1
        return [(1, mdp)]


class Chain(TabularTask):
    """A corridor. One end, either equally likely, pays 1 and ends the episode."""

    episodic: ClassVar[bool] = True
    redrawn: ClassVar[bool] = True
    reach: int = Field(5, ge=1, le=100)
    """Steps from the centre to an end."""
    beside_end: bool = False
    """Start beside the left end, and not in the centre."""

    def candidates(self) -> list[tuple[float, Mdp]]:
        last, won = 2 * self.reach, 2 * self.reach + 1
        candidates = []
        for paying in (0, last):
            mdp = Mdp.empty(won + 1, 2, 1 if self.beside_end else self.reach)
            for state, action in product(range(won + 1), range(2)):
                reached = min(max(state + 2 * action - 1, 0), last)
                mdp.transitions[state, action, won if reached == paying else reached] = 1
            mdp.rewards[:, :, won], mdp.terminal[won] = 1, True
            candidates.append((0.5, mdp))
        return candidates


class Gamble(TabularTask):
    """One decision. Action 0 pays nothing; action 1 pays 1, unless this world is a bad one."""

    episodic: ClassVar[bool] = True
    redrawn: ClassVar[bool] = True
    risk: float = Field(0.5, gt=0, lt=1)
    """The chance that the world is bad."""
    loss: float = -10
    """What action 1 pays in a bad world."""

    def candidates(self) -> list[tuple[float, Mdp]]:
        declined, won, lost = 1, 2, 3
        candidates = []
        for chance, outcome in ((1 - self.risk, won), (self.risk, lost)):
            mdp = Mdp.empty(4, 2)
            mdp.transitions[:, (0, 1), (declined, outcome)] = 1
            mdp.rewards[:, :, won], mdp.rewards[:, :, lost] = 1, self.loss
            mdp.terminal[1:] = True
            candidates.append((chance, mdp))
        return candidates


class OneArmedBandit(TabularTask):
    """Pull an arm of unknown worth (action 1), or retire on a sure income for ever (action 0).

    The states are: lost the last pull, won it, and retired.
    """

    episodic: ClassVar[bool] = True
    redrawn: ClassVar[bool] = True
    discount: float = Field(0.95, gt=0, lt=1)
    wins: float = Field(1, gt=0)
    losses: float = Field(1, gt=0)
    """The arm's chance of paying 1 is drawn from Beta(wins, losses)."""
    sure: float = 0.5
    """The income per trial after retiring, paid at once at its discounted worth."""

    def _paying(self, chance: float) -> Mdp:
        mdp = Mdp.empty(3, 2)
        mdp.transitions[:] = (0, 0, 1), (1 - chance, chance, 0)
        mdp.rewards[:] = 0, 1, self.sure / (1 - self.discount)
        mdp.terminal[2] = True
        return mdp

    def candidates(self) -> list[tuple[float, Mdp]]:
        return [(1, self._paying(self.wins / (self.wins + self.losses)))]

    def draw(self, rng: np.random.Generator) -> Mdp:
        return self._paying(rng.beta(self.wins, self.losses))
