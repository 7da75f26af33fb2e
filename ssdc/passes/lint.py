"""Find what compiles but is probably not what was meant."""

import itertools
import logging

from ssdc.config.network import NetworkFile
from ssdc.config.schema import spell
from ssdc.ir.graph import Graph
from ssdc.ir.ops import Convolution

log = logging.getLogger(__name__)
MOST_UNUSED = 1 / 3


def lint(graph: Graph, whole: Graph, network: NetworkFile) -> None:
    """`whole` is the graph as it was written, with every layer and every optional tap."""
    taps = [(level, graph[level.source]) for level in graph.levels if graph[level.source].part == "backbone"]
    for (first, a), (second, b) in itertools.pairwise(taps):
        if a.stride == b.stride:
            log.warning(
                "%s and %s both have stride %d, so they see the same scale; tap the ends of two stages",
                first.key,
                second.key,
                a.stride[0],
            )
    weighted = [node for node in whole if node.part == "backbone" and isinstance(node.op, Convolution)]
    # A block may hold layers that only some of its uses read; those lead nowhere and do not count.
    built = whole.upstream([next(node.name for node in reversed(list(whole)) if node.part == "backbone")])
    tapped = whole.upstream(whole.outputs)
    unused = [node for node in weighted if node.name in built and node.name not in tapped]
    total = sum(node.name in built for node in weighted)
    if len(unused) > MOST_UNUSED * total:
        log.warning(
            "%d of the backbone's %d convolutions, from %s on, feed no tap and are dropped; tap a later layer",
            len(unused),
            total,
            unused[0].name,
        )
    if network.legacy:
        log.info("%s is kept for old checkpoints; new work is better off with network=%s", network.name, network.legacy)
    elif network.tested_sizes and graph.size not in [(side, side) for side in network.tested_sizes]:
        log.info("%s is tested at data_shape %s, not at %dx%d", network.name, spell(network.tested_sizes), *graph.size)
