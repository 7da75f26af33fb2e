"""Build the graph of a network: wire its layers by name, and find its taps."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from ssdc.config.network import ANCHOR_FORMS, Network, Tap
from ssdc.config.schema import spell, typed
from ssdc.diagnostics import SsdcError, nearest, suggest
from ssdc.ir.expand import Expansion, Fields, Reference, Source
from ssdc.ir.graph import INPUT, Graph, Level, Node
from ssdc.ir.ops import Image


def build(network: Network, size: tuple[int, int]) -> tuple[Graph, dict[str, str]]:
    """The graph of a network whose variants are resolved, and the node that each top-level key stands for."""
    expansion = Expansion(network)
    nodes = {INPUT: Node(INPUT, Image(size), key="data_shape")}
    for node, _ in expansion.layers:
        if node.name in nodes:
            raise name_clash(node, nodes[node.name])
        nodes[node.name] = node
    for node, sources in expansion.layers:
        nodes[node.name] = replace(node, inputs=_inputs(node, sources, nodes))
    ends = {key: next(_resolve(sources, nodes)) for key, sources in expansion.scope.items()}
    levels = [_level(network, entry, ends, nodes) for entry, tap in network.taps.items() if tap is not None]
    return Graph(nodes.values(), [level.source for level in levels], levels), ends


def name_clash(node: Node, earlier: Node) -> SsdcError:
    where = node.origin("name")
    return SsdcError(
        "name-clash",
        f"two layers are called `{node.name}`",
        where,
        note=f"the first comes from {earlier.key}, the second from {node.key}",
        help=f"set {where}={'layer_<n>' if node.key == earlier.key else node.key.rpartition('.')[2] + '_b'}",
    )


def _inputs(node: Node, sources: list[Source], names: Collection[str]) -> tuple[str, ...]:
    inputs = tuple(_resolve(sources, names))
    if len(inputs) > 1 and not node.op.joins:
        where = node.origin("from")
        raise SsdcError(
            "inputs",
            f"`{node.name}` is a {node.op.kind}, which takes one input, not {len(inputs)}",
            where,
            help=f"join them with an add or a concat first, or set {where}={inputs[0]}",
        )
    return inputs


def _resolve(sources: list[Source], names: Collection[str]) -> Iterator[str]:
    for source in sources:
        if not isinstance(source, Reference):
            yield source
        elif source.name in source.scope:
            yield from _resolve(source.scope[source.name], names)
        elif source.name in names:
            yield source.name
        else:
            raise SsdcError(
                "unknown-layer",
                f"there is no key or layer `{source.name}`",
                source.key,
                help=suggest(source.name, [*source.scope, *names], source.key + "={}"),
            )


def _level(network: Network, entry: str, ends: dict[str, str], names: Collection[str]) -> Level:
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
