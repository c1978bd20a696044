"""Foraging efficiency: rewards earned, as a share of what an ideal forager would expect."""

import numpy as np
from numpy.typing import ArrayLike


def ideal_rate(p_left: ArrayLike, p_right: ArrayLike, baited: bool) -> np.ndarray:
    """Rewards per trial of a forager that knows the probabilities.

    With baiting it stays on the richer arm until the poorer one is likelier to be full, and
    then visits that once.

    >>> ideal_rate(0.4, 0.05, baited=True).round(5)
    0.42413
    """
    rich, poor = np.maximum(p_left, p_right), np.minimum(p_left, p_right)
    if not baited:
        return rich
    with np.errstate(divide="ignore", invalid="ignore"):
        cycle = np.floor(np.log(1 - rich) / np.log(1 - poor)) + 1
        rate = rich + (1 - (1 - poor) ** cycle - rich**2) / cycle
    return np.where((poor == 0) | (rich == 1), rich, rate)


def foraging_efficiency(
    rewards: ArrayLike, p_left: ArrayLike, p_right: ArrayLike, baited: bool
) -> float:
    """Give only the trials that were answered and had no free reward. NaN if none could pay."""
    ideal = float(ideal_rate(p_left, p_right, baited).sum())
    return float(np.asarray(rewards).sum()) / ideal if ideal else float("nan")
