"""Write a graph as MXNet's symbol JSON, without importing MXNet."""

import json
from typing import Any, NamedTuple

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

    def _parameters(self, node: Node) -> list[Symbol]:
        return [self.variable(p.name, **self._hints(p)) for p in self.graph.parameters_of(node)]

    def _hints(self, parameter: Parameter) -> dict[str, object]:
        op, hints = parameter.node.op, dict[str, object]()
        if isinstance(op, ops.L2Norm):
            hints = {"shape": parameter.shape, "init": json.dumps(["constant", {"value": op.scale}])}
        elif parameter.is_statistic or (parameter.role == "bias" and parameter.node.part != "backbone"):
            hints = {"init": json.dumps(["constant", {"value": float(parameter.role == "moving_var")}])}
        if self._recipe:
            rate, decay = self._recipe.multipliers(parameter.role, parameter.node.part == "backbone")
            hints |= {"lr_mult": rate} if rate != 1 else {}
            hints |= {"wd_mult": decay} if parameter.role == "scale" else {}
        return hints

    def image(self, node: Node, op: ops.Image) -> Symbol:
        return self.variable(node.name)

    def conv(self, node: Node, op: ops.Convolution, source: Symbol) -> Symbol:
        filters, groups = op.filters_and_groups(self.graph.source_shape(node))
        window = {"kernel": op.kernel, "stride": op.stride, "pad": op.pad, "dilate": op.dilate}
        weights = {"num_filter": filters, "num_group": groups, "no_bias": not op.bias}
        return self.emit("Convolution", node.name, source, *self._parameters(node), **window, **weights)

    depthwise = conv

    def batchnorm(self, node: Node, op: ops.BatchNorm, source: Symbol) -> Symbol:
        return self.emit("BatchNorm", node.name, source, *self._parameters(node), **vars(op))

    def relu(self, node: Node, op: ops.Relu, source: Symbol) -> Symbol:
        if op.max:
            return self.emit("clip", node.name, source, a_min=0.0, a_max=op.max)
        return self.emit("Activation", node.name, source, act_type="relu")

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
