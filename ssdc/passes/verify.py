"""What must hold between any two passes. A breach is a fault of ssdc's, never of the network file."""

from collections.abc import Callable, Iterator
from functools import partial

from ssdc.diagnostics import RunError
from ssdc.ir.graph import UNKNOWN, Graph, Weights
from ssdc.ir.ops import ShapeError


def verify(graph: Graph, after: Callable[..., object], weights: Weights | None = None) -> None:
    """`after` is the pass that has just run."""
    if breach := next(_find_breaches(graph, weights), None):
        name = (after.func if isinstance(after, partial) else after).__name__
        remedy = "this is a fault in ssdc; please report it with the network"
        raise RunError("internal", f"the pass `{name}` left a broken graph: {breach}", "network", help=remedy)


def _find_breaches(graph: Graph, weights: Weights | None) -> Iterator[str]:
    """Each check counts on those before it, so only the first breach may be asked for."""
    yield from _check_wiring(graph)
    yield from _check_shapes(graph)
    if weights is not None:
        yield from _check_weights(graph, weights)


def _check_wiring(graph: Graph) -> Iterator[str]:
    earlier = set[str]()
    for node in graph:
        if not earlier.issuperset(node.inputs):
            yield f"`{node.name}` reads a layer that is missing or comes later"
        earlier.add(node.name)
    for name in (*graph.outputs, *(level.source for level in graph.levels)):
        if name not in graph:
            yield f"`{name}` is an output or a tap, and is missing"


def _check_shapes(graph: Graph) -> Iterator[str]:
    for node in graph:
        if node.shape == UNKNOWN:
            continue
        try:
            shape = node.op.shape(*(graph[name].shape for name in node.inputs))
        except ShapeError as error:
            yield f"in `{node.name}`, {error.message}"
        else:
            if shape != node.shape:
                yield f"`{node.name}` is noted as {node.shape}, and gives {shape}"


def _check_weights(graph: Graph, weights: Weights) -> Iterator[str]:
    for node in graph:
        for parameter in graph.parameters_of(node).values():
            if parameter.name not in weights or weights[parameter.name].shape != parameter.shape:
                yield f"`{parameter.name}` has no weights of the shape {parameter.shape}"
