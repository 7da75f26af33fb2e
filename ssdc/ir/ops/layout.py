"""Ops that only move numbers about."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from ssdc.config.network import Channels
from ssdc.config.schema import Natural, Range
from ssdc.ir.ops.base import Dims, Op, Pair, Reach, Shape, ShapeError

Factor = Annotated[int, Range(1, 64)]


@dataclass(frozen=True)
class Image(Op):
    kind = "image"
    size: Pair

    def shape(self, *inputs: Shape) -> Shape:
        return Shape(3, *self.size)

    def reach(self, shapes: Sequence[Shape], reaches: Sequence[Reach]) -> Reach:
        return Reach()


class Concat(Op):
    kind = "concat"
    joins = True

    def shape(self, *inputs: Shape) -> Shape:
        if len({source.size for source in inputs}) > 1:
            raise ShapeError("shape-mismatch", "a concat needs inputs of one height and width", "from")
        return inputs[0]._replace(channels=sum(source.channels for source in inputs))


@dataclass(frozen=True, kw_only=True)
class Slice(Op):
    """The channels from `start` up to, and without, `stop`."""

    kind = "slice"
    start: Natural = 0
    stop: Channels

    def shape(self, *inputs: Shape) -> Shape:
        (source,) = inputs
        if self.stop > source.channels:
            raise ShapeError("slice", f"there are only {source.channels} channels", "stop", source.channels)
        if self.start >= self.stop:
            raise ShapeError("slice", "the slice is empty", "start", 0)
        return source._replace(channels=self.stop - self.start)


@dataclass(frozen=True)
class Resize(Op):
    """Each cell copies the nearest one. The map grows by `factor`, or takes the size of the layer that it is `like`."""

    kind = "resize"
    factor: Factor | None = None
    like: str | None = None
    optional: bool = False  # left out of its join, if it alone needs some of the backbone

    def references(self) -> dict[str, str]:
        return {"like": self.like} if self.like else {}

    def shape(self, *inputs: Shape) -> Shape:
        source = inputs[0]
        if self.like and not self.factor:
            return inputs[-1]._replace(channels=source.channels)
        if self.factor and not self.like:
            return Shape(source.channels, source.height * self.factor, source.width * self.factor)
        raise ShapeError("resize", "a resize needs either `factor` or `like`", "factor", None if self.like else 2)

    def reach(self, shapes: Sequence[Shape], reaches: Sequence[Reach]) -> Reach:
        stride = _refine(reaches[0].stride, self.factor) if self.factor else reaches[-1].stride
        return Reach(stride, reaches[0].field, sharp_field=stride)

    @staticmethod
    def copied_cells(before: int, after: int) -> list[int]:
        """Along one axis, the old cell that each new one copies."""
        return [cell * before // after for cell in range(after)]

    @classmethod
    def repeats(cls, source: Shape, result: Shape) -> int | None:
        """How often each cell is repeated, if that and cutting off the far edges is all it takes, which is quicker."""
        times = math.ceil(result.height / source.height)
        for before, after in zip(source.size, result.size, strict=True):
            if cls.copied_cells(before, after) != [cell // times for cell in range(after)]:
                return None
        return times


@dataclass(frozen=True)
class DepthToSpace(Op):
    """Each run of `factor` x `factor` channels becomes a square of cells, as in PyTorch's pixel shuffle."""

    kind = "depth_to_space"
    factor: Factor = 2

    def shape(self, *inputs: Shape) -> Shape:
        (source,) = inputs
        channels, left_over = divmod(source.channels, self.factor**2)
        if left_over:
            fitting = max(factor for factor in range(1, self.factor) if source.channels % factor**2 == 0)
            message = f"{source.channels} channels do not divide into squares of {self.factor}"
            raise ShapeError("channels", message, "factor", fitting)
        return Shape(channels, source.height * self.factor, source.width * self.factor)

    def reach(self, shapes: Sequence[Shape], reaches: Sequence[Reach]) -> Reach:
        stride = _refine(reaches[0].stride, self.factor)
        return Reach(stride, reaches[0].field, sharp_field=stride)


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


def _refine(stride: Dims, factor: int) -> Dims:
    """Strides are whole pixels, so one that the factor does not divide is rounded."""
    return tuple(max(1, round(length / factor)) for length in stride)
