"""Infer each node's shape, stride and receptive field."""

from dataclasses import replace

from ssdc.config.schema import spell
from ssdc.diagnostics import SsdcError
from ssdc.ir.graph import Graph, Node
from ssdc.ir.ops import Conv, ShapeError


class Collapse(SsdcError):
    """A map is too small for the layer that reads it. The pipeline adds the remedies, which need whole compiles."""

    node: Node


def infer_shapes(graph: Graph) -> Graph:
    done: dict[str, Node] = {}
    for node in graph:
        sources = [done[name] for name in node.inputs]
        shapes = [source.shape for source in sources]
        try:
            shape = node.op.shape(*shapes)
        except ShapeError as error:
            raise _explain(error, node, done) from None
        reach = node.op.reach(shapes, [source.reach for source in sources])
        unchanged = (shape, reach) == (node.shape, node.reach)
        done[node.name] = node if unchanged else replace(node, shape=shape, reach=reach)
    return graph.with_nodes(done.values())


def _explain(error: ShapeError, node: Node, done: dict[str, Node]) -> SsdcError:
    sources = [done[name] for name in node.inputs]
    if error.code == "kernel-too-large":
        sides = [min(earlier.shape.size) for earlier in _trace_path(sources[0], done)]
        shrinking = " > ".join(map(str, list(dict.fromkeys(sides))[-5:]))
        entry = node.key.rpartition(".")[2]
        collapse = Collapse(
            error.code, f"{error.message} of `{entry}`", node.key, note=f"the maps shrink {shrinking} before this layer"
        )
        collapse.node = node
        return collapse
    where = node.origin(error.field)
    fix = f"set {where}={spell(error.fix)}"
    if error.code == "shape-mismatch":
        fix = _suggest_match(node, sources, done)
    return SsdcError(
        error.code,
        f"in `{node.name}`, {error.message}",
        node.key,
        shown=[f"{source.name}: {source.shape}" for source in sources],
        help=fix,
    )


def _suggest_match(node: Node, sources: list[Node], done: dict[str, Node]) -> str:
    if len(sources) == 2 and sources[0].shape.size == sources[1].shape.size:
        for source, other in (sources, sources[::-1]):
            conv = next((n for n in reversed(_trace_path(source, done)) if isinstance(n.op, Conv)), None)
            if conv and conv.key == node.key and conv.shape.channels == source.shape.channels:
                return f"set {conv.origin('filters')}={other.shape.channels}"
    return f"give the branches the same stride, padding and filters, or read one with {node.origin('from')}=null"


def _trace_path(node: Node, done: dict[str, Node]) -> list[Node]:
    """The path from the image to `node`, along first inputs."""
    chain = [node]
    while chain[-1].inputs:
        chain.append(done[chain[-1].inputs[0]])
    return chain[::-1]
