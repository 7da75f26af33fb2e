"""Lower a graph to ONNX, in standard operators."""

import math
from functools import reduce
from typing import Any

import cv2
import numpy as np
import onnx
from onnx import helper, numpy_helper

from ssdc import __version__
from ssdc.backends.walker import Lowering
from ssdc.ir import ops
from ssdc.ir.graph import INPUT, Graph, Node, Weights

OPSET, IR_VERSION = 17, 8
BATCH = "batch"
SMALLEST_SHARED = 4096  # bytes


class Builder:
    """Appends nodes to an ONNX graph. An input that is not a name becomes a constant."""

    def __init__(self, proto: onnx.GraphProto) -> None:
        self.proto = proto

    def __call__(self, op: str, *inputs: Any, name: str = "", outputs: int = 1, **attributes: Any) -> Any:
        name = name or f"{op}/{len(self.proto.node)}"
        results = [name, *(f"{name}/{index}" for index in range(1, outputs))]
        sources = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.proto.node.append(helper.make_node(op, sources, results, name, **attributes))
        return name if outputs == 1 else results

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.proto.initializer.append(numpy_helper.from_array(array, name := f"constant/{len(self.proto.initializer)}"))
        return name


def tensor_info(name: str, *shape: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [BATCH, *shape])


def share_constants(graph: onnx.GraphProto) -> None:
    """Keep one of each set of equal weights, of which octaves and shared heads have several."""
    first_names: dict[tuple[int, tuple[int, ...], bytes], str] = {}
    renamed = {}
    for tensor in graph.initializer:
        content = tensor.data_type, tuple(tensor.dims), tensor.raw_data
        if len(tensor.raw_data) >= SMALLEST_SHARED and first_names.setdefault(content, tensor.name) != tensor.name:
            renamed[tensor.name] = first_names[content]
    for place in reversed(range(len(graph.initializer))):
        if graph.initializer[place].name in renamed:
            del graph.initializer[place]
    for node in graph.node:
        node.input[:] = [renamed.get(name, name) for name in node.input]


