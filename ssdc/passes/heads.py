"""Attach the multibox heads, under mxnet-ssd's names."""

from ssdc.ir.build import name_clash
from ssdc.ir.graph import Graph, Node
from ssdc.ir.ops import Conv, L2Norm, Op, Relu, Rows

OFFSETS, LOGITS = "offsets", "logits"


def attach_heads(graph: Graph, offsets_per_anchor: int, scores_per_anchor: int) -> Graph:
    nodes = {node.name: node for node in graph}

    def add(name: str, op: Op, inputs: list[str], key: str, prefix: str = "") -> str:
        node = Node(name, op, tuple(inputs), key, "head", prefix=prefix)
        if name in nodes:
            raise name_clash(*((node, nodes[name]) if key != "network.taps" else (nodes[name], node)))
        nodes[name] = node
        return name

    def conv(filters: int) -> Conv:
        return Conv(filters=filters, kernel=(3, 3), pad=(1, 1))

    offsets, logits = [], []
    for level in graph.levels:
        name, tap, source, key = level.name, level.tap, level.source, level.key
        if tap.normalize:
            source = add(f"{name}_norm", L2Norm(tap.normalize, tap.fix_scale), [source], key, prefix=name)
        if tap.interm_layer:
            source = add(f"{name}_inter_conv", conv(tap.interm_layer), [source], key)
            source = add(f"{name}_inter_relu", Relu(), [source], key)
        offsets.append(add(f"{name}_loc_pred_conv", conv(level.grid.per_cell * offsets_per_anchor), [source], key))
        logits.append(add(f"{name}_cls_pred_conv", conv(level.grid.per_cell * scores_per_anchor), [source], key))
    add(OFFSETS, Rows(offsets_per_anchor), offsets, "network.taps")
    add(LOGITS, Rows(scores_per_anchor), logits, "network.taps")
    return Graph(nodes.values(), [OFFSETS, LOGITS], graph.levels)
