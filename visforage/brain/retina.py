"""The model retina: named convolutional layers from photoreceptors to cortex."""

from collections.abc import Callable, Collection

import torch
from torch import Tensor, nn
from torch.nn import functional

from visforage.brain.fused import elu_pool
from visforage.brain.spec import Activation, BrainSpec

ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "elu": functional.elu_,
    "tanh": torch.tanh_,
    "linear": lambda x: x,
}
MID_GREY = 127.5
_CONTRAST_UNIT = 64
_BLACK = torch.tensor(-MID_GREY / _CONTRAST_UNIT)
_CHUNK_VALUES = 4_000_000


def initialise(layer: nn.Conv2d | nn.Linear, gain: float) -> None:
    """Orthogonal weights whose rows have length `gain`, and no bias."""
    rows = nn.init.orthogonal_(torch.empty(layer.weight.shape))
    with torch.no_grad():
        layer.weight.copy_(rows * gain * len(rows) ** 0.5 / rows.norm())
        if layer.bias is not None:
            layer.bias.zero_()


def gain_for(activation: Activation) -> float:
    return 2**0.5 if activation == "relu" else 1.0


class Retina(nn.Module):
    """Takes (frames, height, width, RGB) in 0-255, as uint8 or float."""

    def __init__(self, spec: BrainSpec) -> None:
        super().__init__()
        self.spec = spec
        self.fused = False
        """Use the kernels in `fused.py`, which need float32 on a CPU."""
        self.convolutions = nn.ModuleList()
        channels = 1 if spec.grey else 3
        for layer in spec.retina.values():
            convolution = nn.Conv2d(
                channels, layer.channels, layer.kernel, layer.stride, layer.padding
            )
            initialise(convolution, gain_for(spec.activation))
            convolution.weight.data = convolution.weight.to(memory_format=torch.channels_last).data
            self.convolutions.append(convolution)
            channels = layer.channels
        largest = max(
            channels * height * width * layer.pool**2
            for (channels, height, width), layer in zip(
                spec.retina_shapes().values(), spec.retina.values(), strict=True
            )
        )
        self.chunk_frames = max(1, _CHUNK_VALUES // largest)
        """A CPU is fastest on as many frames as keep a layer's activity in its cache."""

    def forward(self, images: Tensor, keep: Collection[str] = ()) -> dict[str, Tensor]:
        """The activity (frames, channels, height, width) of the last layer and those in `keep`."""
        if images.is_cuda or len(images) <= self.chunk_frames:
            return self._see(images, keep)
        parts = [self._see(chunk, keep) for chunk in images.split(self.chunk_frames)]
        return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}

    def _see(self, images: Tensor, keep: Collection[str]) -> dict[str, Tensor]:
        x = torch.add(_BLACK, images, alpha=1 / _CONTRAST_UNIT)
        if self.spec.grey:
            x = x.mean(-1, keepdim=True)
        x = x.permute(0, 3, 1, 2)
        activate = ACTIVATIONS[self.spec.activation]
        kept = {}
        for (name, layer), convolve in zip(
            self.spec.retina.items(), self.convolutions, strict=True
        ):
            x, side = convolve(x), layer.pool
            if self.fused and self.spec.activation == "elu":
                x, side = (
                    (elu_pool(x, side), 1) if layer.pooling == "average" else (elu_pool(x, 1), side)
                )
            else:
                x = activate(x)
            if side > 1:
                pool = functional.max_pool2d if layer.pooling == "max" else functional.avg_pool2d
                x = pool(x, side, ceil_mode=True)
            if name in keep:
                kept[name] = x
        return {**kept, name: x}


class Adaptation(nn.Module):
    """Subtracts each unit's running mean, and divides all units by their running spread.

    Sky and ground make most of a retina's output the same in every frame. Left in, that constant
    steers every learning step, and drives the next layer's units off until the agent is blind.
    The statistics change only in `update`, so acting and learning compute the same function.
    """

    mean: Tensor
    variance: Tensor
    updates: Tensor
    _MEMORY_UPDATES = 100

    def __init__(self, units: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(units))
        self.register_buffer("variance", torch.ones(()))
        self.register_buffer("updates", torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) * (self.variance + 1e-6).rsqrt()

    @torch.no_grad()
    def update(self, x: Tensor) -> None:
        self.updates += 1
        rate = 1 / self.updates.clamp(max=self._MEMORY_UPDATES)
        self.mean.lerp_(x.mean(0), rate)
        self.variance.lerp_((x - self.mean).square().mean(), rate)
