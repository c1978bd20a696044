"""The settings that describe a brain. Reading them does not import PyTorch."""

import math
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints, field_validator, model_validator

from visforage.engine.process import ACTIONS
from visforage.errors import InputError, suggest
from visforage.settings import Settings
from visforage.usercode import Code
from visforage.world.world import DEFAULT_IMAGE_SIZE, check_image_size

Activation = Literal["relu", "elu", "tanh", "linear"]
Sense = Literal["satiety", "intake", "previous_action"]
Width = Annotated[int, Field(ge=1, le=4096)]
LayerName = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,31}$")]
MAX_RETINA_UNITS = 20_000_000
_HEAVY_MULTIPLICATIONS = 5_000_000
_NARROWEST_SPECTRAL_KERNEL = 7
_LANES = 8  # a direct convolution works on this many output channels, however few there are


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
    noise: float = Field(0, ge=0, le=100)
    """The standard deviation of Gaussian noise on the layer's output."""
    code: Code | None = None
    """Your own PyTorch module, in place of the convolution and the activation."""
    size: tuple[Width, Width] | None = None
    """The width and height of that module's output."""

    @model_validator(mode="after")
    def _sized(self) -> RetinaLayer:
        if bool(self.code) != bool(self.size):
            raise ValueError("code and size go together. Give both, or neither.")
        return self

    def convolved(self, width: int, height: int) -> tuple[int, int]:
        slack = 2 * self.padding - self.kernel
        return self.size or (
            (width + slack) // self.stride + 1,
            (height + slack) // self.stride + 1,
        )

    def by_spectra(self, inputs: int, height: int, width: int) -> bool:
        """Whether a CPU is faster with `spectral.convolve`, whose steps cost more each."""
        if self.code or self.stride > 1 or self.padding >= self.kernel:
            return False
        direct = inputs * max(self.channels, _LANES) * self.kernel**2
        spectral = self._spectral_cost(inputs, height, width)
        return self.kernel >= _NARROWEST_SPECTRAL_KERNEL and 3 * spectral < direct

    def multiplications(self, inputs: int, height: int, width: int) -> int:
        """How many a CPU makes for one frame."""
        places = math.prod(self.convolved(width, height))
        if self.by_spectra(inputs, height, width):
            return places * self._spectral_cost(inputs, height, width)
        return places * self.channels * inputs * self.kernel**2

    def _spectral_cost(self, inputs: int, height: int, width: int) -> int:
        """Multiplications for one place: each channel's transform, then each pair's product."""
        return (inputs + self.channels) * (height + 2 * width) * 4 // 3 + 5 * inputs * self.channels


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


class BeliefSpec(Settings):
    """A recurrent encoder of a Gaussian belief, and decoders that predict from its samples."""

    width: Width = 64
    """Recurrent units."""
    latents: int = Field(4, ge=1, le=256)
    """Dimensions of the hidden state."""
    decoder_width: Width = 64
    """Hidden units of each decoder."""
    horizon_steps: int = Field(8, ge=1, le=256)
    """How many future steps each belief must predict."""
    outcome_weight: float = Field(1, ge=0)
    """The weight of the cross-entropy of future outcomes."""
    transition_weight: float = Field(0.05, ge=0)
    """The weight of the squared error of future visual features."""
    kl_weight: float = Field(0.01, ge=0)
    """The weight of the divergence from the previous belief."""
    ambient_colour: bool = False
    """Let the belief also see the image's mean colour, which does not pass through the retina."""
    attention_channels: int = Field(0, ge=0, le=256)
    """Maps of the retina's output whose gains the belief sets, for the policy. 0 is none."""
    policy_gradients: bool = False
    """Let the policy's and the value's gradients reach the encoder."""
    learning_rate: float = Field(1.5e-3, gt=0, le=1)
    """The largest step size of the encoder and decoders."""
    gradient_clip: float = Field(1, gt=0)
    """The largest norm of their gradient."""


class Metabolism(Settings):
    """Neural activity, paid for in satiety."""

    layers: tuple[LayerName, ...] = Field(min_length=1)
    """The layers whose mean absolute activity is charged."""
    satiety_per_tic: float = Field(ge=0)
    """The cost when that mean is 1."""


