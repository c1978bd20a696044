"""A decoder that redraws the frame from one layer."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from visforage.brain.retina import Adaptation
from visforage.brain.spec import BrainSpec, Reconstruction

_WIDTH = 32
_DENSE_CHANNELS, _DENSE_STRIDE = 8, 10


class Decoder(nn.Module):
    """Each cell of the layer, with its neighbours, paints its own square of the image.

    A dense layer is first spread into a coarse map. The output is in the retina's input units.
    """

    def __init__(self, spec: Reconstruction, brain: BrainSpec) -> None:
        super().__init__()
        width, height = brain.image_size
        self.spread: nn.Module = nn.Identity()
        if spec.layer in brain.retina:
            channels, rows, columns = brain.retina_shapes()[spec.layer]
            before = list(brain.retina.values())[: list(brain.retina).index(spec.layer) + 1]
            stride = math.prod(layer.stride * layer.pool for layer in before)
            if any(layer.code for layer in before):
                stride = math.ceil(width / columns)
            self.log_variance: nn.Module = nn.Conv2d(channels, channels, 1)
        else:
            units = brain.dense[int(spec.layer.removeprefix("dense")) - 1]
            channels, stride = _DENSE_CHANNELS, _DENSE_STRIDE
            shape = channels, rows, columns = channels, height // stride, width // stride
            self.spread = nn.Sequential(nn.Linear(units, math.prod(shape)), nn.Unflatten(1, shape))
            self.log_variance = nn.Linear(units, units)
        # Unpadded convolutions lose the image's edges, which the outermost cells must reach.
        rim = max(
            0, *(math.ceil((a / stride - b) / 2) for a, b in [(height, rows), (width, columns)])
        )
        colours = 1 if brain.grey else 3
        self.paint = nn.Sequential(
            nn.ReplicationPad2d(rim + 1),
            nn.Conv2d(channels, _WIDTH, 3),
            nn.ReLU(),
            nn.Conv2d(_WIDTH, colours * stride**2, 1),
            nn.PixelShuffle(stride),
        )
        self.usual = Adaptation(colours * height * width)
        """The mean frame and the variance about it. Only departures from it need painting."""
        self.shape = colours, height, width

    def forward(self, activity: Tensor) -> Tensor:
        painted = self.paint(self.spread(activity))
        top, left = ((painted.shape[axis] - self.shape[axis]) // 2 for axis in (-2, -1))
        cut = painted[..., top : top + self.shape[1], left : left + self.shape[2]]
        return cut * self.usual.variance.sqrt() + self.usual.mean.view(self.shape)

    def sample(self, activity: Tensor) -> tuple[Tensor, Tensor]:
        """A Gaussian draw around the activity, and each unit's mean KL to a standard normal."""
        log_variance = functional.hardtanh(self.log_variance(activity) - 3, -12, 4)
        divergence = (log_variance.exp() + activity.square() - log_variance - 1).mean() / 2
        return activity + torch.randn_like(activity) * (log_variance / 2).exp(), divergence
