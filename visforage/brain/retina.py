"""The model retina: named convolutional layers from photoreceptors to cortex."""

import math
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from visforage.brain.fused import elu_pool
from visforage.brain.parallel import in_parallel
from visforage.brain.spec import Activation, BrainSpec, RetinaLayer
from visforage.brain.spectral import convolve
from visforage.errors import InputError

ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "elu": functional.elu_,
    "tanh": torch.tanh_,
    "linear": lambda x: x,
}
MID_GREY = 127.5
CONTRAST_UNIT = 64
OUTPUT = "retinal output"
_BLACK = torch.tensor(-MID_GREY / CONTRAST_UNIT)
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


def to_contrast(images: Tensor, grey: bool) -> Tensor:
    """From (frames, height, width, RGB) in 0-255 to (frames, channels, height, width) near ±2."""
    x = torch.add(_BLACK, images, alpha=1 / CONTRAST_UNIT)
    return (x.mean(-1, keepdim=True) if grey else x).permute(0, 3, 1, 2)


def scale_gradient(x: Tensor, share: float) -> Tensor:
    """The same values, through which only `share` of a gradient flows back."""
    return x if share == 1 else torch.lerp(x.detach(), x, share)


class Retina(nn.Module):
    """Takes (frames, height, width, RGB) in 0-255, as uint8 or float."""

    def __init__(self, spec: BrainSpec) -> None:
        super().__init__()
        self.spec = spec
        self.fused = False
        """Use the kernels in `fused.py` and `spectral.py`, which need float32 on a CPU."""
        self.threads = 1
        """How many share the chunks of a batch that is learned from."""
        inputs, outputs = spec.retina_inputs(), spec.retina_shapes()
        layers, gain = spec.retina.items(), gain_for(spec.activation) * spec.initial_scale
        self.convolutions = nn.ModuleList(
            _make_layer(layer, inputs[name], gain) for name, layer in layers
        )
        self._spectral = {name for name, layer in layers if layer.by_spectra(*inputs[name])}
        largest = max(
            (math.prod(outputs[name]) * layer.pool**2 for name, layer in layers), default=1
        )
        self.chunk_frames = max(1, _CHUNK_VALUES // largest)
        """A CPU is fastest on as many frames as keep a layer's activity in its cache."""

    def forward(
        self,
        images: Tensor,
        keep: Collection[str] = (),
        noise: Tensor | None = None,
        shares: Mapping[str, float] | None = None,
    ) -> dict[str, Tensor]:
        """The activity (frames, channels, height, width) of the layers in `keep`, and of `OUTPUT`.

        `noise` is standard normal, (frames, `spec.noise_size`); without it no layer is noisy.
        `shares` scales the gradients that flow back into a layer from those after it.
        """
        size, shares = self.chunk_frames, shares or {}
        if images.is_cuda or len(images) <= size:
            return self._see(images, keep, noise, shares)
        names = [*(name for name in self.spec.retina if name in keep), OUTPUT]
        autocast = torch.is_autocast_enabled("cpu")  # which a new thread would not inherit

        def see(start: int) -> tuple[Tensor, ...]:
            at = slice(start, start + size)
            with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
                seen = self._see(images[at], keep, None if noise is None else noise[at], shares)
            return tuple(seen.values())

        jobs = [partial(see, start) for start in range(0, len(images), size)]
        weights = [each for each in self.parameters() if each.requires_grad]
        if self.threads > 1 and weights and torch.is_grad_enabled():
            outputs = in_parallel(jobs, weights, self.threads)
        else:
            outputs = tuple(map(torch.cat, zip(*(job() for job in jobs), strict=True)))
        return dict(zip(names, outputs, strict=True))

    def _see(
        self,
        images: Tensor,
        keep: Collection[str],
        noise: Tensor | None,
        shares: Mapping[str, float],
    ) -> dict[str, Tensor]:
        x, kept = to_contrast(images, self.spec.grey), {}
        for (name, layer), module in zip(self.spec.retina.items(), self.convolutions, strict=True):
            spectral = self.fused and name in self._spectral
            x = self._finish(convolve(cast(nn.Conv2d, module), x) if spectral else module(x), layer)
            if layer.noise and noise is not None:
                own, noise = noise.tensor_split([x[0].numel()], 1)
                x = x.add(own.reshape(x.shape), alpha=layer.noise)
            if name in keep:
                kept[name] = x
            x = scale_gradient(x, shares.get(name, 1))
        return {**kept, OUTPUT: x}

    def _finish(self, x: Tensor, layer: RetinaLayer) -> Tensor:
        """Activate, then pool."""
        side, activation = layer.pool, "linear" if layer.code else self.spec.activation
        if self.fused and activation == "elu":
            if layer.pooling == "average":
                return elu_pool(x, side)
            x = elu_pool(x, 1)
        else:
            x = ACTIVATIONS[activation](x)
        pool = functional.max_pool2d if layer.pooling == "max" else functional.avg_pool2d
        return pool(x, side, ceil_mode=True) if side > 1 else x


def _make_layer(layer: RetinaLayer, shape: tuple[int, ...], gain: float) -> nn.Module:
    """The convolution, or the user's module, for an input of (channels, height, width)."""
    if not layer.code:
        module = nn.Conv2d(shape[0], layer.channels, layer.kernel, layer.stride, layer.padding)
        initialise(module, gain)
        module.weight.data = module.weight.to(memory_format=torch.channels_last).data
        return module
    own = layer.code.load(nn.Module)(**layer.code.settings)
    with torch.no_grad():
        _, channels, height, width = own(torch.zeros(2, *shape)).shape
    if (channels, (width, height)) != (layer.channels, layer.size):
        raise InputError(
            f"{layer.code.path}: {layer.code.name} does not give what its layer declares. "
            f"Use channels: {channels} and size: [{width}, {height}]."
        )
    return own


class Adaptation(nn.Module):
    """Subtracts each unit's running mean, and divides all units by their running spread.

    Sky and ground make most of a retina's output the same in every frame. Left in, that constant
    steers every learning step, and drives the next layer's units off until the agent is blind.
    The statistics change only in `update`, so acting and learning compute the same function.
    With `renormalise` they keep pace with learning, and in training mode the gradient is that of
    batch renormalisation (Ioffe 2017).
    """

    mean: Tensor
    variance: Tensor
    updates: Tensor

    def __init__(self, units: int, renormalise: bool = False) -> None:
        super().__init__()
        # Only together: quick statistics hasten the plain gradient's drift, and slow ones leave
        # offsets that the other gradient cannot correct.
        self._renormalise, self._memory_updates = renormalise, 10 if renormalise else 100
        self.register_buffer("mean", torch.zeros(units))
        self.register_buffer("variance", torch.ones(()))
        self.register_buffer("updates", torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        adapted = (x - self.mean) * (self.variance + 1e-6).rsqrt()
        if self._renormalise and self.training and adapted.requires_grad:
            adapted.register_hook(partial(_what_adaptation_leaves, adapted.detach()))
        return adapted

    @torch.no_grad()
    def update(self, x: Tensor) -> None:
        self.updates += 1
        rate = 1 / self.updates.clamp(max=self._memory_updates)
        self.mean.lerp_(x.mean(0), rate)
        self.variance.lerp_((x - self.mean).square().mean(), rate)


def _what_adaptation_leaves(output: Tensor, gradient: Tensor) -> Tensor:
    """The gradient, less its parts that would shift a unit's mean or change the common spread.

    The statistics undo such steps, so the same gradient would come again and again, and drive the
    retina's units into saturation.
    """
    centred, gradient = output - output.mean(0), gradient - gradient.mean(0)
    return gradient - centred * ((gradient * centred).sum() / (centred.square().sum() + 1e-6))
