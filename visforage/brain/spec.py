"""The settings that describe a brain. Reading them does not import PyTorch."""

import math
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints, field_validator, model_validator

from visforage.settings import Settings
from visforage.world.world import DEFAULT_IMAGE_SIZE, check_image_size

Activation = Literal["relu", "elu", "tanh", "linear"]
Sense = Literal["satiety", "intake", "previous_action"]
Width = Annotated[int, Field(ge=1, le=4096)]
LayerName = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,31}$")]
MAX_RETINA_UNITS = 20_000_000
_HEAVY_MULTIPLICATIONS = 5_000_000


class RetinaLayer(Settings):
    """A convolution, then the activation, then any pooling."""

    channels: Width
    """Kinds of cell."""
    kernel: int = Field(3, ge=1, le=64)
    """The side of each cell's window on the layer before."""
    stride: int = Field(1, ge=1, le=64)
    """The spacing of cells."""
    padding: int = Field(0, ge=0, le=64)
    """Zeros added on each side."""
    pool: int = Field(1, ge=1, le=64)
    """The side of the squares that are pooled, without overlap; 1 for none."""
    pooling: Literal["average", "max"] = "average"
    """How they are pooled."""

    def convolved(self, length: int) -> int:
        return (length + 2 * self.padding - self.kernel) // self.stride + 1


class Core(Settings):
    """The last layer, and what it remembers."""

    kind: Literal["feedforward", "stack", "gru", "lstm"] = "gru"
    """`feedforward` is one tanh layer; `stack` gives it the last few frames' features."""
    width: Width = 128
    """Units."""
    frames: int = Field(4, ge=2, le=32)
    """How many frames a `stack` core sees."""
    projection: bool = False
    """Put a linear layer in front of the core."""
    bypass: bool = False
    """Let the policy and the value read the core's input as well as its output."""


class BrainSpec(Settings):
    """Retina, dense layers, core, then linear read-outs of policy and value."""

    image_size: tuple[int, int] = DEFAULT_IMAGE_SIZE
    """Width and height: [40, 30], [80, 60], [160, 120], [320, 240] or [640, 480]."""
    grey: bool = False
    """Average the three colours before the retina."""
    retina: dict[LayerName, RetinaLayer] = Field(min_length=1, max_length=32)
    """Named layers, from the eye inwards. Set one to null to remove it."""
    activation: Activation = "elu"
    """Follows every retinal and dense layer."""
    adaptation: bool = True
    """Subtract the retina's running mean output, so that later layers see only what changes."""
    dense: tuple[Width, ...] = Field((128, 128), min_length=1, max_length=16)
    """The widths of the layers `dense1`, `dense2`, ..."""
    senses: tuple[Sense, ...] = ()
    """Any of satiety, intake and previous_action. They join the output of `dense1`."""
    core: Core = Core()
    action_heads: Literal["joint", "separate"] = "joint"
    """One choice among nine actions, or independent choices of move and turn."""

    @field_validator("image_size")
    @classmethod
    def _drawable(cls, size: tuple[int, int]) -> tuple[int, int]:
        return check_image_size(size)

    @field_validator("retina", mode="before")
    @classmethod
    def _drop_removed(cls, layers: Any) -> Any:
        if not isinstance(layers, dict):
            return layers
        return {name: layer for name, layer in layers.items() if layer is not None}

    @model_validator(mode="after")
    def _buildable(self) -> "BrainSpec":
        for name in self.retina:
            if name.startswith("dense") or name in ("core", "image"):
                raise ValueError(f"retina.{name}: that name is taken. Rename the layer.")
        if (units := sum(map(math.prod, self.retina_shapes().values()))) > MAX_RETINA_UNITS:
            raise ValueError(f"retina has {units:,} units. Use at most {MAX_RETINA_UNITS:,}.")
        return self

    def retina_shapes(self) -> dict[str, tuple[int, int, int]]:
        """The (channels, height, width) of each retinal layer's output."""
        width, height = self.image_size
        shapes = {}
        for name, layer in self.retina.items():
            if (room := min(width, height) + 2 * layer.padding) < layer.kernel:
                raise ValueError(
                    f"retina.{name}.kernel is larger than its {width}×{height} input. "
                    f"Use at most {room}, or smaller strides before it."
                )
            width, height = (math.ceil(layer.convolved(n) / layer.pool) for n in (width, height))
            shapes[name] = (layer.channels, height, width)
        return shapes

    @property
    def heavy(self) -> bool:
        """Whether the retina outweighs all other work, and so gains from several threads."""
        return self.multiplications() > _HEAVY_MULTIPLICATIONS

    def multiplications(self) -> int:
        """How many the retina makes for one frame."""
        total, (channels, height, width) = 0, (1 if self.grey else 3, *self.image_size[::-1])
        for layer, shape in zip(self.retina.values(), self.retina_shapes().values(), strict=True):
            cells = layer.channels * layer.convolved(height) * layer.convolved(width)
            total += cells * channels * layer.kernel**2
            channels, height, width = shape
        return total


class NextIntake(Settings):
    """Predict the sign of the agent's own next intake."""

    weight: float = Field(0, ge=0)
    """0 turns the loss off."""
    horizon_steps: int = Field(5, ge=1, le=32)
    """How far ahead to look."""


class Auxiliary(Settings):
    """Losses beside the reward. Each changes what the agent learns, so all are off by default."""

    next_intake: NextIntake = NextIntake()
