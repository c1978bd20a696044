"""Convolve with wide kernels as a product of spectra.

The transforms are matrix products. On images this small they are about twice as fast as an FFT,
and they leave the frames and channels last, where the product wants them.
"""

import math
from functools import cache

import torch
from torch import Tensor, nn


def convolve(layer: nn.Conv2d, x: Tensor) -> Tensor:
    """`layer(x)`, up to rounding. Its stride must be 1, and its padding less than its kernel."""
    frames, inputs, height, width = x.shape
    side, pad = layer.kernel_size[0], int(layer.padding[0])
    period = height + pad, width + pad  # so that only padding wraps around
    real, imaginary = _spectrum(x, period, 0).view(-1, 2, frames, inputs).unbind(1)
    kernel = _spectrum(layer.weight.transpose(0, 1), period, -pad)
    even, odd = kernel.view(len(real), 2, inputs, -1).unbind(1)
    product = torch.stack(
        [
            torch.baddbmm(real @ even, imaginary, odd),
            torch.baddbmm(imaginary @ even, real, odd, alpha=-1),
        ],
        1,
    )
    size = height + 2 * pad - side + 1, width + 2 * pad - side + 1
    _, across, back = _transforms(size, period, 0)
    rows = product.view(len(back.T) // 2, len(across), -1)
    y = back @ torch.bmm(across.T.expand(len(rows), -1, -1), rows).view(len(back.T), -1)
    y = y.view(*size, frames, -1).permute(2, 3, 0, 1).contiguous(memory_format=torch.channels_last)
    return y if layer.bias is None else y.add_(layer.bias[:, None, None])


def _spectrum(x: Tensor, period: tuple[int, int], first: int) -> Tensor:
    """From (a, b, height, width) to (vertical frequency, horizontal frequency and part, a and b).

    `first` is the position of the first row and column.
    """
    height, width = x.shape[2:]
    down, across, _ = _transforms((height, width), period, first)
    columns = (down @ x.permute(2, 3, 0, 1).reshape(height, -1)).view(len(down) // 2, 2 * width, -1)
    return torch.bmm(across.expand(len(columns), -1, -1), columns)


@cache
@torch.inference_mode(False)  # the same matrices serve acting and learning
def _transforms(
    size: tuple[int, int], period: tuple[int, int], first: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The real DFT down a column, the complex DFT along a row, and the inverse of the first."""

    def waves(axis: int, count: int) -> tuple[Tensor, Tensor]:
        places = torch.arange(first, first + size[axis], dtype=torch.float64)
        angles = torch.arange(count)[:, None] * places * (2 * math.pi / period[axis])
        return angles.cos().float(), angles.sin().float()

    cos, sin = waves(0, period[0] // 2 + 1)
    down = torch.stack([cos, -sin], 1)
    mirrored = 2 * torch.arange(len(down)) % period[0] > 0
    back = down * ((1 + mirrored) / math.prod(period))[:, None, None]
    cos, sin = waves(1, period[1])
    across = torch.stack([torch.cat([cos, sin], 1), torch.cat([-sin, cos], 1)], 1)
    return down.flatten(0, 1), across.flatten(0, 1), back.flatten(0, 1).T
