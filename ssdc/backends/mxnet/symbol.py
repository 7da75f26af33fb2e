"""Write a graph as MXNet's symbol JSON, without importing MXNet."""

import itertools
import json
from typing import Any, NamedTuple

from ssdc.backends.updating import rule_for
from ssdc.backends.walker import Lowering
from ssdc.config.settings import Train
from ssdc.ir import ops
from ssdc.ir.graph import Graph, Node, Parameter


class Symbol(NamedTuple):
    node: int
    output: int = 0


class SymbolWriter(Lowering[Symbol]):
    def __init__(self, graph: Graph, recipe: Train | None = None) -> None:
        """A `recipe` gives the parameters their multipliers, for training in stock MXNet."""
        super().__init__(graph)
        self._recipe = recipe
        self._nodes: list[dict[str, Any]] = []
        self._variables: dict[str, Symbol] = {}

    def to_json(self, outputs: list[Symbol]) -> str:
        nodes = ",\n".join(f"    {json.dumps(node)}" for node in self._nodes)
        rest = {
            "arg_nodes": [index for index, node in enumerate(self._nodes) if node["op"] == "null"],
            "heads": [[*output, 0] for output in outputs],
            "attrs": {"mxnet_version": ["int", 10901]},
        }
        return f'{{\n  "nodes": [\n{nodes}\n  ],\n  {json.dumps(rest)[1:-1]}\n}}\n'

    def emit(self, op: str, name: str, *inputs: Symbol, **attributes: object) -> Symbol:
        texts = {key: str(value).removesuffix(".0") for key, value in attributes.items()}
        self._nodes.append({"op": op, "name": name, "attrs": texts, "inputs": [[*source, 0] for source in inputs]})
        return Symbol(len(self._nodes) - 1)

    def variable(self, name: str, **attributes: object) -> Symbol:
        return self.emit("null", name, **{f"__{key}__": value for key, value in attributes.items()})

    def concatenate(self, name: str, inputs: list[Symbol], axis: int) -> Symbol:
        return self.emit("Concat", name, *inputs, dim=axis, num_args=len(inputs))

    def parameter(self, parameter: Parameter, **hints: object) -> Symbol:
        """One variable, however many nodes share it."""
        if parameter.name not in self._variables:
            self._variables[parameter.name] = self.variable(parameter.name, **self._hints(parameter) | hints)
        return self._variables[parameter.name]

    def _parameters(self, node: Node) -> list[Symbol]:
        return [self.parameter(parameter) for parameter in self.graph.parameters_of(node).values()]

    def _hints(self, parameter: Parameter) -> dict[str, object]:
        """What stock MXNet cannot tell from a parameter's name and its uses."""
        hints, kind = dict[str, object](), parameter.kind
        is_strange = isinstance(parameter.node.op, ops.L2Norm | ops.Scale | ops.Positions | ops.Tokens)
        if is_strange:
            hints["shape"] = parameter.shape
        added_bias = kind is ops.Kind.BIAS and parameter.node.part != "backbone"
        if added_bias or is_strange or kind is ops.Kind.STATISTIC:
            hints["init"] = json.dumps(["constant", {"value": float(parameter.slot.start)}])
        if self._recipe:
            rule = rule_for(parameter, self._recipe)
            if rule.rate != 1:
                hints["lr_mult"] = rule.rate
            if kind is ops.Kind.SCALE:
                hints["wd_mult"] = rule.decay
        return hints

    def image(self, node: Node, op: ops.Image) -> Symbol:
        return self.variable(node.name)

    def conv(self, node: Node, op: ops.Convolution, source: Symbol) -> Symbol:
        return self.emit("Convolution", node.name, source, *self._parameters(node), **self.describe_conv(node, op))

    def depthwise(self, node: Node, op: ops.Depthwise, source: Symbol) -> Symbol:
        return self.conv(node, op, source)

    def describe_conv(self, node: Node, op: ops.Convolution) -> dict[str, object]:
        filters, groups = op.filters_and_groups(self.graph.source_shape(node))
        window = {"kernel": op.kernel, "stride": op.stride, "pad": op.pad, "dilate": op.dilate}
        return window | {"num_filter": filters, "num_group": groups, "no_bias": not op.bias}

    def batchnorm(self, node: Node, op: ops.BatchNorm, source: Symbol) -> Symbol:
        return self.emit("BatchNorm", node.name, source, *self._parameters(node), **vars(op))

    def relu(self, node: Node, op: ops.Relu, source: Symbol) -> Symbol:
        if op.max:
            return self.emit("clip", node.name, source, a_min=0.0, a_max=op.max)
        return self.emit("Activation", node.name, source, act_type="relu")

    def layernorm(self, node: Node, op: ops.LayerNorm, source: Symbol) -> Symbol:
        return self.emit("LayerNorm", node.name, source, *self._parameters(node), axis=1, eps=op.eps)

    def scale(self, node: Node, op: ops.Scale, source: Symbol) -> Symbol:
        factors = self.emit("Reshape", f"{node.name}_factors", *self._parameters(node), shape=(1, -1, 1, 1))
        return self.emit("broadcast_mul", node.name, source, factors)

    def positions(self, node: Node, op: ops.Positions, source: Symbol) -> Symbol:
        table = self.emit("Reshape", f"{node.name}_grid", *self._parameters(node), shape=(*op.size, -1))
        for axis, before, after in zip(("rows", "columns"), op.size, node.shape.size, strict=True):
            # Each turn resizes the first axis and moves it to the end, so the channels end up in front.
            table = self._resize_cubically(f"{node.name}_{axis}", table, before, after)
        batch = self.emit("expand_dims", f"{node.name}_batch", table, axis=0)
        return self.emit("broadcast_add", node.name, source, batch)

    def _resize_cubically(self, name: str, table: Symbol, before: int, after: int) -> Symbol:
        """A product with a matrix of weights, worked out in the symbol, which can hold no table of constants."""
        numbers = itertools.count()

        def emit(op: str, *inputs: Symbol, **attributes: object) -> Symbol:
            return self.emit(op, f"{name}_{next(numbers)}", *inputs, **attributes)

        def polynomial(variable: Symbol, *coefficients: float) -> Symbol:
            total = emit("zeros_like", variable)
            for coefficient in coefficients:
                total = emit("_plus_scalar", emit("elemwise_mul", total, variable), scalar=coefficient)
            return total

        old_cells = emit("_arange", start=-2, stop=before + 2)  # with those past the edges, which repeat them
        new_cells = polynomial(emit("_arange", start=0.5, stop=after), before / after, -0.5)
        distance = emit("abs", emit("broadcast_sub", emit("expand_dims", old_cells, axis=1), new_cells))
        # Keys's kernel has a near and a far piece, and each is zero where the other begins.
        a = ops.Positions.sharpness
        near = polynomial(emit("clip", distance, a_min=0, a_max=1), a + 2, -a - 3, 0, 1)
        far = polynomial(emit("clip", distance, a_min=1, a_max=2), a, -5 * a, 8 * a, -4 * a)
        weights = emit("BlockGrad", emit("elemwise_add", near, far))
        extended = emit("take", table, emit("BlockGrad", old_cells), mode="clip")
        return emit("dot", extended, weights, transpose_a=True)

    def tokens(self, node: Node, op: ops.Tokens, source: Symbol) -> Symbol:
        name = node.name
        row = self.emit("Reshape", f"{name}_row", source, shape=(0, 0, 1, -1))
        token = self.emit("elemwise_add", f"{name}_sum", *self._parameters(node))
        token = self.emit("Reshape", f"{name}_cell", token, shape=(1, -1, 1, 1))
        first = self.emit("broadcast_like", f"{name}_first", token, row, lhs_axes=(0,), rhs_axes=(0,))
        return self.concatenate(name, [first, row], axis=3)

    def cells(self, node: Node, op: ops.Cells, row: Symbol, like: Symbol) -> Symbol:
        rest = self.emit("slice_axis", f"{node.name}_row", row, axis=3, begin=1, end=None)
        return self.emit("Reshape", node.name, rest, shape=(0, *node.shape))

    def attention(self, node: Node, op: ops.Attention, *sources: Symbol) -> Symbol:
        name, depth = node.name, node.shape.channels // op.heads
        queries, keys, values = (
            self.emit("Reshape", f"{name}_{role}", source, shape=(-1, depth, node.shape.size.area))
            for role, source in zip(("queries", "keys", "values"), sources, strict=True)
        )
        queries = self.emit("_mul_scalar", f"{name}_scaled", queries, scalar=depth**-0.5)
        products = self.emit("batch_dot", f"{name}_products", queries, keys, transpose_a=True)
        shares = self.emit("softmax", f"{name}_shares", products, axis=-1)
        attended = self.emit("batch_dot", f"{name}_heads", values, shares, transpose_b=True)
        return self.emit("Reshape", name, attended, shape=(-1, *node.shape))

    def sigmoid(self, node: Node, op: ops.Sigmoid, source: Symbol) -> Symbol:
        return self.emit("Activation", node.name, source, act_type="sigmoid")

    def silu(self, node: Node, op: ops.Silu, source: Symbol) -> Symbol:
        gate = self.emit("Activation", f"{node.name}_gate", source, act_type="sigmoid")
        return self.emit("elemwise_mul", node.name, source, gate)

    def hardsigmoid(self, node: Node, op: ops.HardSigmoid, source: Symbol) -> Symbol:
        return self.emit("hard_sigmoid", node.name, source, alpha=1 / 6, beta=0.5)

    def hardswish(self, node: Node, op: ops.HardSwish, source: Symbol) -> Symbol:
        gate = self.emit("hard_sigmoid", f"{node.name}_gate", source, alpha=1 / 6, beta=0.5)
        return self.emit("elemwise_mul", node.name, source, gate)

    def gelu(self, node: Node, op: ops.Gelu, source: Symbol) -> Symbol:
        return self.emit("LeakyReLU", node.name, source, act_type="gelu")

    def max_pool(self, node: Node, op: ops.Pool, source: Symbol) -> Symbol:
        window = {"kernel": op.kernel, "stride": op.stride, "pad": op.pad}
        shape = {"global_pool": True, "kernel": (1, 1)} if op.global_ else window
        rounding = "full" if op.ceil else "valid"
        return self.emit("Pooling", node.name, source, **shape, pool_type=op.kind[:3], pooling_convention=rounding)

    avg_pool = max_pool

    def add(self, node: Node, op: ops.Add, *sources: Symbol) -> Symbol:
        if len(sources) == 1:
            return sources[0]
        if len(sources) == 2:
            return self.emit("elemwise_add", node.name, *sources)
        return self.emit("add_n", node.name, *sources, num_args=len(sources))

    def multiply(self, node: Node, op: ops.Multiply, product: Symbol, *factors: Symbol) -> Symbol:
        for index, factor in enumerate(factors, 1):
            name = node.name if index == len(factors) else f"{node.name}_{index}"
            product = self.emit("broadcast_mul", name, product, factor)
        return product

    def slice(self, node: Node, op: ops.Slice, source: Symbol) -> Symbol:
        return self.emit("slice_axis", node.name, source, axis=1, begin=op.start, end=op.stop)

    def resize(self, node: Node, op: ops.Resize, source: Symbol, *like: Symbol) -> Symbol:
        shape, (height, width) = self.graph.source_shape(node), node.shape.size
        if not (times := op.repeats(shape, node.shape)):
            rows = self._copy_cells(f"{node.name}_rows", source, 2, shape.height, height)
            return self._copy_cells(node.name, rows, 3, shape.width, width)
        fits = (height, width) == (times * shape.height, times * shape.width)
        name = node.name if fits else f"{node.name}_repeated"
        repeated = self.emit("UpSampling", name, source, scale=times, sample_type="nearest", num_args=1)
        return repeated if fits else self.emit("Crop", node.name, repeated, h_w=(height, width), num_args=1)

    def _copy_cells(self, name: str, source: Symbol, axis: int, before: int, after: int) -> Symbol:
        """`Resize.copied_cells`, worked out in the symbol, which can hold no table of constants."""
        multiples = self.emit("_arange", f"{name}_multiples", start=0, stop=after * before, step=before)
        cells = self.emit("floor", f"{name}_cells", self.emit("_div_scalar", f"{name}_places", multiples, scalar=after))
        return self.emit("take", name, source, self.emit("BlockGrad", f"{name}_fixed", cells), axis=axis)

    def depth_to_space(self, node: Node, op: ops.DepthToSpace, source: Symbol) -> Symbol:
        """MXNet's own operator takes the channels in another order."""
        unfolded = (0, node.shape.channels, op.factor, op.factor, *self.graph.source_shape(node).size)
        squares = self.emit("Reshape", f"{node.name}_squares", source, shape=unfolded)
        spread = self.emit("transpose", f"{node.name}_spread", squares, axes=(0, 1, 4, 2, 5, 3))
        return self.emit("Reshape", node.name, spread, shape=(0, *node.shape))

    def concat(self, node: Node, op: ops.Concat, *sources: Symbol) -> Symbol:
        return self.concatenate(node.name, list(sources), axis=1)

    def l2norm(self, node: Node, op: ops.L2Norm, source: Symbol) -> Symbol:
        unit = self.emit("L2Normalization", node.name, source, mode="channel", eps=op.eps)
        if op.fixed:
            return self.emit("_mul_scalar", f"{node.name}_scaled", unit, scalar=op.scale)
        return self.emit("broadcast_mul", f"{node.name}_scaled", *self._parameters(node), unit)

    def rows(self, node: Node, op: ops.Rows, *maps: Symbol) -> Symbol:
        flat = [
            self.emit("Flatten", f"{name}_flat", self.emit("transpose", f"{name}_cells", source, axes=(0, 2, 3, 1)))
            for name, source in zip(node.inputs, maps, strict=True)
        ]
        joined = self.concatenate(f"{node.name}_flat", flat, axis=1)
        return self.emit("Reshape", node.name, joined, shape=(0, -1, op.width))

    def columns(self, node: Node, op: ops.Columns, table: Symbol) -> Symbol:
        return self.emit("slice_axis", node.name, table, axis=2, begin=op.start, end=op.stop)
