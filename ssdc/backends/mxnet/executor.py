"""Bind symbols to devices, and move images in."""

from collections.abc import Mapping
from typing import Any

from ssdc.backends.mxnet.library import mx
from ssdc.backends.mxnet.symbol import Symbol, SymbolWriter
from ssdc.backends.protocol import Device
from ssdc.ir.graph import Graph, Node, Weights
from ssdc.ir.ops import Convolution


def context(device: Device) -> Any:
    return mx.Context(device.kind, device.number)


class TrainingWriter(SymbolWriter):
    """Sends each head's gradient back in the plain memory layout.

    oneDNN may give a narrow head another blocked layout than the backbone's. Every batch norm below the tap would then
    fall back to a reference kernel that is many times slower.
    """

    def conv(self, node: Node, op: Convolution, source: Symbol) -> Symbol:
        if node.part == "head":
            source = self.emit("slice_axis", f"{node.name}_plain", source, axis=0, begin=0, end=None)
        return super().conv(node, op, source)


def symbol_json(graph: Graph, inputs: tuple[str, ...] = (), writer_class: type[SymbolWriter] = SymbolWriter) -> str:
    """The graph's outputs as a function of the image, or of the nodes named in `inputs`."""
    writer = writer_class(graph)
    return writer.to_json(writer.walk({name: writer.variable(name) for name in inputs}))


def bind(
    symbol: str, weights: Weights, device: Device, shapes: Mapping[str, tuple[int, ...]], gradients: Any = "null"
) -> Any:
    """With no gradients, MXNet fuses convolutions with the layers behind them."""
    executor = mx.sym.load_json(symbol).simple_bind(context(device), grad_req=gradients, **shapes)
    for name, array in (executor.arg_dict | executor.aux_dict).items():
        if name not in shapes:
            array[:] = weights[name]
    return executor
