"""From values to choices, and from a known process to its values."""

import numpy as np

from visforage.trials.compiled import in_place, kernel

_MOST_SWEEPS = 5000


@in_place
def choice_probabilities(values: np.ndarray, beta: float, epsilon: float, out: np.ndarray) -> None:
    """Softmax, mixed with a share `epsilon` of random choices. An infinite `beta` is greedy."""
    best, total = -np.inf, 0.0
    for value in values:
        best = max(best, value)
    for action in range(len(values)):
        out[action] = 1.0 if values[action] == best else np.exp(beta * (values[action] - best))
        total += out[action]
    for action in range(len(values)):
        out[action] = epsilon / len(values) + (1 - epsilon) * out[action] / total


@in_place
def towards(value: float, target: float, rate: float) -> float:
    """The delta rule: move `value` by a share `rate` of the prediction error."""
    return value + rate * (target - value)


@kernel
def _iterate(
    starts: np.ndarray,
    successors: np.ndarray,
    weights: np.ndarray,
    expected: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    states, actions = expected.shape
    values, action_values = np.zeros(states), np.zeros((states, actions))
    for _ in range(_MOST_SWEEPS):
        change = 0.0
        for state in range(states):
            best = -np.inf
            for action in range(actions):
                row, total = state * actions + action, expected[state, action]
                for entry in range(starts[row], starts[row + 1]):
                    total += weights[entry] * values[successors[entry]]
                action_values[state, action] = total
                best = max(best, total)
            change = max(change, abs(best - values[state]))
            values[state] = best
        if change < tolerance:
            break
    return action_values


def value_iteration(
    transitions: np.ndarray,
    rewards: np.ndarray,
    terminal: np.ndarray,
    discount: float,
    tolerance: float = 1e-8,
) -> np.ndarray:
    """Optimal values by (state, action), from arrays by (state, action, next state)."""
    states, actions, _ = transitions.shape
    entries = np.flatnonzero(transitions > 0)
    rows, successors = np.divmod(entries, states)
    chances = transitions.ravel()[entries]
    expected = np.bincount(rows, chances * rewards.ravel()[entries], states * actions)
    return _iterate(
        rows.searchsorted(np.arange(states * actions + 1)),
        successors,
        discount * chances * ~terminal[successors],
        expected.reshape(states, actions).astype(float),
        tolerance,
    )
