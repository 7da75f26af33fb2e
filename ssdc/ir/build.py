"""Build the graph of a network: wire its layers by name, and find its taps."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from ssdc.config.network import ANCHOR_FORMS, NetworkFile, Tap
from ssdc.config.schema import spell, typed
from ssdc.diagnostics import SsdcError, nearest, suggest
from ssdc.ir.expand import Expansion, Fields, Layer, Reference, Scope, Wire
from ssdc.ir.graph import INPUT, Graph, Level, Node
from ssdc.ir.ops import Image
from ssdc.size import Size


def build(network: NetworkFile, size: Size) -> tuple[Graph, dict[str, str]]:
    """The graph of a network whose variants are resolved, and the node that each top-level key stands for."""
    expansion = Expansion(network)
    scope = expansion.expand_body()
    nodes = {INPUT: Node(INPUT, Image(size), key="data_shape")}
    add_layers(nodes, expansion.layers)
    ends = find_ends(scope, nodes)
    levels = [_make_level(network, entry, ends, nodes) for entry, tap in network.taps.items() if tap is not None]
    return Graph(nodes.values()).with_levels(_with_chosen(levels, network.levels)), ends


def add_node(nodes: dict[str, Node], node: Node) -> None:
    if node.name in nodes:
        raise name_clash(node, nodes[node.name])
    nodes[node.name] = node


def add_layers(nodes: dict[str, Node], layers: list[Layer]) -> None:
    """All are named before any is wired, since a layer may read one that comes later."""
    for layer in layers:
        add_node(nodes, layer.node)
    for layer in layers:
        nodes[layer.node.name] = replace(layer.node, inputs=_find_inputs(layer, nodes))


def find_ends(scope: Scope, names: Collection[str]) -> dict[str, str]:
    """The last node of each entry."""
    return {key: next(_resolve(wires, names)) for key, wires in scope.items()}


def name_clash(node: Node, earlier: Node) -> SsdcError:
    where = node.origin("name")
    if node.key != earlier.key:
        unique = f"{node.key.rpartition('.')[2]}_b"
    else:
        unique = "<name>_layer<n>" if node.part == "head" else "layer_<n>"
    return SsdcError(
        "name-clash",
        f"two layers are called `{node.name}`",
        where,
        note=f"the first comes from {earlier.key}, the second from {node.key}",
        help=f"set {where}={unique}",
    )


def _find_inputs(layer: Layer, names: Collection[str]) -> tuple[str, ...]:
    node, sources = layer.node, tuple(_resolve(layer.sources, names))
    if len(sources) > 1 and not node.op.joins:
        where = node.origin("from")
        raise SsdcError(
            "inputs",
            f"`{node.name}` is a {node.op.kind}, which takes one input, not {len(sources)}",
            where,
            help=f"join them with an add or a concat first, or set {where}={sources[0]}",
        )
    return (*sources, *_resolve(layer.references, names))


def _resolve(wires: Iterable[Wire], names: Collection[str]) -> Iterator[str]:
    for wire in wires:
        if not isinstance(wire, Reference):
            yield wire
        elif wire.name in wire.scope:
            yield from _resolve(wire.scope[wire.name], names)
        elif wire.name in names:
            yield wire.name
        else:
            raise SsdcError(
                "unknown-layer",
                f"there is no key or layer `{wire.name}`",
                wire.key,
                help=suggest(wire.name, [*wire.scope, *names], wire.key + "={}"),
            )


def _with_chosen(levels: list[Level], chosen: Collection[str] | None) -> list[Level]:
    """Make the taps that are not chosen optional, and the others not."""
    if chosen is None:
        return levels
    entries = [level.entry for level in levels]
    for entry in chosen:
        if entry not in entries:
            remedy = f"choose among {', '.join(entries)}"
            raise SsdcError("unknown-layer", f"there is no tap `{entry}`", "network.levels", help=remedy)
    return [replace(level, tap=replace(level.tap, optional=level.entry not in chosen)) for level in levels]


def _make_level(network: NetworkFile, entry: str, ends: dict[str, str], names: Collection[str]) -> Level:
    key = f"network.taps.{entry}"
    source = ends.get(entry, entry)
    if source not in names:
        close = nearest(entry, [*ends, *names])
        tap = spell(network.taps[entry])
        raise SsdcError(
            "unknown-layer",
            f"there is no layer `{entry}` to tap",
            key,
            note=(f"the nearest are {', '.join(close)}; " if close else "") + "`ssdc inspect --layers` lists them all",
            help=(f"use network.taps.{close[0]}={tap} in its place, or " if close else "") + f"drop it with {key}=null",
        )
    has_anchors = any(network.taps[entry].get(form) is not None for form in ANCHOR_FORMS)
    left_out = ("size_range", "max_size", *ANCHOR_FORMS) if has_anchors else ("size_range",)
    shared = {name: value for name, value in network.tap_defaults.items() if name not in left_out}
    fields = Fields.at("network.tap_defaults", shared) | Fields.at(key, network.taps[entry])
    return Level(entry, source, typed(Tap, fields.values, key, lambda name: fields.keys.get(name, f"{key}.{name}")))
