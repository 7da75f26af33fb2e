"""Every key that a command takes. docs/keys.md explains them."""

from dataclasses import dataclass, field
from typing import Annotated, Literal, Self

from ssdc.config import limits
from ssdc.config.augment import Augment
from ssdc.config.loss import Loss
from ssdc.config.network import Input, NetworkFile, Optimizer, Sides
from ssdc.config.schema import NON_EMPTY, Count, Natural, NonNegative, Positive, Range, Share, plain, typed
from ssdc.diagnostics import SsdcError
from ssdc.size import Size

Classes = Annotated[int, Range(1, limits.CLASSES)]
Name = Annotated[str, NON_EMPTY]
Cap = Annotated[int, Range(-1)]  # -1 for none
USUAL_SIZE = (300, 300)
ToolFormat = Literal["cvat", "labelme", "labelstudio", "createml", "via", "sagemaker"]
Format = Literal["auto", "voc", "coco", "yolo", "csv", "lst", "rec", "caffe", ToolFormat, "shapes"]


def cap(limit: int | None) -> int | None:
    """A `Cap` as the end of a slice."""
    return limit if limit and limit > 0 else None


@dataclass(frozen=True)
class Data:
    format: Format = "auto"
    root: str | None = None
    train: str | None = None
    val: str | None = None
    names: str | None = None
    rename: dict[str, Name] | None = None
    classes: Annotated[tuple[Name, ...], NON_EMPTY] | None = None  # after renaming
    holdout: Annotated[float, Range(0, 0.9)] = 0.15
    train_images: Count = 800  # of `shapes`
    val_images: Count = 200

    def __post_init__(self) -> None:
        if self.format == "shapes" and (self.root or self.train or self.val):
            message = "`shapes` is generated, and has no folder or splits to name"
            raise SsdcError("conflict", message, "dataset", help="to read files, use dataset=auto with dataset.root")
        if self.rename:  # a null takes an entry away
            object.__setattr__(self, "rename", {old: new for old, new in self.rename.items() if new})

    @property
    def given(self) -> bool:
        return bool(self.root or self.train or self.val) or self.format != "auto"


@dataclass(frozen=True)
class Train:
    epochs: Count | None = None  # unset: from `iterations`, else from the size of the data
    iterations: Count | None = None
    minutes: Positive | None = None  # train for this long, however many epochs that is
    batch_size: Count | None = None  # unset: from the size of the data
    accumulate: Count = 1

    optimizer: Optimizer = "adamw"
    lr: Positive | None = None  # unset: by whether training starts from weights
    momentum: Annotated[float, Range(0, 0.9999)] = 0.9
    weight_decay: NonNegative = 0
    average: Share = 0  # the model is an average of the weights over about this share of the steps so far
    schedule: Literal["cosine", "linear", "step"] = "cosine"
    warmup: Natural = 0
    milestones: tuple[Share, ...] = ()
    gamma: Share = 0.1

    backbone_lr_mult: NonNegative | None = None  # unset: likewise
    backbone_input_lr_mult: Positive | None = None  # of its first layer, as a share of its last one's
    backbone_optimizer: Optimizer | None = None
    backbone_bias_lr_mult: NonNegative = 1
    bias_lr_mult: NonNegative = 1
    gamma_wd_mult: NonNegative = 0
    scale_wd_mult: NonNegative = 0
    initializer: Literal["he", "fan_in", "fan_average"] = "he"

    freeze: str | None = None
    freeze_stem: Literal[False, True, "auto"] = False  # auto: on a CPU
    freeze_statistics: bool = False

    eval_every: Count | None = None
    patience: Count | None = None
    tensorboard: bool = False
    workers: Natural | None = None
    cache_mb: Natural = 2048
    features_mb: Natural = 16384
    stall_seconds: Positive = 120
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    compile: bool | None = None


@dataclass(frozen=True, kw_only=True)
class SettledTrain(Train):
    """With a value for everything that may be left to follow from the data. A bare `field()` removes a default."""

    epochs: Count = field()
    batch_size: Count = field()
    lr: Positive = field()
    backbone_lr_mult: NonNegative = field()
    eval_every: Count = field()


@dataclass(frozen=True)
class Detect:
    threshold: Share | None = None  # of what is shown; unset: the best in validation
    tiles: bool | None = None  # unset: if the training images were too large to shrink
    tile_size: tuple[Count, Count] | None = None  # the pixels of an image that one input covered in training
    tile_overlap: Annotated[float, Range(0, 0.9)] | None = None  # unset: enough for nearly every object
    confidence_threshold: Annotated[float, Range(-1, 1)] = 0.01
    nms_threshold: Share = 0.45
    eta: Annotated[float, Range(0, 1, above_low=True)] = 1
    top_k: Cap | None = None  # unset: from the most crowded training image
    keep_top_k: Cap | None = None
    best_class_only: bool = True
    vote_threshold: Annotated[float, Range(0, 1, above_low=True)] | None = None  # average the boxes that overlap so
    force_suppress: bool = False
    clip: bool = True

    @property
    def tile(self) -> Size | None:
        """The size of a tile, if images are cut into them."""
        return Size(*self.tile_size) if self.tiles and self.tile_size else None


# The keys of `Detect` that ssdc applies around a network, and that no symbol or exported graph has built in.
AROUND_THE_NETWORK = ("threshold", "tiles", "tile_size", "tile_overlap")


@dataclass(frozen=True)
class Eval:
    metric: Literal["voc", "voc07", "integral", "coco"] = "voc"
    iou: Annotated[float, Range(0, 1, above_low=True)] = 0.5
    plus_one: bool = False
    evaluate_difficult_gt: bool = False
    strict_iou: bool = False


@dataclass(frozen=True)
class Settings:
    """What was asked for. `Resolved` and `Settled` add what the compiler and the data decide."""

    data_shape: Sides | None = None
    num_classes: Classes | None = None
    seed: Annotated[int, Range(0, 2**32)] = 0
    recipe: str = "fast"
    backend: Literal["mxnet", "torch", "onnxruntime", "openvino"] | None = None
    device: Annotated[tuple[str, ...], NON_EMPTY] = ("cpu",)
    threads: Annotated[int, Range(1, 1024)] | None = None
    out: str | None = None
    overwrite: bool = False
    init: str | None = None
    resume: str | None = None
    dataset: Data = Data()
    input: Input = field(default_factory=Input)
    augment: Augment = field(default_factory=Augment)
    loss: Loss = field(default_factory=Loss)
    train: Train = Train()
    detect: Detect = Detect()
    eval: Eval = Eval()
    network: NetworkFile = field(default_factory=NetworkFile)

    @property
    def size(self) -> Size:
        return Size(*(self.data_shape or self.network.data_shape or USUAL_SIZE))

    @property
    def on_gpu(self) -> bool:
        return not self.device[0].lower().startswith("cpu")


@dataclass(frozen=True, kw_only=True)
class Resolved(Settings):
    """The settings of a compiled network."""

    data_shape: Sides = field()
    num_classes: Classes = field()


@dataclass(frozen=True, kw_only=True)
class Settled(Resolved):
    """The settings of a run that can start."""

    train: SettledTrain = field()

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """Raises the usual error for a key that is unset."""
        return typed(cls, plain(settings), "")
