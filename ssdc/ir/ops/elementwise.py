"""Activations, sums and products."""

from dataclasses import dataclass

from ssdc.config.schema import Positive
from ssdc.ir.ops.base import Op, Shape, ShapeError


@dataclass(frozen=True)
class Relu(Op):
    kind = "relu"
    max: Positive | None = None


class Sigmoid(Op):
    kind = "sigmoid"


class Silu(Op):
    """x times its sigmoid."""

    kind = "silu"


class HardSigmoid(Op):
    """x / 6 + 1/2, clipped to between 0 and 1."""

    kind = "hardsigmoid"


class HardSwish(Op):
    """x times its hard sigmoid."""

    kind = "hardswish"


class Gelu(Op):
    """The exact one, through the error function."""

    kind = "gelu"


class Add(Op):
    kind = "add"
    joins = True

    def shape(self, *inputs: Shape) -> Shape:
        if len(set(inputs)) > 1:
            raise ShapeError("shape-mismatch", "an add needs inputs of one shape", "from")
        return inputs[0]


class Multiply(Op):
    """An axis of length 1 is repeated to fit the other inputs."""

    kind = "multiply"
    joins = True

    def shape(self, *inputs: Shape) -> Shape:
        axes = list(zip(*inputs, strict=True))
        if any(len(set(lengths) - {1}) > 1 for lengths in axes):
            raise ShapeError("shape-mismatch", "a multiply needs each axis to be of one length, or of 1", "from")
        return Shape(*map(max, axes))