class OnnxWriter(Lowering[str]):
    def __init__(self, graph: Graph, weights: Weights) -> None:
        super().__init__(graph)
        self._weights = weights
        self._model = helper.make_model(
            helper.make_graph([], "ssd", [], []),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="ssdc",
            producer_version=__version__,
        )
        self._emit = Builder(self._model.graph)

    def model(self) -> onnx.ModelProto:
        for name, value in zip(self.graph.outputs, self.walk(), strict=True):
            node = self.graph[name]
            is_a_table = isinstance(node.op, ops.Rows | ops.Columns)
            self._model.graph.output.append(tensor_info(value, *(node.shape.size if is_a_table else node.shape)))
        return self._model

    def _parameters(self, node: Node) -> list[np.ndarray]:
        return [self._weights[parameter.name] for parameter in self.graph.parameters_of(node).values()]

    def image(self, node: Node, op: ops.Image) -> str:
        self._model.graph.input.append(tensor_info(INPUT, *node.shape))
        return INPUT

    def conv(self, node: Node, op: ops.Convolution, source: str) -> str:
        _, groups = op.filters_and_groups(self.graph.source_shape(node))
        window = _window(op, pads=op.pad * 2, dilations=op.dilate)
        return self._emit("Conv", source, *self._parameters(node), name=node.name, group=groups, **window)

    depthwise = conv

    def batchnorm(self, node: Node, op: ops.BatchNorm, source: str) -> str:
        gamma, *rest = self._parameters(node)
        gamma = np.ones_like(gamma) if op.fix_gamma else gamma
        return self._emit("BatchNormalization", source, gamma, *rest, name=node.name, epsilon=op.eps)

    def relu(self, node: Node, op: ops.Relu, source: str) -> str:
        if op.max:
            return self._emit("Clip", source, 0.0, op.max, name=node.name)
        return self._emit("Relu", source, name=node.name)

    def layernorm(self, node: Node, op: ops.LayerNorm, source: str) -> str:
        cells = self._emit("Transpose", source, perm=(0, 2, 3, 1))
        normalised = self._emit("LayerNormalization", cells, *self._parameters(node), epsilon=op.eps)
        return self._emit("Transpose", normalised, name=node.name, perm=(0, 3, 1, 2))

    def scale(self, node: Node, op: ops.Scale, source: str) -> str:
        (gamma,) = self._parameters(node)
        return self._emit("Mul", source, gamma[:, None, None], name=node.name)

    def positions(self, node: Node, op: ops.Positions, source: str) -> str:
        (table,) = self._parameters(node)
        channels = table.T.reshape(-1, *op.size)
        resized = [cv2.resize(channel, node.shape.size.xy, interpolation=cv2.INTER_CUBIC) for channel in channels]
        return self._emit("Add", source, np.stack(resized), name=node.name)

    def tokens(self, node: Node, op: ops.Tokens, source: str) -> str:
        emit, (token, position) = self._emit, self._parameters(node)
        row = emit("Reshape", source, [0, 0, 1, -1])
        one_for_each_image = emit("Mul", emit("Slice", row, [0], [1], [3]), 0.0)
        first = emit("Add", one_for_each_image, (token + position)[:, None, None])
        return emit("Concat", first, row, name=node.name, axis=3)

    def cells(self, node: Node, op: ops.Cells, row: str, like: str) -> str:
        rest = self._emit("Slice", row, [1], [1 + node.shape.size.area], [3])
        return self._emit("Reshape", rest, [0, *node.shape], name=node.name)

    def attention(self, node: Node, op: ops.Attention, queries: str, keys: str, values: str) -> str:
        emit, (channels, height, width) = self._emit, node.shape
        depth = channels // op.heads

        def split(source: str, order: tuple[int, ...]) -> str:
            cells = emit("Reshape", emit("Transpose", source, perm=(0, 2, 3, 1)), [0, -1, op.heads, depth])
            return emit("Transpose", cells, perm=order)

        products = emit("MatMul", split(queries, (0, 2, 1, 3)), split(keys, (0, 2, 3, 1)))
        shares = emit("Softmax", emit("Mul", products, depth**-0.5), axis=-1)
        attended = emit("Transpose", emit("MatMul", shares, split(values, (0, 2, 1, 3))), perm=(0, 2, 1, 3))
        cells = emit("Reshape", attended, [0, height, width, channels])
        return emit("Transpose", cells, name=node.name, perm=(0, 3, 1, 2))

    def sigmoid(self, node: Node, op: ops.Sigmoid, source: str) -> str:
        return self._emit("Sigmoid", source, name=node.name)

    def silu(self, node: Node, op: ops.Silu, source: str) -> str:
        return self._emit("Mul", source, self._emit("Sigmoid", source), name=node.name)

    def hardsigmoid(self, node: Node, op: ops.HardSigmoid, source: str) -> str:
        return self._emit("HardSigmoid", source, name=node.name, alpha=1 / 6, beta=0.5)

    def hardswish(self, node: Node, op: ops.HardSwish, source: str) -> str:
        return self._emit("HardSwish", source, name=node.name)

    def gelu(self, node: Node, op: ops.Gelu, source: str) -> str:
        emit = self._emit  # opset 17 has no Gelu, and runtimes know this spelling of it
        doubled_gate = emit("Add", emit("Erf", emit("Div", source, math.sqrt(2))), 1.0)
        return emit("Mul", emit("Mul", source, doubled_gate), 0.5, name=node.name)

    def max_pool(self, node: Node, op: ops.Pool, source: str) -> str:
        if op.global_:
            return self._emit("GlobalMaxPool", source, name=node.name)
        return self._emit("MaxPool", source, name=node.name, **_window(op, pads=op.pad * 2, ceil_mode=int(op.ceil)))

    def avg_pool(self, node: Node, op: ops.Pool, source: str) -> str:
        if op.global_:
            return self._emit("GlobalAveragePool", source, name=node.name)
        # Runtimes disagree on what a rounded-up window divides by, unless the padding is part of the input.
        if any(op.pad):
            source = self._emit("Pad", source, [0, 0, *op.pad] * 2)
        return self._emit("AveragePool", source, name=node.name, **_window(op, ceil_mode=int(op.ceil)))

    def add(self, node: Node, op: ops.Add, *sources: str) -> str:
        return reduce(lambda total, source: self._emit("Add", total, source), sources)

    def multiply(self, node: Node, op: ops.Multiply, *sources: str) -> str:
        return reduce(lambda product, source: self._emit("Mul", product, source), sources)

    def slice(self, node: Node, op: ops.Slice, source: str) -> str:
        return self._emit("Slice", source, [op.start], [op.stop], [1], name=node.name)

    def resize(self, node: Node, op: ops.Resize, source: str, *like: str) -> str:
        emit, shape = self._emit, self.graph.source_shape(node)
        if not (times := op.repeats(shape, node.shape)):
            rows = emit("Gather", source, op.copied_cells(shape.height, node.shape.height), axis=2)
            return emit("Gather", rows, op.copied_cells(shape.width, node.shape.width), name=node.name, axis=3)
        rounding: dict[str, Any] = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        repeated = emit("Resize", source, "", [1.0, 1.0, times, times], name=node.name, mode="nearest", **rounding)
        fits = node.shape.size == (times * shape.height, times * shape.width)
        return repeated if fits else emit("Slice", repeated, [0, 0], node.shape.size, [2, 3])

    def depth_to_space(self, node: Node, op: ops.DepthToSpace, source: str) -> str:
        return self._emit("DepthToSpace", source, name=node.name, blocksize=op.factor, mode="CRD")

    def concat(self, node: Node, op: ops.Concat, *sources: str) -> str:
        return self._emit("Concat", *sources, name=node.name, axis=1)

    def l2norm(self, node: Node, op: ops.L2Norm, source: str) -> str:
        emit = self._emit
        length = emit("Sqrt", emit("Add", emit("ReduceSum", emit("Mul", source, source), [1]), op.eps))
        scale = op.scale if op.fixed else self._parameters(node)[0]
        return emit("Mul", emit("Div", source, length), scale, name=node.name)

    def rows(self, node: Node, op: ops.Rows, *maps: str) -> str:
        cells = [self._emit("Transpose", source, perm=(0, 2, 3, 1)) for source in maps]
        tables = [self._emit("Reshape", each, [0, -1, op.width]) for each in cells]
        return self._emit("Concat", *tables, name=node.name, axis=1)

    def columns(self, node: Node, op: ops.Columns, table: str) -> str:
        return self._emit("Slice", table, [op.start], [op.stop], [2], name=node.name)


def _window(op: ops.Convolution | ops.Pool, **more: object) -> dict[str, Any]:
    return {"kernel_shape": op.kernel, "strides": op.stride, **more}
