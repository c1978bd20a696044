"""Run a module over chunks of a batch on several threads, forwards and backwards.

PyTorch's own threads split every operation and wait for the slowest part. Beside busy workers that
wait is long. Whole chunks need no waiting, and each stays in one core's cache.
"""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor

Outputs = tuple[Tensor, ...]


@functools.cache
def _pool(threads: int) -> ThreadPoolExecutor:
    def start() -> None:
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)

    return ThreadPoolExecutor(threads, initializer=start)


class _Chunked(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, jobs: Sequence[Callable[[], Outputs]], threads: int, *weights: Tensor
    ) -> Outputs:
        ctx.pool, ctx.weights = _pool(threads), weights
        ctx.parts = list(ctx.pool.map(lambda job: job(), jobs))
        return tuple(map(torch.cat, zip(*ctx.parts, strict=True)))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple:
        def through(outputs: Outputs, incoming: Outputs) -> Outputs:
            live = [pair for pair in zip(outputs, incoming, strict=True) if pair[0].requires_grad]
            outputs, incoming = zip(*live, strict=True)
            return torch.autograd.grad(outputs, ctx.weights, incoming, materialize_grads=True)

        sizes = [len(part[0]) for part in ctx.parts]
        shares = ctx.pool.map(
            through, ctx.parts, zip(*(g.split(sizes) for g in grads), strict=True)
        )
        return None, None, *(sum(each) for each in zip(*shares, strict=True))


def in_parallel(
    jobs: Sequence[Callable[[], Outputs]], weights: Sequence[Tensor], threads: int
) -> Outputs:
    """Each job's outputs, joined along their first axis. Gradients reach `weights` alone."""
    return _Chunked.apply(jobs, threads, *weights)
