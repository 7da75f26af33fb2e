"""A network file, typed as far as it can be before its blocks are expanded."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from ssdc.config import limits
from ssdc.config.schema import NON_EMPTY, Count, Positive, Range, Share

Side = Annotated[int, Range(1, limits.INPUT_SIDE)]
Sides = tuple[Side, Side]  # height, width
Channels = Annotated[int, Range(1, limits.CHANNELS)]
Lengths = Annotated[tuple[Positive, ...], NON_EMPTY]
Optimizer = Literal["adamw", "sgd", "muon"]
Table = dict[str, dict[str, Any]]
ANCHOR_FORMS = ("sizes", "min_size", "boxes", "span")


@dataclass(frozen=True)
class Input:
    """The network sees `(pixel / 255 - mean) / std`, with its channels in `order`."""

    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[Positive, Positive, Positive] = (0.229, 0.224, 0.225)
    order: Literal["RGB", "BGR"] = "RGB"


@dataclass(frozen=True)
class Tuning:
    """How the weights like to be trained, where that is not as usual. It fills in `train.backbone_...`."""

    optimizer: Optimizer | None = None
    lr_mult: Positive | None = None
    input_lr_mult: Positive | None = None


@dataclass(frozen=True)
class Pretrained:
    source: str  # a model id on the hub, or a .safetensors file
    rules: dict[str, Any] = field(default_factory=dict)  # with none, their layers have our names
    input: Input = Input()
    tuning: Tuning | None = None


@dataclass(frozen=True)
class Sizing:
    """What a size that follows from the data aims at, in pixels."""

    step: Side = 32  # its sides are multiples of this
    small_object: Positive = 19  # over two cells at a stride of 8
    largest_side: Side = 1280  # an image that needs more than a square of this is cut into tiles


@dataclass(frozen=True)
class Tap:
    """A layer that gets a detection head, and its anchors in one of four forms."""

    name: str | None = None
    optional: bool = False
    normalize: Positive | None = None
    fix_scale: bool = False
    interm_layer: Channels | None = None

    sizes: Lengths | None = None
    min_size: Lengths | None = None
    max_size: Lengths | None = None
    boxes: Annotated[tuple[tuple[Positive, Positive], ...], NON_EMPTY] | None = None

    span: Positive | None = None  # one square anchor a cell, this many strides long
    ratios: Lengths = (1.0,)
    aspect_ratio: tuple[Positive, ...] | None = None
    flip: bool = True
    step: Positive | None = None
    step_h: Positive | None = None
    step_w: Positive | None = None
    offset: tuple[Share, Share] = (0.5, 0.5)
    img_size: Count | None = None
    img_h: Count | None = None
    img_w: Count | None = None
    clip: bool = False
    variance: tuple[Positive, Positive, Positive, Positive] | None = None


@dataclass(frozen=True)
class NetworkFile:
    name: str = "network"
    data_shape: Sides | None = None  # unset: from the data if the network is anchor-free, else 300
    sizing: Sizing = Sizing()
    tested_sizes: tuple[Side, ...] | None = None
    legacy: str | None = None  # the preset to use instead
    fit_anchors: bool = False
    stem: str | None = None  # a pattern for the first layers, which a recipe may freeze
    pretrained: Pretrained | None = None
    op_defaults: Table = field(default_factory=dict)
    blocks: dict[str, Table] = field(default_factory=dict)
    backbone: Table = field(default_factory=dict)
    neck: Table = field(default_factory=dict)
    extras: Table = field(default_factory=dict)
    head: Table = field(default_factory=dict)  # with none, SSD's own
    tap_defaults: dict[str, Any] = field(default_factory=dict)
    taps: Table = field(default_factory=dict)
    levels: Annotated[tuple[str, ...], NON_EMPTY] | None = None  # the taps that get a head, whether optional or not
    octaves: Annotated[int, Range(1, 6)] | None = None  # how many sizes of the input it runs on, each half the last
    octave_limit: Side | None = None  # an octave leaves objects longer than this, in its own pixels, to the next
    variants: Table = field(default_factory=dict)

    @property
    def is_anchor_free(self) -> bool:
        """Whether its levels have one anchor a cell, which serves only as a unit of length."""
        return any(tap and tap.get("span") for tap in (self.tap_defaults, *self.taps.values()))
