"""Passes over the wiring alone."""

import networkx as nx

from ssdc.config.network import Network
from ssdc.diagnostics import SsdcError
from ssdc.ir.graph import Graph


def sort(graph: Graph) -> Graph:
    """Put each node after its inputs, and otherwise in the order of the file."""
    position = {node.name: index for index, node in enumerate(graph)}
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


def check_extras_are_used(graph: Graph, network: Network, ends: dict[str, str]) -> None:
    """An extra may be left over by a removed tap, but one that never had a tap is a mistake."""
    removed = [ends.get(entry, entry) for entry, tap in network.taps.items() if tap is None]
    used = graph.upstream([*graph.outputs, *(name for name in removed if name in graph.dag)])
    for entry, extra in network.extras.items():
        if extra is not None and ends[entry] not in used:
            raise SsdcError(
                "unused-extra",
                f"the extra `{entry}` feeds no tap",
                f"network.extras.{entry}",
                help=f"tap it with network.taps.{entry}.sizes=[0.9] or remove it with network.extras.{entry}=null",
            )


def drop_unused(graph: Graph) -> Graph:
    used = graph.upstream(graph.outputs)
    return graph.with_nodes(node for node in graph if node.name in used)
