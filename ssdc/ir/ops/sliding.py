"""Ops that slide a window over a map: convolutions and pools."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ssdc.config.network import Channels
from ssdc.ir.ops.base import Dims, Kind, Op, Padding, Pair, Reach, Shape, ShapeError, Slot


@dataclass(frozen=True, kw_only=True)
class Convolution(Op):
    kernel: Pair
    stride: Pair = (1, 1)
    pad: Padding = (0, 0)
    dilate: Pair = (1, 1)
    bias: bool = True

    def filters_and_groups(self, source: Shape) -> tuple[int, int]:
        raise NotImplementedError

    @property
    def extent(self) -> Dims:
        """The cells that the kernel spans."""
        return tuple((kernel - 1) * dilation + 1 for kernel, dilation in zip(self.kernel, self.dilate, strict=True))

    def shape(self, *inputs: Shape) -> Shape:
        (source,) = inputs
        filters, groups = self.filters_and_groups(source)
        if source.channels % groups or filters % groups:
            message = f"{groups} groups do not divide both {source.channels} input channels and {filters} filters"
            raise ShapeError("groups", message, "groups", math.gcd(source.channels, filters, groups))
        return Shape(filters, *_count_positions(source, self.extent, self.stride, self.pad))

    def parameters(self, source: Shape) -> dict[str, Slot]:
        filters, groups = self.filters_and_groups(source)
        slots = {"weight": Slot((filters, source.channels // groups, *self.kernel), Kind.WEIGHT, "weight")}
        if self.bias:
            slots["bias"] = Slot((filters,), Kind.BIAS, "bias")
        return slots

    def reach(self, shapes: Sequence[Shape], reaches: Sequence[Reach]) -> Reach:
        return _widen(reaches[0], self.extent, self.stride)

    def macs(self, source: Shape, result: Shape) -> int:
        return math.prod(self.parameters(source)["weight"].shape) * result.size.area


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
        size = _count_positions(source, self.kernel, self.stride, self.pad, self.ceil)
        for cells, stride, length, pad in zip(size, self.stride, source.size, self.pad, strict=True):
            if (cells - 1) * stride >= length + pad:
                raise ShapeError("padding", "rounding up adds a window that holds only padding", "ceil", False)
        return Shape(source.channels, *size)

    def reach(self, shapes: Sequence[Shape], reaches: Sequence[Reach]) -> Reach:
        if self.global_:
            whole = shapes[0].size
            return _widen(reaches[0], whole, whole)._replace(sharp_field=reaches[0].sharp_field)
        return _widen(reaches[0], self.kernel, self.stride)


class MaxPool(Pool):
    kind = "max_pool"


class AvgPool(Pool):
    """The average counts the padding, as MXNet's does."""

    kind = "avg_pool"


def _count_positions(source: Shape, extent: Dims, stride: Dims, pad: Dims, ceil: bool = False) -> Dims:
    spare = [length + 2 * margin - span for length, span, margin in zip(source.size, extent, pad, strict=True)]
    if min(spare) < 0:
        message = f"a {extent[0]}x{extent[1]} kernel does not fit the {source.size} input"
        raise ShapeError("kernel-too-large", message, "pad")
    rounded = math.ceil if ceil else math.floor
    return tuple(1 + rounded(room / step) for room, step in zip(spare, stride, strict=True))


def _widen(before: Reach, extent: Dims, step: Dims) -> Reach:
    down, across = (extent[0] - 1) * before.stride[0], (extent[1] - 1) * before.stride[1]
    return Reach(
        stride=(before.stride[0] * step[0], before.stride[1] * step[1]),
        field=(before.field[0] + down, before.field[1] + across),
        sharp_field=(before.sharp_field[0] + down, before.sharp_field[1] + across),
    )
