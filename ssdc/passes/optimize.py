"""Passes that change a graph and its weights together. They work on copies; stored weights keep their names."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from ssdc.config.network import Input
from ssdc.ir.graph import INPUT, LOGITS, OFFSETS, Graph, Node, Weights, rewire
from ssdc.ir.ops import BatchNorm, Columns, Conv, Convolution, Rows
from ssdc.passes.shapes import infer_shapes
from ssdc.passes.verify import verify

Rewrite = Callable[[Graph, Weights], tuple[Graph, Weights]]


def for_inference(graph: Graph, weights: Weights, normalization: Input) -> tuple[Graph, Weights]:
    return _run([partial(embed_input, normalization=normalization), fold_batchnorm, merge_heads], graph, weights)


def for_training(
    graph: Graph, weights: Weights, normalization: Input, trained: Collection[str]
) -> tuple[Graph, Weights]:
    rewrites = [partial(embed_input, normalization=normalization), partial(fold_batchnorm, spare=trained)]
    return _run(rewrites, graph, weights)


def _run(rewrites: Iterable[Rewrite], graph: Graph, weights: Weights) -> tuple[Graph, Weights]:
    for rewrite in rewrites:
        graph, weights = rewrite(graph, weights)
        verify(graph, rewrite, weights)
    return graph, weights


def embed_input(graph: Graph, weights: Weights, normalization: Input) -> tuple[Graph, Weights]:
    """Make the graph take RGB pixels from 0 to 255, so that no backend has to normalise them."""
    image, *rest = graph
    steps = [image]
    added: Weights = {}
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
    nodes = [*steps, *(rewire(node, {INPUT: steps[-1].name}) for node in rest)]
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
    nodes, changed, renamed = {node.name: node for node in graph}, {}, {}
    for norm in graph:
        if not isinstance(norm.op, BatchNorm):
            continue
        conv = graph[norm.inputs[0]]
        if not isinstance(conv.op, Convolution) or not graph.has_one_reader(conv):
            continue
        if any(name in spare for name in graph.parameters([conv, norm])):
            continue
        own, statistics = _values_of(conv, graph, weights), _values_of(norm, graph, weights)
        gamma = 1 if norm.op.fix_gamma else statistics["gamma"]
        scale = gamma / np.sqrt(statistics["moving_var"] + np.float32(norm.op.eps))
        # A convolution that shared its weights has its own from now on.
        nodes[conv.name] = folded = replace(conv, op=replace(conv.op, bias=True), owner="")
        parameters = graph.parameters_of(folded)
        changed[parameters["weight"].name] = own["weight"] * scale[:, None, None, None]
        changed[parameters["bias"].name] = (own.get("bias", 0) - statistics["moving_mean"]) * scale + statistics["beta"]
        del nodes[norm.name]
        renamed[norm.name] = conv.name
    levels = [replace(level, source=renamed.get(level.source, level.source)) for level in graph.levels]
    outputs = [renamed.get(name, name) for name in graph.outputs]
    return Graph((rewire(node, renamed) for node in nodes.values()), outputs, levels), weights | changed


def merge_heads(graph: Graph, weights: Weights) -> tuple[Graph, Weights]:
    """One convolution a level gives both offsets and logits, so its map is read and transposed once."""
    offsets, logits = graph[OFFSETS], graph[LOGITS]
    pairs = list(zip(graph.predictors(OFFSETS), graph.predictors(LOGITS), strict=True))
    if not pairs or not all(_can_merge(first, second, graph) for first, second in pairs):
        return graph, weights
    nodes, changed = {node.name: node for node in graph if node.name not in graph.outputs}, {}
    for level, (kept, dropped) in zip(graph.levels, pairs, strict=True):
        wider = replace(cast(Conv, kept.op), filters=kept.shape.channels + dropped.shape.channels)
        nodes[kept.name] = merged = replace(kept, op=wider, owner="", predicts=None)
        del nodes[dropped.name]
        for word, parameter in graph.parameters_of(merged).items():
            parts = [_values_of(node, graph, weights)[word] for node in (kept, dropped)]
            by_anchor = [part.reshape(level.grid.per_cell, -1, *part.shape[1:]) for part in parts]
            changed[parameter.name] = np.concatenate(by_anchor, axis=1).reshape(parameter.shape)
    split, width = offsets.shape.width, offsets.shape.width + logits.shape.width
    both = replace(offsets, name="heads.rows", op=Rows(width))
    tail = [
        replace(offsets, op=Columns(0, split), inputs=(both.name,)),
        replace(logits, op=Columns(split, width), inputs=(both.name,)),
    ]
    return infer_shapes(graph.with_nodes([*nodes.values(), both, *tail])), weights | changed


def _can_merge(first: Node, second: Node, graph: Graph) -> bool:
    """They must read the same map in the same way, and nothing but the outputs may read them."""
    if not (isinstance(first.op, Conv) and isinstance(second.op, Conv)):
        return False
    alike = replace(first.op, filters=second.op.filters) == second.op and first.op.groups == 1
    return alike and first.inputs == second.inputs and graph.has_one_reader(first) and graph.has_one_reader(second)


def _values_of(node: Node, graph: Graph, weights: Weights) -> dict[str, np.ndarray]:
    return {word: weights[parameter.name] for word, parameter in graph.parameters_of(node).items()}
