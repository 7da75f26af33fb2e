"""Give each level its head, and gather the heads' predictions into the graph's two outputs."""

from collections.abc import Mapping
from dataclasses import replace

from ssdc.config.network import NetworkFile, Table
from ssdc.diagnostics import SsdcError
from ssdc.ir.build import add_layers, add_node, find_ends, name_clash
from ssdc.ir.expand import Expansion, Layer
from ssdc.ir.graph import LOGITS, OFFSETS, Graph, Level, Node
from ssdc.ir.ops import BatchNorm, Conv, L2Norm, Op, Relu, Rows
from ssdc.passes.structure import sort

# A 3x3 convolution for each role, under mxnet-ssd's names.
SSD_HEAD: Table = {
    OFFSETS: {"op": "conv", "name": "<name>_loc_pred_conv", "filters": "<offsets>", "kernel": 3, "pad": 1},
    LOGITS: {
        "op": "conv",
        "name": "<name>_cls_pred_conv",
        "filters": "<logits>",
        "kernel": 3,
        "pad": 1,
        "from": "input",
    },
}
SHARED_OWNER = "head"


def attach_heads(graph: Graph, network: NetworkFile, widths: Mapping[str, int]) -> Graph:
    """`widths` gives the numbers that each role predicts for one anchor."""
    nodes = {node.name: node for node in graph}
    expansion = Expansion(network)
    predictors: dict[str, list[str]] = {role: [] for role in widths}
    for level in graph.levels:
        for role, name in _add_head(nodes, level, expansion, widths).items():
            predictors[role].append(name)
    for role, names in predictors.items():
        output = Node(role, Rows(widths[role]), tuple(names), "network.taps", "head")
        if role in nodes:
            raise name_clash(nodes[role], output)
        nodes[role] = output
    return sort(Graph(nodes.values(), widths, graph.levels))


def shares_predictors(graph: Graph) -> bool:
    """If so, every level needs as many anchors a cell."""
    return any(node.predicts and node.owner for node in graph)


def check_heads(graph: Graph) -> Graph:
    """A head may be any layers, as long as it predicts for each anchor, and its shared weights fit every level."""
    for role in (OFFSETS, LOGITS):
        for level, predictor in zip(graph.levels, graph.predictors(role), strict=True):
            wanted = graph[level.source].shape._replace(channels=level.grid.per_cell * graph[role].shape.width)
            if predictor.shape != wanted:
                raise SsdcError(
                    "head",
                    f"on `{level.entry}`, the {role} have the shape {predictor.shape}, where the anchors need {wanted}",
                    f"network.head.{role}",
                    help=f"end it with filters: <{role}>, and keep the map's size with a stride of 1 and padding",
                )
    in_heads = [node for node in graph if node.part == "head"]
    first_uses = graph.parameters(in_heads)
    for node in in_heads:
        for parameter in graph.parameters_of(node).values():
            first = first_uses[parameter.name]
            if first.shape != parameter.shape:
                raise SsdcError(
                    "head",
                    f"the levels cannot share `{parameter.name}`",
                    node.key,
                    shown=[f"{use.node.name}: {use.shape}" for use in (first, parameter)],
                    help="give all levels as many channels and anchors, or leave out `shared` in network.head",
                )
    return graph


def _add_head(nodes: dict[str, Node], level: Level, expansion: Expansion, widths: Mapping[str, int]) -> dict[str, str]:
    """Returns the name of each role's predictor."""
    source = _add_tap_layers(nodes, level)
    filters = {role: level.grid.per_cell * width for role, width in widths.items()}
    start = len(expansion.layers)
    scope = expansion.expand_head(expansion.network.head or SSD_HEAD, source, level.name, filters)
    add_layers(nodes, [_place_on_level(layer, level) for layer in expansion.layers[start:]])
    ends = find_ends(scope, nodes)
    for role in widths:
        if role not in ends or not isinstance(nodes[ends[role]].op, Conv):
            key = f"network.head.{role}"
            remedy = f"for example, '{key}={{op:conv,filters:\"<{role}>\",kernel:1}}'"
            raise SsdcError("head", f"a head needs an entry `{role}` that ends in a conv", key, help=remedy)
        nodes[ends[role]] = replace(nodes[ends[role]], predicts=role)
    return {role: ends[role] for role in widths}


def _add_tap_layers(nodes: dict[str, Node], level: Level) -> str:
    """What a tap itself puts before the head. Returns the layer that the head reads."""
    steps: list[tuple[str, Op, str]] = []
    if level.tap.normalize:
        steps.append(("norm", L2Norm(level.tap.normalize, level.tap.fix_scale), level.name))
    if level.tap.interm_layer:
        steps.append(("inter_conv", Conv(filters=level.tap.interm_layer, kernel=(3, 3), pad=(1, 1)), ""))
        steps.append(("inter_relu", Relu(), ""))
    source = level.source
    for suffix, op, owner in steps:
        add_node(nodes, node := Node(f"{level.name}_{suffix}", op, (source,), level.key, "head", owner=owner))
        source = node.name
    return source


def _place_on_level(layer: Layer, level: Level) -> Layer:
    """Batch norm is never shared, since each level's maps have statistics of their own."""
    node = replace(layer.node, key=level.key)
    if layer.shared and not isinstance(node.op, BatchNorm):
        node = replace(node, owner=f"{SHARED_OWNER}_{node.name.removeprefix(f'{level.name}_')}")
    return layer._replace(node=node)
