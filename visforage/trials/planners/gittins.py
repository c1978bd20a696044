"""The exact answer for one Bernoulli arm against a sure income, by which planners are checked."""

import math

import numpy as np
from scipy.optimize import brentq


def gittins_index(wins: float, losses: float, discount: float) -> float:
    """The sure income per trial that is worth as much as an arm with a Beta(wins, losses) belief.

    >>> round(gittins_index(1, 1, 0.9), 4)
    0.7029
    """
    horizon = math.ceil(math.log(1e-7) / math.log(discount))

    def gain_from_pulling(sure: float) -> float:
        gains = np.zeros(horizon + 1)
        for pulls in reversed(range(horizon)):
            chance = (wins + np.arange(pulls + 1)) / (wins + losses + pulls)
            later = gains.clip(0)
            gains = chance - sure + discount * (chance * later[1:] + (1 - chance) * later[:-1])
        return gains[0]

    return brentq(gain_from_pulling, 0, 1, xtol=1e-8)
