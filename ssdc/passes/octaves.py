"""Run a network again on its input at half the size, a quarter and so on, with the same weights.

A shallow network that has learnt on small windows then finds large objects too, for a third more work at most.
"""

from dataclasses import replace

from ssdc.config.network import NetworkFile
from ssdc.ir.graph import INPUT, Graph, Level, Node, rewire
from ssdc.ir.ops import AvgPool
from ssdc.passes.shapes import infer_shapes


def repeat_on_octaves(graph: Graph, network: NetworkFile) -> Graph:
    factors = [2**octave for octave in range(network.octaves or 1)]
    if len(factors) == 1:
        return graph
    image, *body = (node for node in graph if node.name not in graph.outputs)
    nodes = [image, *body]
    for factor in factors[1:]:
        halve = AvgPool(kernel=(2, 2), stride=(2, 2))
        nodes.append(Node(_name(INPUT, factor), halve, (_name(INPUT, factor // 2),), "network.octaves"))
        renamed = {node.name: _name(node.name, factor) for node in graph}
        nodes += [_copy_node(rewire(node, renamed), factor) for node in body]
    for output in map(graph.__getitem__, graph.outputs):
        nodes.append(replace(output, inputs=tuple(_name(name, by) for by in factors for name in output.inputs)))
    repeated = infer_shapes(graph.with_nodes(nodes))

    levels = []
    for factor in factors:
        # The last octave has none to leave larger objects to.
        limit = network.octave_limit if factor < factors[-1] else None
        levels += [_copy_level(level, factor, limit, repeated) for level in graph.levels]
    return Graph(repeated, graph.outputs, levels)


def _name(name: str, factor: int) -> str:
    return name if factor == 1 else f"{name}_over{factor}"


def _copy_node(node: Node, factor: int) -> Node:
    return replace(node, name=_name(node.name, factor), key=_name(node.key, factor), owner=node.owner or node.name)


def _copy_level(level: Level, factor: int, limit: int | None, graph: Graph) -> Level:
    source, grid = _name(level.source, factor), level.grid
    priors = tuple(each._replace(sizes=tuple(factor * size for size in each.sizes)) for each in grid.priors)
    grid = replace(
        grid,
        priors=priors,
        cells=graph[source].shape.size,
        step=(factor * grid.step[0], factor * grid.step[1]),
        longest=limit and factor * limit,
    )
    tap = replace(level.tap, name=level.tap.name and _name(level.tap.name, factor))
    return Level(_name(level.entry, factor), source, tap, grid)
