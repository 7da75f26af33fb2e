"""Augmentation settings, under Caffe's names. A stage that is unset is skipped."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from ssdc.config.network import Side, Sides
from ssdc.config.schema import NON_EMPTY, Count, Natural, NonNegative, Positive, Range, Share
from ssdc.diagnostics import SsdcError
from ssdc.size import Size

Scale = Annotated[float, Range(0, 1, above_low=True)]
Intensity = Annotated[int, Range(0, 255)]
Colour = tuple[Intensity, Intensity, Intensity]
Interpolation = Literal["LINEAR", "AREA", "NEAREST", "CUBIC", "LANCZOS4"]


def _check_order(settings: object, key: str, low: str, high: str) -> None:
    if settings and (lowest := getattr(settings, low)) > (highest := getattr(settings, high)):
        message = f"{low} is {lowest}, above {high} at {highest}"
        raise SsdcError("out-of-range", message, key, help=f"set {key}.{high}={lowest}")


@dataclass(frozen=True)
class Distort:
    brightness_prob: Share = 0
    brightness_delta: NonNegative = 0
    contrast_prob: Share = 0
    contrast_lower: NonNegative = 0
    contrast_upper: NonNegative = 0
    saturation_prob: Share = 0
    saturation_lower: NonNegative = 0
    saturation_upper: NonNegative = 0
    hue_prob: Share = 0
    hue_delta: NonNegative = 0
    random_order_prob: Share = 0


@dataclass(frozen=True)
class Expand:
    prob: Share = 1
    max_expand_ratio: Annotated[float, Range(1, 100)] = 1


@dataclass(frozen=True)
class Sampler:
    min_scale: Scale = 1
    max_scale: Scale = 1
    min_aspect_ratio: Positive = 1
    max_aspect_ratio: Positive = 1
    max_trials: Annotated[int, Range(1, 10_000)] = 100
    max_sample: Count | None = None
    use_original_image: bool = True
    min_jaccard_overlap: Share | None = None
    max_jaccard_overlap: Share | None = None
    min_sample_coverage: Share | None = None
    max_sample_coverage: Share | None = None
    min_object_coverage: Share | None = None
    max_object_coverage: Share | None = None


@dataclass(frozen=True)
class Jitter:
    """A window of about the image's size: scaled by e^±zoom, stretched by e^±stretch, moved by ±shift."""

    zoom: Annotated[float, Range(0, 2)] | None = None  # unset: as much as the objects of a class vary in size
    stretch: Annotated[float, Range(0, 2)] = 0
    shift: Annotated[float, Range(0, 0.5)] = 0


@dataclass(frozen=True)
class Window:
    """Train on parts of the input, at the input's own scale. Only a network with `span` anchors can."""

    size: Sides | None = None  # unset: large enough for nearly all the objects
    per_image: Count | None = None  # in an epoch; unset: about as many as cover the image
    on_objects: Share | None = None  # the rest lie anywhere; unset: fewer where objects are sparse
    rarity: Share = 0.5  # at 0 every object is as likely to be picked, and at 1 every class
    least_visible: Share = 0.6  # an object that shows less of itself is neither taught nor background


@dataclass(frozen=True)
class Emit:
    emit_type: Literal["CENTER", "MIN_OVERLAP"] = "CENTER"
    emit_overlap: Share = 0


@dataclass(frozen=True)
class Resize:
    prob: Share = 1
    resize_mode: Literal["WARP", "FIT_LARGE_SIZE_AND_PAD", "FIT_SMALL_SIZE"] = "WARP"
    height: Side | None = None  # the input size, unless a fixed crop follows
    width: Side | None = None
    height_scale: Count | None = None
    width_scale: Count | None = None
    interp_mode: Annotated[tuple[Interpolation, ...], NON_EMPTY] = ("LINEAR",)
    pad_mode: Literal["CONSTANT", "MIRRORED", "REPEAT_NEAREST"] = "CONSTANT"
    pad_value: Colour = (0, 0, 0)


@dataclass(frozen=True)
class SaltPepper:
    value: Colour
    fraction: Share = 0


@dataclass(frozen=True)
class Noise:
    prob: Share = 1
    decolorize: bool = False
    gauss_blur: bool = False
    hist_eq: bool = False
    clahe: bool = False
    jpeg: Annotated[int, Range(-1, 100)] = -1
    erode: bool = False
    posterize: bool = False
    inverse: bool = False
    saltpepper: SaltPepper | None = None
    convert_to_hsv: bool = False
    convert_to_lab: bool = False


@dataclass(frozen=True)
class Mosaic:
    prob: Share = 1
    least_visible: Share = 0.5  # an object that shows less of itself is neither taught nor background


@dataclass(frozen=True)
class Augment:
    vertical_flip: bool = False
    quarter_turns: bool = False
    distort: Distort | None = None
    expand: Expand | None = None
    batch_sampler: dict[str, Sampler] = field(default_factory=dict)
    jitter: Jitter | None = None
    window: Window | None = None
    emit_constraint: Emit | None = None
    resize: Resize = Resize()
    noise: Noise | None = None
    crop_size: Side | None = None
    crop_h: Side | None = None
    crop_w: Side | None = None
    mirror: Literal[False, True, "auto"] = False  # auto: unless the classes are ones that a mirror confuses
    mosaic: Mosaic | None = None
    views: Natural | None = None  # show each image in only this many ways, so that frozen layers run once; 0: no limit

    def __post_init__(self) -> None:
        _check_order(self.distort, "augment.distort", "contrast_lower", "contrast_upper")
        _check_order(self.distort, "augment.distort", "saturation_lower", "saturation_upper")
        for name, sampler in self.batch_sampler.items():
            _check_order(sampler, f"augment.batch_sampler.{name}", "min_scale", "max_scale")
            _check_order(sampler, f"augment.batch_sampler.{name}", "min_aspect_ratio", "max_aspect_ratio")
        if self.window_size and self.chooses_its_own_part:
            message = "`window` takes the place of `expand`, `batch_sampler` and a fixed crop"
            raise SsdcError("conflict", message, "augment.window", help="set augment.window=null")

    @property
    def window_size(self) -> Size | None:
        return Size(*self.window.size) if self.window and self.window.size else None

    @property
    def chooses_its_own_part(self) -> bool:
        """Whether one of Caffe's stages decides which part of an image is shown."""
        return bool(self.expand or self.batch_sampler or self.crop)

    @property
    def crop(self) -> Size | None:
        height, width = self.crop_h or self.crop_size, self.crop_w or self.crop_size
        return Size(height, width) if height and width else None
