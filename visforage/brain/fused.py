"""ELU and average pooling in one pass over memory, for training on a CPU.

PyTorch's ELU alone costs more there than the convolution before it. These kernels take float32
arrays of (frames, height, width, channels), and give first derivatives only.
"""

import math
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

_kernel = numba.njit(cache=True, nogil=True, fastmath={"contract"}, error_model="numpy")
_F = np.float32


@numba.njit(inline="always")
def _elu(x: np.float32) -> np.float32:
    """expm1(x) as 2ⁿ expm1(r) + 2ⁿ - 1, with a series for small r. No call, so it vectorises."""
    t = _F(-17) if x < _F(-17) else x
    n = np.rint(t * _F(1 / math.log(2)))
    r = t - n * _F(math.log(2))
    square = r * r
    tail = (_F(1 / 2) + r * _F(1 / 6)) + square * (
        _F(1 / 24) + r * _F(1 / 120) + square * _F(1 / 720)
    )
    power = np.int32(np.int32(np.int32(n) + np.int32(127)) << np.int32(23)).view(_F)
    return x if x > _F(0) else power * (r + square * tail) + (power - _F(1))


@_kernel
def _activate(x: np.ndarray) -> None:
    for i in range(len(x)):
        x[i] = _elu(x[i])


@_kernel
def _add(total: np.ndarray, x: np.ndarray) -> None:
    for i in range(len(x)):
        total[i] += x[i]


@_kernel
def _slope_times(activity: np.ndarray, grad: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = grad[i] * (_F(1) if activity[i] > _F(0) else activity[i] + _F(1))


@_kernel
def _activate_and_pool(x: np.ndarray, pool: int, out: np.ndarray) -> None:
    frames, height, width, channels = x.shape
    rows = x.reshape(frames, height, width * channels)
    total = np.empty(width * channels, _F)
    columns = total.reshape(width, channels)
    for frame in range(frames):
        for top in range(0, height, pool):
            total[:] = 0
            for row in range(top, min(top + pool, height)):
                _activate(rows[frame, row])
                _add(total, rows[frame, row])
            for left in range(0, width, pool):
                across = min(pool, width - left)
                share = _F(1 / (min(pool, height - top) * across))
                y, x_out = top // pool, left // pool
                for channel in range(channels):
                    cell = _F(0)
                    for column in range(left, left + across):
                        cell += columns[np.uintp(column), channel]
                    out[frame, y, x_out, channel] = cell * share


@_kernel
def _unpool_slope(activity: np.ndarray, grad: np.ndarray, pool: int, out: np.ndarray) -> None:
    frames, height, width, channels = activity.shape
    spread = np.empty((width, channels), _F)
    for frame in range(frames):
        for top in range(0, height, pool):
            for column in range(width):
                across = min(pool, width - column // pool * pool)
                share = _F(1 / (min(pool, height - top) * across))
                y, x = top // pool, column // pool
                for channel in range(channels):
                    spread[column, channel] = grad[frame, y, x, channel] * share
            for row in range(top, min(top + pool, height)):
                _slope_times(activity[frame, row].ravel(), spread.ravel(), out[frame, row].ravel())


def _pixels(x: Tensor) -> np.ndarray:
    return np.ascontiguousarray(x.detach().numpy().transpose(0, 2, 3, 1))


def _planes(pixels: np.ndarray) -> Tensor:
    return torch.from_numpy(pixels.transpose(0, 3, 1, 2))


def _forward(activity: np.ndarray, pool: int) -> np.ndarray:
    if pool == 1:
        _activate(activity.ravel())
        return activity
    frames, height, width, channels = activity.shape
    pooled = np.empty((frames, -(-height // pool), -(-width // pool), channels), _F)
    _activate_and_pool(activity, pool, pooled)
    return pooled


class _EluPool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, pool: int) -> Tensor:
        activity, ctx.pool = _pixels(x), pool
        ctx.save_for_backward(torch.from_numpy(activity))
        return _planes(_forward(activity, pool))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        activity = ctx.saved_tensors[0].numpy()
        out = np.empty_like(activity)
        if ctx.pool == 1:
            _slope_times(activity.ravel(), _pixels(grad).ravel(), out.ravel())
        else:
            _unpool_slope(activity, _pixels(grad), ctx.pool, out)
        return _planes(out), None


def elu_pool(x: Tensor, pool: int) -> Tensor:
    """`avg_pool2d(elu(x), pool, ceil_mode=True)`. It overwrites `x`, as an in-place ELU does."""
    return _EluPool.apply(x, pool) if x.requires_grad else _planes(_forward(_pixels(x), pool))
