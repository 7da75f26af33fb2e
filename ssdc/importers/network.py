"""From another tool's SSD to a network file, and to the weights under that network's names."""

from typing import Any

from ssdc.diagnostics import SsdcError, count
from ssdc.importers import heads, layers
from ssdc.importers.foreign import Entry, Layer, Ssd
from ssdc.ir.graph import Graph, Weights
from ssdc.passes.heads import SSD_HEAD
from ssdc.size import Size

USUALLY_SHARED = ("variance", "clip", "flip", "offset", "img_size", "img_h", "img_w")


def describe(ssd: Ssd, size: Size) -> tuple[dict[str, Any], dict[str, Layer]]:
    """The network file's content, and the layer that each of its nodes stands for."""
    levels, head = heads.arrange(ssd.heads)
    backbone, extras, names = layers.tables([level.source for level in levels])
    theirs = {name: layer for layer, name in names.items()}
    taps: dict[str, Entry] = {}
    taken: set[str] = set()
    for level in levels:
        source = names[level.source]
        prefix = layers.unique(level.head.name or source, taken)
        taps[source] = ({} if prefix == source else {"name": prefix}) | level.head.anchors | level.tap
        theirs |= {f"{prefix}_{suffix}": layer for suffix, layer in level.layers.items()}
    tables = {
        "backbone": backbone,
        "extras": extras,
        "head": {} if head == SSD_HEAD else head,
        "tap_defaults": _take_defaults(list(taps.values())),
        "taps": taps,
    }
    return {"name": ssd.name, "data_shape": list(size)} | {key: table for key, table in tables.items() if table}, theirs


def check_predictors(graph: Graph, theirs: dict[str, Layer]) -> None:
    """Ours have the width that the anchors and classes call for, and so must theirs."""
    for role in graph.outputs:
        for level, ours in zip(graph.levels, graph.predictors(role), strict=True):
            if (layer := theirs[ours.name]).shape != ours.shape:
                anchors = count(level.grid.per_cell, "anchor")
                message = f"`{layer.name}` gives {layer.shape} {role}, where {anchors} a cell need {ours.shape}"
                raise SsdcError("mismatch", message)


def gather_weights(graph: Graph, theirs: dict[str, Layer]) -> Weights:
    return {
        parameter.name: theirs[node.name].values[word]
        for node in graph
        for word, parameter in graph.parameters_of(node).items()
    }


def _take_defaults(taps: list[Entry]) -> Entry:
    """Move out the fields on which all taps agree."""
    defaults = {key: taps[0][key] for key in USUALLY_SHARED if key in taps[0]}
    defaults = {key: value for key, value in defaults.items() if all(tap.get(key) == value for tap in taps)}
    for tap in taps:
        for key in defaults:
            del tap[key]
    return defaults
