"""How this package uses Numba: kernels cached on disk, and operations chosen by argument type.

Numba checks only a kernel's own file for changes. After editing a kernel that another file
calls, delete the `__pycache__` folders below this one.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import overload

_OPTIONS: Any = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}
# Counting references to every array of a tuple, at every call, would cost more than the work,
# and so would passing the tuple.
_IN_PLACE: Any = {**_OPTIONS, "_nrt": False, "forceinline": True}

kernel: Callable[[Callable], Any] = numba.njit(cache=True, **_OPTIONS)
"""Compile a function."""

in_place: Callable[[Callable], Any] = numba.njit(cache=True, **_IN_PLACE)
"""Compile a function that allocates no arrays."""


def implements(operation: Callable, owner: type) -> Callable[[Callable], Callable]:
    """Compile a function as `operation` for calls whose first argument is an `owner` tuple."""

    def register(function: Callable) -> Callable:
        @overload(operation, jit_options=_IN_PLACE, strict=False)
        def choose(first: Any, *_: Any) -> Callable | None:
            return function if first.instance_class is owner else None

        return function

    return register


@in_place
def pick(weights: np.ndarray, threshold: float) -> int:
    """The first index at which the running sum of `weights` passes `threshold`."""
    last = 0
    for index in range(len(weights)):
        if weights[index] > 0:
            last = index
            threshold -= weights[index]
            if threshold < 0:
                break
    return last
