"""Passes that change a graph and its weights together. They work on copies; stored weights keep their names."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ssdc.config.network import Input
from ssdc.ir.graph import INPUT, Graph, Node, Weights, rewired
from ssdc.ir.ops import BatchNorm, Columns, Conv, Convolution, Rows
from ssdc.passes.heads import LOGITS, OFFSETS
from ssdc.passes.shapes import infer_shapes


def for_inference(graph: Graph, weights: Weights, normalization: Input) -> tuple[Graph, Weights]:
    graph, weights = embed_input(graph, weights, normalization)
    graph, weights = fold_batchnorm(graph, weights)
    return merge_heads(graph, weights)


def for_training(
    graph: Graph, weights: Weights, normalization: Input, trained: Collection[str]
) -> tuple[Graph, Weights]:
    graph, weights = embed_input(graph, weights, normalization)
    return fold_batchnorm(graph, weights, spare=trained)


def embed_input(graph: Graph, weights: Weights, normalization: Input) -> tuple[Graph, Weights]:
    """Make the graph take RGB pixels from 0 to 255, so that no backend has to normalise them."""
    image, *rest = graph
    steps, added = [image], {}
    if normalization.order == "BGR":
        steps.append(Node("data.bgr", Conv(filters=3, kernel=(1, 1), bias=False), (INPUT,), "input.order"))
        added["data.bgr_weight"] = np.eye(3)[::-1].reshape(3, 3, 1, 1)
    scaling = BatchNorm(use_global_stats=True)
    steps.append(Node("data.scaled", scaling, (steps[-1].name,), "input"))
    added |= {
        "data.scaled_gamma": 1 / (255 * np.array(normalization.std)),
        "data.scaled_beta": np.zeros(3),
        "data.scaled_moving_mean": 255 * np.array(normalization.mean),
        "data.scaled_moving_var": np.full(3, 1 - scaling.eps),
    }
    nodes = [*steps, *(rewired(node, {INPUT: steps[-1].name}) for node in rest)]
    weights = weights | {name: value.astype(np.float32) for name, value in added.items()}
    return infer_shapes(graph.with_nodes(nodes)), weights


def freeze_statistics(graph: Graph, names: Collection[str]) -> Graph:
    return graph.with_nodes(
        replace(node, op=replace(node.op, use_global_stats=True))
        if isinstance(node.op, BatchNorm) and node.name in names
        else node
        for node in graph
    )


def fold_batchnorm(graph: Graph, weights: Weights, spare: Collection[str] = ()) -> tuple[Graph, Weights]:
    """Fold each batch norm into the convolution that only it reads, unless either has a parameter in `spare`."""
    nodes, weights, folded = {node.name: node for node in graph}, dict(weights), {}
    for norm in graph:
        conv = graph[norm.inputs[0]] if norm.inputs else norm
        if not (isinstance(norm.op, BatchNorm) and isinstance(conv.op, Convolution)):
            continue
        names = [parameter.name for node in (conv, norm) for parameter in graph.parameters_of(node)]
        if graph.dag.out_degree(conv.name) > 1 or any(name in spare for name in names):
            continue
        gamma, beta, mean, variance = (weights.pop(parameter.name) for parameter in graph.parameters_of(norm))
        scale = (1 if norm.op.fix_gamma else gamma) / np.sqrt(variance + np.float32(norm.op.eps))
        weights[f"{conv.name}_weight"] = weights[f"{conv.name}_weight"] * scale[:, None, None, None]
        weights[f"{conv.name}_bias"] = (weights.get(f"{conv.name}_bias", 0) - mean) * scale + beta
        nodes[conv.name] = replace(conv, op=replace(conv.op, bias=True))
        folded[nodes.pop(norm.name).name] = conv.name
    levels = [replace(level, source=folded.get(level.source, level.source)) for level in graph.levels]
    return Graph((rewired(node, folded) for node in nodes.values()), graph.outputs, levels), weights


def merge_heads(graph: Graph, weights: Weights) -> tuple[Graph, Weights]:
    """One convolution a level gives both offsets and logits, so its map is read and transposed once."""
    nodes, weights = {node.name: node for node in graph}, dict(weights)
    offsets, logits = nodes.pop(OFFSETS), nodes.pop(LOGITS)
    for level, kept, dropped in zip(graph.levels, offsets.inputs, logits.inputs, strict=True):
        for role in ("weight", "bias"):
            pair = [weights.pop(f"{name}_{role}") for name in (kept, dropped)]
            by_anchor = [array.reshape(level.grid.per_cell, -1, *array.shape[1:]) for array in pair]
            weights[f"{kept}_{role}"] = np.concatenate(by_anchor, axis=1).reshape(-1, *pair[0].shape[1:])
        filters = nodes[kept].shape.channels + nodes.pop(dropped).shape.channels
        nodes[kept] = replace(nodes[kept], op=Conv(filters=filters, kernel=(3, 3), pad=(1, 1)))
    split, width = offsets.shape.width, offsets.shape.width + logits.shape.width
    both = replace(offsets, name="heads.rows", op=Rows(width))
    tail = [
        replace(offsets, op=Columns(0, split), inputs=(both.name,)),
        replace(logits, op=Columns(split, width), inputs=(both.name,)),
    ]
    return infer_shapes(graph.with_nodes([*nodes.values(), both, *tail])), weights
