"""What a vision transformer needs besides convolutions and norms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from ssdc.config.network import Channels
from ssdc.ir.ops.base import Kind, Op, Pair, Reach, Shape, ShapeError, Slot


@dataclass(frozen=True)
class Attention(Op):
    """Every cell attends to every other. The inputs are the queries, the keys and the values."""

    kind = "attention"
    joins = True
    heads: Channels

    def shape(self, *inputs: Shape) -> Shape:
        if len(inputs) != 3 or len(set(inputs)) > 1:
            raise ShapeError("shape-mismatch", "attention needs three inputs of one shape", "from")
        channels = inputs[0].channels
        if channels % self.heads:
            fitting = max(heads for heads in range(1, self.heads) if channels % heads == 0)
            raise ShapeError("channels", f"{self.heads} heads do not divide {channels} channels", "heads", fitting)
        return inputs[0]

    def reach(self, shapes: Sequence[Shape], reaches: Sequence[Reach]) -> Reach:
        return _see_all(shapes[0], super().reach(shapes, reaches))

    def macs(self, source: Shape, result: Shape) -> int:
        return 2 * source.channels * source.size.area**2


@dataclass(frozen=True)
class Positions(Op):
    """Adds a learnt vector to each cell. The table has `size` cells, row by row, and is resized bicubically."""

    kind = "positions"
    sharpness: ClassVar[float] = -0.75  # of the cubic, as in PyTorch and OpenCV
    size: Pair

    def parameters(self, source: Shape) -> dict[str, Slot]:
        return {"table": Slot((self.size[0] * self.size[1], source.channels), Kind.SHIFT, "weight")}


class Tokens(Op):
    """A class token and then the map's cells, as one row. The token is the sum of two learnt vectors."""

    kind = "tokens"

    def shape(self, *inputs: Shape) -> Shape:
        (source,) = inputs
        return Shape(source.channels, 1, 1 + source.size.area)

    def parameters(self, source: Shape) -> dict[str, Slot]:
        shape = (source.channels,)
        return {"token": Slot(shape, Kind.SHIFT, "token"), "position": Slot(shape, Kind.SHIFT, "position")}


@dataclass(frozen=True)
class Cells(Op):
    """A row of `Tokens` as a map again, of the size of the layer that it is `like`. The class token is dropped."""

    kind = "cells"
    like: str

    def references(self) -> dict[str, str]:
        return {"like": self.like}

    def shape(self, *inputs: Shape) -> Shape:
        row, like = inputs
        if row.size != (1, 1 + like.size.area):
            raise ShapeError(
                "shape-mismatch", "`cells` needs the `tokens` of a map of the size that it is like", "like"
            )
        return like._replace(channels=row.channels)

    def reach(self, shapes: Sequence[Shape], reaches: Sequence[Reach]) -> Reach:
        return _see_all(shapes[1], reaches[1])


class Scale(Op):
    """A learnt factor for each channel."""

    kind = "scale"

    def parameters(self, source: Shape) -> dict[str, Slot]:
        return {"gamma": Slot((source.channels,), Kind.GAIN, "weight", start=1)}


def _see_all(shape: Shape, before: Reach) -> Reach:
    whole = (cells * stride for cells, stride in zip(shape.size, before.stride, strict=True))
    field = tuple(map(max, before.field, whole, strict=True))
    return Reach(before.stride, field, sharp_field=field)
