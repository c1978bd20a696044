"""How the reward probabilities of two arms change from trial to trial, for many runs at once.

Each kernel takes a fixed number of uniform draws for each run and trial. So one seed gives every
agent the same schedule and the same luck.
"""

from typing import NamedTuple

import numpy as np

from visforage.trials.compiled import in_place, pick


class BlockChain(NamedTuple):
    """A hidden state that holds for a block, then jumps. Both tasks and filters read this."""

    probabilities: np.ndarray
    """Reward probabilities by (state, arm)."""
    first: np.ndarray
    """The chance of each state in the first block."""
    jumps: np.ndarray
    """The chance of each (state, next state) when a block ends."""
    hazard: np.ndarray
    """The chance that a block ends after its 1st, 2nd, ... trial."""
    arms: np.ndarray
    """The arms that this chain governs."""


@in_place
def advance_chain(
    chain: BlockChain, first: bool, hidden: np.ndarray, draws: np.ndarray, out: np.ndarray
) -> None:
    """Move each run's (state, age) in `hidden` on by a trial and write its probabilities."""
    for run in range(len(hidden)):
        state, age = hidden[run, 0], hidden[run, 1] + 1
        if first:
            state, age = pick(chain.first, draws[run, 1]), 0
        elif draws[run, 0] < chain.hazard[age - 1]:
            state, age = pick(chain.jumps[state], draws[run, 1]), 0
        hidden[run, 0], hidden[run, 1] = state, age
        for arm in chain.arms:
            out[run, arm] = chain.probabilities[state, arm]


LEVEL, REMAINING, RICH_BLOCKS, REPEATS = range(4)
"""What `advance_staggered` remembers about each arm."""


class Staggering(NamedTuple):
    """The constants of `advance_staggered`."""

    levels: np.ndarray
    shortest: int
    longest: int
    stagger: int
    rich_limit: int
    perseveration_limit: int


@in_place
def _new_block(rules: Staggering, arms: np.ndarray, arm: int, draws: np.ndarray) -> None:
    own = arms[arm]
    own[REMAINING] = rules.shortest + int(draws[0] * (rules.longest - rules.shortest + 1))
    others = len(rules.levels) - 1
    own[LEVEL] = (own[LEVEL] + 1 + int(draws[1] * others)) % len(rules.levels)


@in_place
def _count_rich_blocks(arms: np.ndarray) -> None:
    for arm in range(2):
        no_worse = arms[arm, LEVEL] >= arms[1 - arm, LEVEL]
        arms[arm, RICH_BLOCKS] = arms[arm, RICH_BLOCKS] + 1 if no_worse else 0


@in_place
def _first_blocks(rules: Staggering, arms: np.ndarray, draws: np.ndarray) -> None:
    for arm in range(2):
        arms[arm, LEVEL] = int(draws[arm, 2] * len(rules.levels))
        _new_block(rules, arms, arm, draws[arm])
    if arms[0, LEVEL] == arms[1, LEVEL] == 0:
        arm = int(2 * draws[0, 3])
        arms[arm, LEVEL] = 1 + int(draws[1, 3] * (len(rules.levels) - 1))
    arms[int(arms[1, LEVEL] < arms[0, LEVEL]), REMAINING] -= rules.stagger


@in_place
def advance_staggered(
    rules: Staggering, choices: np.ndarray, hidden: np.ndarray, draws: np.ndarray, out: np.ndarray
) -> None:
    """Move uncoupled blocks on by a trial. A choice of -1 marks the first trial."""
    for run in range(len(hidden)):
        arms, choice = hidden[run], choices[run]
        if choice < 0:
            _first_blocks(rules, arms, draws[run])
        else:
            arms[1 - choice, REPEATS] = 0
            arms[choice, REPEATS] += arms[choice, LEVEL] == 0
            stuck = 0 < rules.perseveration_limit <= arms[choice, REPEATS]
            if stuck:
                arms[choice, REPEATS] = 0
            for arm in range(2):
                arms[arm, REMAINING] += stuck * rules.perseveration_limit - 1
        for arm in range(2):
            if arms[arm, REMAINING] > 0:
                continue
            _count_rich_blocks(arms)
            _new_block(rules, arms, arm, draws[run, arm])
            if arms[arm, RICH_BLOCKS] >= rules.rich_limit:
                arms[arm, LEVEL] = arms[0, RICH_BLOCKS] = arms[1, RICH_BLOCKS] = 0
            if arms[0, LEVEL] == arms[1, LEVEL] == 0:
                arms[arm, REMAINING] -= rules.stagger
                _new_block(rules, arms, 1 - arm, draws[run, arm, 2:])
        for arm in range(2):
            out[run, arm] = rules.levels[arms[arm, LEVEL]]


@in_place
def harvest(
    probabilities: np.ndarray,
    choices: np.ndarray,
    baited: bool,
    draws: np.ndarray,
    filled: np.ndarray,
    observations: np.ndarray,
) -> None:
    """Fill each arm by chance, empty the chosen one, and write (left, right, reward)."""
    for run in range(len(choices)):
        for arm in range(2):
            kept = baited & filled[run, arm]
            filled[run, arm] = kept | (draws[run, arm] < probabilities[run, arm])
        choice = choices[run]
        observations[run, choice] = 1
        observations[run, 2] = filled[run, choice]
        filled[run, choice] = False