class BrainSpec(Settings):
    """Retina, dense layers, core, then linear read-outs of policy and value."""

    image_size: tuple[int, int] = DEFAULT_IMAGE_SIZE
    """Width and height: [40, 30], [80, 60], [160, 120], [320, 240] or [640, 480]."""
    grey: bool = False
    """Average the three colours before the retina."""
    retina: dict[LayerName, RetinaLayer] = Field(max_length=32)
    """Named layers, from the eye inwards. Set one to null to remove it. Trial tasks need none."""
    activation: Activation = "elu"
    """Follows every retinal and dense layer."""
    # Left out while it is 1, because studies name their runs by a digest of the settings.
    initial_scale: float = Field(1, gt=0, le=10, exclude_if=lambda scale: scale == 1)
    """Multiplies the retina's first weights. Small ones leave less noise in receptive fields."""
    adaptation: bool = True
    """Subtract the retina's running mean output, so that later layers see only what changes."""
    renormalise: bool = True
    """Keep the retina from learning shifts that adaptation cancels, which can blind an agent."""
    dense: tuple[Width, ...] = Field((128, 128), max_length=16)
    """The widths of the layers `dense1`, `dense2`, ..."""
    senses: tuple[Sense, ...] = ()
    """Any of satiety, intake and previous_action. They join the output of `dense1`."""
    core: Core = Core()
    belief: BeliefSpec | None = None
    memory: bool = True
    """If false, all state is cleared after every step: a control of equal size."""
    metabolism: Metabolism | None = None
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
    def _buildable(self) -> BrainSpec:
        for name in self.retina:
            if name.startswith("dense") or name in ("core", "image", "belief"):
                raise ValueError(f"retina.{name}: that name is taken. Rename the layer.")
        if (units := sum(map(math.prod, self.retina_shapes().values()))) > MAX_RETINA_UNITS:
            raise ValueError(f"retina has {units:,} units. Use at most {MAX_RETINA_UNITS:,}.")
        if self.retina and not self.dense:
            raise ValueError("dense is empty. A retina needs at least one dense layer after it.")
        if not self.retina and (self.dense or not self.senses or "satiety" in self.senses):
            raise ValueError(
                "retina is empty. Add a layer; or, for trial tasks, extend belief-trials, which "
                "has no dense layers and senses only intake and previous_action."
            )
        if not self.retina and (self.metabolism or self.action_heads != "joint"):
            raise ValueError(
                "Trial tasks have no satiety and two actions. Remove metabolism and action_heads."
            )
        belief = self.belief or BeliefSpec()
        if not self.retina and (belief.ambient_colour or belief.attention_channels):
            raise ValueError(
                "Trial tasks show no image. Remove belief.ambient_colour and attention_channels."
            )
        if self.metabolism:
            self.check_layers("metabolism.layers", self.metabolism.layers)
        return self

    @property
    def layer_names(self) -> list[str]:
        """From the eye inwards."""
        dense = [f"dense{number + 1}" for number in range(len(self.dense))]
        return [*self.retina, *dense, "core", *(["belief"] if self.belief else [])]

    def check_layers(self, setting: str, names: Iterable[str], among: Sequence[str] = ()) -> None:
        """Refuse a name that is not a layer, or not one of `among`."""
        among = among or self.layer_names
        for name in names:
            if name not in among:
                raise InputError(
                    f"{setting}: no layer {name!r} can be used. {suggest(name, among)}"
                )

    @property
    def actions(self) -> int:
        """A brain without a retina chooses between a trial task's two arms."""
        return len(ACTIONS) if self.retina else 2

    @property
    def remembers(self) -> bool:
        return self.memory and (self.core.kind != "feedforward" or self.belief is not None)

    @property
    def noise_size(self) -> int:
        """How many standard normal numbers the noisy layers take for each frame."""
        shapes = self.retina_shapes()
        return sum(math.prod(shapes[name]) for name, layer in self.retina.items() if layer.noise)

    def retina_shapes(self) -> dict[str, tuple[int, int, int]]:
        """The (channels, height, width) of each retinal layer's output."""
        width, height = self.image_size
        shapes = {}
        for name, layer in self.retina.items():
            if not layer.code and (room := min(width, height) + 2 * layer.padding) < layer.kernel:
                raise ValueError(
                    f"retina.{name}.kernel is larger than its {width}×{height} input. "
                    f"Use at most {room}, or smaller strides before it."
                )
            width, height = (math.ceil(n / layer.pool) for n in layer.convolved(width, height))
            shapes[name] = (layer.channels, height, width)
        return shapes

    @property
    def heavy(self) -> bool:
        """Whether the retina outweighs all other work, and so gains from several threads."""
        return self.multiplications() > _HEAVY_MULTIPLICATIONS

    def retina_inputs(self) -> dict[str, tuple[int, int, int]]:
        """The (channels, height, width) of each retinal layer's input."""
        image = 1 if self.grey else 3, self.image_size[1], self.image_size[0]
        return dict(zip(self.retina, [image, *self.retina_shapes().values()], strict=False))

    def multiplications(self) -> int:
        """How many the retina makes for one frame."""
        inputs = self.retina_inputs()
        return sum(layer.multiplications(*inputs[name]) for name, layer in self.retina.items())


class NextIntake(Settings):
    """Predict the sign of the agent's own next intake."""

    weight: float = Field(0, ge=0)
    """0 turns the loss off."""
    horizon_steps: int = Field(5, ge=1, le=32)
    """How far ahead to look."""


class ActivityCost(Settings):
    """The mean absolute activity of some layers, as a loss."""

    layers: tuple[LayerName, ...] = Field(min_length=1)
    """Each counts equally."""
    weight: float = Field(ge=0)
    """The weight of that mean, beside PPO's loss."""


class Reconstruction(Settings):
    """A decoder that redraws the frame from one layer."""

    layer: LayerName
    """A retinal or dense layer."""
    weight: float = Field(ge=0, le=1)
    """That layer, and those before it, learn this much from the decoder and the rest from the
    task. The decoder and the later layers always learn in full."""
    variational: bool = False
    """Decode a Gaussian sample around the activity, and pull it towards a standard normal."""
    kl_weight: float = Field(0.01, ge=0)
    """The weight of that pull, per unit, beside the share of variance left unexplained."""


class Auxiliary(Settings):
    """Losses beside the reward. Each changes what the agent learns, so all are off by default."""

    next_intake: NextIntake = NextIntake()
    activity: ActivityCost | None = None
    reconstruction: Reconstruction | None = None
