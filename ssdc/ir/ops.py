"""One class per op: its fields, its shape rule and its parameters."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar, NamedTuple

from ssdc.config.network import Channels, Side
from ssdc.config.schema import Positive, Range, Share

Pair = tuple[Side, Side]
Padding = tuple[Annotated[int, Range(0, 1024)], Annotated[int, Range(0, 1024)]]
Dims = tuple[int, ...]


class Shape(NamedTuple):
    channels: int
    height: int
    width: int

    def __str__(self) -> str:
        return "x".join(map(str, self))


class ShapeError(Exception):
    """An op does not fit its inputs. `field` is at fault, and `fix` is a value that would fit."""

    def __init__(self, code: str, message: str, field: str = "", fix: object = None) -> None:
        self.code, self.message, self.field, self.fix = code, message, field, fix


@dataclass(frozen=True)
class Op:
    kind: ClassVar[str]
    joins: ClassVar[bool] = False  # takes several inputs

    def shape(self, *inputs: Shape) -> Shape:
        return inputs[0]

    def parameters(self, source: Shape) -> dict[str, Dims]:
        """The shape of each parameter, by the suffix of its name."""
        return {}

    def window(self, source: Shape) -> tuple[Dims, Dims]:
        """The extent that one output sees, and the step between outputs, in cells of the input."""
        return (1, 1), (1, 1)


@dataclass(frozen=True)
class Image(Op):
    kind = "image"
    size: Pair

    def shape(self, *inputs: Shape) -> Shape:
        return Shape(3, *self.size)


@dataclass(frozen=True, kw_only=True)
class Convolution(Op):
    kernel: Pair
    stride: Pair = (1, 1)
    pad: Padding = (0, 0)
    dilate: Pair = (1, 1)
    bias: bool = True

    def filters_and_groups(self, source: Shape) -> tuple[int, int]:
        raise NotImplementedError

    def shape(self, *inputs: Shape) -> Shape:
        (source,) = inputs
        filters, groups = self.filters_and_groups(source)
        if source.channels % groups or filters % groups:
            message = f"{groups} groups do not divide both {source.channels} input channels and {filters} filters"
            raise ShapeError("groups", message, "groups", math.gcd(source.channels, filters, groups))
        return Shape(filters, *_slide(source, *self.window(source), self.pad))

    def parameters(self, source: Shape) -> dict[str, Dims]:
        filters, groups = self.filters_and_groups(source)
        weight: dict[str, Dims] = {"weight": (filters, source.channels // groups, *self.kernel)}
        return weight | {"bias": (filters,)} if self.bias else weight

    def window(self, source: Shape) -> tuple[Dims, Dims]:
        return tuple((k - 1) * d + 1 for k, d in zip(self.kernel, self.dilate, strict=True)), self.stride


@dataclass(frozen=True, kw_only=True)
class Conv(Convolution):
    kind = "conv"
    filters: Channels
    groups: Channels = 1

    def filters_and_groups(self, source: Shape) -> tuple[int, int]:
        return self.filters, self.groups


@dataclass(frozen=True, kw_only=True)
class Depthwise(Convolution):
    kind = "depthwise"

    def filters_and_groups(self, source: Shape) -> tuple[int, int]:
        return source.channels, source.channels


@dataclass(frozen=True)
class BatchNorm(Op):
    kind = "batchnorm"
    eps: Positive = 1e-5
    momentum: Share = 0.9  # the share of the old statistics that is kept
    fix_gamma: bool = False
    use_global_stats: bool = False

    def parameters(self, source: Shape) -> dict[str, Dims]:
        return dict.fromkeys(("gamma", "beta", "moving_mean", "moving_var"), (source.channels,))


@dataclass(frozen=True)
class Relu(Op):
    kind = "relu"
    max: Positive | None = None


@dataclass(frozen=True)
class Pool(Op):
    kernel: Pair = (2, 2)
    stride: Pair = (1, 1)
    pad: Padding = (0, 0)
    ceil: bool = False
    global_: bool = False

    def shape(self, *inputs: Shape) -> Shape:
        (source,) = inputs
        if self.global_:
            return Shape(source.channels, 1, 1)
        if any(pad > kernel // 2 for pad, kernel in zip(self.pad, self.kernel, strict=True)):
            raise ShapeError("padding", "a pool's padding is over half its kernel", "pad", min(self.kernel) // 2)
        size = _slide(source, self.kernel, self.stride, self.pad, self.ceil)
        for cells, stride, length, pad in zip(size, self.stride, source[1:], self.pad, strict=True):
            if (cells - 1) * stride >= length + pad:
                raise ShapeError("padding", "rounding up adds a window that holds only padding", "ceil", False)
        return Shape(source.channels, *size)

    def window(self, source: Shape) -> tuple[Dims, Dims]:
        return (source[1:], source[1:]) if self.global_ else (self.kernel, self.stride)


class MaxPool(Pool):
    kind = "max_pool"


class AvgPool(Pool):
    """The average counts the padding, as MXNet's does."""

    kind = "avg_pool"


class Add(Op):
    kind = "add"
    joins = True

    def shape(self, *inputs: Shape) -> Shape:
        if len(set(inputs)) > 1:
            raise ShapeError("shape-mismatch", "an add needs inputs of one shape", "from")
        return inputs[0]


class Concat(Op):
    kind = "concat"
    joins = True

    def shape(self, *inputs: Shape) -> Shape:
        if len({source[1:] for source in inputs}) > 1:
            raise ShapeError("shape-mismatch", "a concat needs inputs of one height and width", "from")
        return inputs[0]._replace(channels=sum(source.channels for source in inputs))


@dataclass(frozen=True)
class L2Norm(Op):
    """Unit length over the channels at each position, times a scale per channel."""

    kind = "l2norm"
    eps: ClassVar[float] = 1e-10
    scale: float
    fixed: bool = False

    def parameters(self, source: Shape) -> dict[str, Dims]:
        return {} if self.fixed else {"scale": (1, source.channels, 1, 1)}


@dataclass(frozen=True)
class Rows(Op):
    """Head maps as one table, with a row of `width` numbers per anchor, by level, row, column and anchor."""

    kind = "rows"
    joins = True
    width: int

    def shape(self, *inputs: Shape) -> Shape:
        return Shape(1, sum(map(math.prod, inputs)) // self.width, self.width)


@dataclass(frozen=True)
class Columns(Op):
    """Some columns of a `Rows` table."""

    kind = "columns"
    start: int
    stop: int

    def shape(self, *inputs: Shape) -> Shape:
        return inputs[0]._replace(width=self.stop - self.start)


# The ops that a network file may name.
LAYERS: dict[str, type[Op]] = {op.kind: op for op in (Conv, Depthwise, BatchNorm, Relu, MaxPool, AvgPool, Add, Concat)}


def _slide(source: Shape, kernel: Dims, stride: Dims, pad: Dims, ceil: bool = False) -> Dims:
    spare = [length + 2 * p - k for length, k, p in zip(source[1:], kernel, pad, strict=True)]
    if min(spare) < 0:
        message = f"a {kernel[0]}x{kernel[1]} kernel does not fit the {source.height}x{source.width} input"
        raise ShapeError("kernel-too-large", message, "pad")
    return tuple(1 + (room + (s - 1) * ceil) // s for room, s in zip(spare, stride, strict=True))
