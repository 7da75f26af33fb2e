"""One class per op: its fields, its shape, what it sees, what it costs and its parameters."""

from ssdc.ir.ops.base import Dims, Kind, Op, Padding, Pair, Reach, Shape, ShapeError, Slot
from ssdc.ir.ops.elementwise import Add, Gelu, HardSigmoid, HardSwish, Multiply, Relu, Sigmoid, Silu
from ssdc.ir.ops.layout import Columns, Concat, DepthToSpace, Image, Resize, Rows, Slice
from ssdc.ir.ops.norms import BatchNorm, L2Norm, LayerNorm
from ssdc.ir.ops.sliding import AvgPool, Conv, Convolution, Depthwise, MaxPool, Pool
from ssdc.ir.ops.transformer import Attention, Cells, Positions, Scale, Tokens

__all__ = [
    "LAYERS", "Add", "Attention", "AvgPool", "BatchNorm", "Cells", "Columns", "Concat", "Conv", "Convolution",
    "DepthToSpace", "Depthwise", "Dims", "Gelu", "HardSigmoid", "HardSwish", "Image", "Kind", "L2Norm", "LayerNorm",
    "MaxPool", "Multiply", "Op", "Padding", "Pair", "Pool", "Positions", "Reach", "Relu", "Resize", "Rows", "Scale",
    "Shape", "ShapeError", "Sigmoid", "Silu", "Slice", "Slot", "Tokens",
]  # fmt: skip

# The ops that a network file may name.
LAYERS: dict[str, type[Op]] = {
    op.kind: op
    for op in (
        *(Conv, Depthwise, MaxPool, AvgPool),
        *(BatchNorm, LayerNorm),
        *(Relu, Sigmoid, Silu, HardSigmoid, HardSwish, Gelu, Add, Multiply),
        *(Concat, Slice, Resize, DepthToSpace),
        *(Attention, Positions, Tokens, Cells, Scale),
    )
}
