"""Passes over the wiring alone."""

from collections.abc import Collection
from dataclasses import replace

from ssdc.config.network import NetworkFile
from ssdc.diagnostics import SsdcError
from ssdc.ir.graph import Graph
from ssdc.ir.ops import BatchNorm, Resize


def sort(graph: Graph) -> Graph:
    """Put each node after its inputs, and otherwise in the order of the file."""
    position = {node.name: index for index, node in enumerate(graph)}
    if all(position[source] < position[node.name] for node in graph for source in node.inputs):
        return graph
    import networkx as nx  # only now, since it is slow to import and most files are in order

    try:
        return graph.with_nodes([graph[name] for name in nx.lexicographical_topological_sort(graph.dag, position.get)])
    except nx.NetworkXUnfeasible:
        cycle = [(edge[0], edge[1]) for edge in nx.find_cycle(graph.dag)]
    source, reader = next(edge for edge in cycle if position[edge[0]] >= position[edge[1]])
    where = graph[reader].origin("from")
    raise SsdcError(
        "cycle",
        f"`{reader}` reads `{source}`, which depends on it",
        where,
        note=" > ".join(name for name, _ in [*cycle, cycle[0]]),
        help=f"read an earlier layer, or the one above with {where}=null",
    )


def check_extras_are_used(graph: Graph, network: NetworkFile, ends: dict[str, str]) -> None:
    """An extra may be left over by a removed tap, but one that never had a tap is a mistake."""
    removed = [ends.get(entry, entry) for entry, tap in network.taps.items() if tap is None]
    used = graph.upstream([*graph.outputs, *(name for name in removed if name in graph)])
    for entry, extra in network.extras.items():
        if extra is not None and ends[entry] not in used:
            raise SsdcError(
                "unused-extra",
                f"the extra `{entry}` feeds no tap",
                f"network.extras.{entry}",
                help=f"tap it with network.taps.{entry}.sizes=[0.9] or remove it with network.extras.{entry}=null",
            )


def drop_optional_paths(graph: Graph) -> Graph:
    """Take an optional resize out of its join if it alone needs some of the backbone.

    So a pyramid whose coarsest level has no head starts one level down, and the backbone ends sooner.
    """
    optional = {node.name for node in graph if isinstance(node.op, Resize) and node.op.optional}
    if not optional:
        return graph
    bare = _without_inputs(graph, optional)
    needed = bare.upstream(graph.outputs)
    spared = {node.name for node in graph if node.part == "backbone"} - needed
    return _without_inputs(graph, {name for name in optional if bare.upstream([name]) & spared})


def drop_unused(graph: Graph) -> Graph:
    used = graph.upstream(graph.outputs)
    return graph if len(used) == len(graph) else graph.with_nodes(node for node in graph if node.name in used)


def frozen_start(graph: Graph, trained: Collection[str]) -> Graph:
    """The nodes whose values training cannot change. Those that the rest reads are its outputs."""
    frozen = set[str]()
    for node in graph:
        learns = any(name in trained for name in graph.parameters([node]))
        learns |= isinstance(node.op, BatchNorm) and not node.op.use_global_stats
        if not learns and frozen.issuperset(node.inputs) and node.name not in graph.outputs:
            frozen.add(node.name)
    outputs = [node.name for node in graph if node.name in frozen and not frozen.issuperset(graph.dag[node.name])]
    return drop_unused(Graph(graph, outputs))


def _without_inputs(graph: Graph, names: set[str]) -> Graph:
    """Only a join can do without an input, and never without all of them."""
    nodes = []
    for node in graph:
        rest = tuple(source for source in node.inputs if source not in names)
        nodes.append(replace(node, inputs=rest) if node.op.joins and rest else node)
    return graph.with_nodes(nodes)
