"""What a vision transformer needs besides convolutions and norms. Its tokens are the cells of a map."""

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
        joined = super().reach(shapes, reaches)
        whole = tuple(cells * stride for cells, stride in zip(shapes[0].size, joined.stride, strict=True))
        field = tuple(map(max, joined.field, whole))
        return Reach(joined.stride, field, sharp_field=field)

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


class Scale(Op):
    """A learnt factor for each channel."""

    kind = "scale"

    def parameters(self, source: Shape) -> dict[str, Slot]:
        return {"gamma": Slot((source.channels,), Kind.GAIN, "weight", start=1)}
