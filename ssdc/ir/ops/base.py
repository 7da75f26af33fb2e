"""What every op says about itself."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import Enum, auto
from typing import Annotated, Any, ClassVar, NamedTuple

from ssdc.config.network import Side
from ssdc.config.schema import Range
from ssdc.size import Size

Pair = tuple[Side, Side]
Padding = tuple[Annotated[int, Range(0, 1024)], Annotated[int, Range(0, 1024)]]
Dims = tuple[int, ...]


class Shape(NamedTuple):
    channels: int
    height: int
    width: int

    @property
    def size(self) -> Size:
        return Size(self.height, self.width)

    def __str__(self) -> str:
        return "x".join(map(str, self))


class Reach(NamedTuple):
    """How a map lies on the input. Each pair is (y, x), in the input's pixels."""

    stride: Dims = (1, 1)
    field: Dims = (1, 1)  # all that one cell depends on
    # The part of that which it sees in detail. What comes from a coarser map tells what is around, and not where.
    sharp_field: Dims = (1, 1)


class Kind(Enum):
    """How training treats a parameter."""

    WEIGHT = auto()  # starts at random, and decays
    BIAS = auto()  # may have a rate of its own
    GAIN = auto()  # a normalisation's, which decays by `train.gamma_wd_mult`
    SHIFT = auto()
    SCALE = auto()  # an L2 norm's, which decays by `train.scale_wd_mult`
    STATISTIC = auto()  # is measured, not learnt
    UNUSED = auto()  # is only stored, as MXNet does with a fixed gamma


class Slot(NamedTuple):
    """A parameter that an op needs."""

    shape: Dims
    kind: Kind
    torch_name: str  # what PyTorch's modules, and so timm's files, call it
    start: float = 0


class ShapeError(Exception):
    """An op does not fit its inputs. `field` is at fault, and `fix` is a value that would fit."""

    def __init__(self, code: str, message: str, field: str = "", fix: object = None) -> None:
        self.code, self.message, self.field, self.fix = code, message, field, fix


@dataclass(frozen=True)
class Op:
    """The defaults suit an op that works on each cell by itself."""

    kind: ClassVar[str]
    joins: ClassVar[bool] = False  # takes several inputs

    def stated_fields(self) -> dict[str, Any]:
        """Those that are not at their defaults, by their keys in a network file."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {field.name.rstrip("_"): value for field, value in values if value != field.default}

    def references(self) -> dict[str, str]:
        """The fields that name further layers to read. Those come last among the inputs."""
        return {}

    def shape(self, *inputs: Shape) -> Shape:
        return inputs[0]

    def parameters(self, source: Shape) -> dict[str, Slot]:
        """By the suffix of their names."""
        return {}

    def reach(self, shapes: Sequence[Shape], reaches: Sequence[Reach]) -> Reach:
        """From the shapes and reaches of the inputs."""
        if len(reaches) == 1:
            return reaches[0]
        finest = max(range(len(shapes)), key=lambda index: shapes[index].size.area)
        field = tuple(map(max, *(reach.field for reach in reaches), strict=True))
        sharp_field = tuple(map(max, *(reach.sharp_field for reach in reaches), strict=True))
        return Reach(reaches[finest].stride, field, sharp_field)

    def macs(self, source: Shape, result: Shape) -> int:
        """Multiply-accumulates for one image. Work that grows only with the size of a map is not counted."""
        return 0
