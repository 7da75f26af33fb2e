"""What must hold between any two passes. A breach is a fault of ssdc's, never of the network file."""

from collections.abc import Iterator
from typing import Any

from ssdc.diagnostics import RunError
from ssdc.ir.graph import UNKNOWN, Graph, Weights
from ssdc.ir.ops import ShapeError


def verify(graph: Graph, after: Any, weights: Weights | None = None) -> None:
    """`after` is the pass that has just run."""
    breach = next(_find_breaches(graph, weights), None)
    if breach:
        name = getattr(after, "func", after).__name__
        message = f"the pass `{name}` left a broken graph: {breach}"
        raise RunError(
            "internal", message, "network", help="this is a fault in ssdc; please report it with the network"
        )


def _find_breaches(graph: Graph, weights: Weights | None) -> Iterator[str]:
    earlier = set[str]()
    for node in graph:
        if not earlier.issuperset(node.inputs):
            yield f"`{node.name}` reads a layer that is missing or comes later"
        earlier.add(node.name)
        if node.shape != UNKNOWN:
            try:
                shape = node.op.shape(*(graph[name].shape for name in node.inputs))
            except ShapeError as error:
                yield f"in `{node.name}`, {error.message}"
            if shape != node.shape:
                yield f"`{node.name}` is noted as {node.shape}, and gives {shape}"
    for name in (*graph.outputs, *(level.source for level in graph.levels)):
        if name not in graph:
            yield f"`{name}` is an output or a tap, and is missing"
    if weights is not None:
        for node in graph:
            for parameter in graph.parameters_of(node).values():
                if parameter.name not in weights or weights[parameter.name].shape != parameter.shape:
                    yield f"`{parameter.name}` has no weights of the shape {parameter.shape}"
