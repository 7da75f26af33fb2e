"""Bind symbols to devices, and move images in."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ssdc.backends.mxnet.library import mx
from ssdc.backends.mxnet.symbol import SymbolWriter
from ssdc.backends.protocol import Device
from ssdc.diagnostics import RunError
from ssdc.ir.graph import Graph, Weights


@contextmanager
def failures_explained() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # `simple_bind` raises a plain one in place of an MXNetError
        reason = str(error).strip().rpartition("\n")[2]
        if re.search("out of memory|alloc", reason, re.IGNORECASE):
            raise MemoryError(reason) from None
        raise RunError("mxnet", f"MXNet failed: {reason}", "backend", help="try backend=torch") from None


def context(device: Device) -> Any:
    return mx.Context(device.kind, device.number)


def symbol_json(graph: Graph, inputs: tuple[str, ...] = (), writer_class: type[SymbolWriter] = SymbolWriter) -> str:
    """The graph's outputs as a function of the image, or of the nodes named in `inputs`."""
    writer = writer_class(graph)
    return writer.to_json(writer.walk({name: writer.variable(name) for name in inputs}))


@failures_explained()
def bind(
    symbol: str, weights: Weights, device: Device, shapes: Mapping[str, tuple[int, ...]], gradients: Any = "null"
) -> Any:
    """With no gradients, MXNet fuses convolutions with the layers behind them."""
    executor = mx.sym.load_json(symbol).simple_bind(context(device), grad_req=gradients, **shapes)
    for name, array in (executor.arg_dict | executor.aux_dict).items():
        if name not in shapes:
            array[:] = weights[name]
    return executor
