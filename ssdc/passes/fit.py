"""Fit anchors to a dataset's boxes, and put each on the level that suits its size."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ssdc.boxes import geometry
from ssdc.config.network import Network, Tap
from ssdc.config.schema import typed
from ssdc.ir.graph import Graph, Level
from ssdc.passes.anchors import grid_of

COVERED_IOU = 0.5
ENOUGH_COVERAGE = 0.97
CLUSTER_COUNTS = (8, 12, 18, 27)
CELLS_ACROSS = (2.2, 3.3)  # an anchor should span this many strides, or objects slip between its neighbours
CONTEXT = 1.3  # a level sees an object whole if its receptive field is this many times as long
SAMPLE = 3000
OUTLAST_FITTING = ("name", "optional", "normalize", "fix_scale", "interm_layer", "variance")  # of a tap's keys


def covered(levels: Iterable[Level], boxes: np.ndarray) -> np.ndarray:
    """Which boxes have an anchor that matching would accept."""
    grids = [level.grid for level in levels]
    chunks = np.array_split(boxes, 1 + len(boxes) // 20_000)
    best = [np.max([grid.best_overlap(chunk) for grid in grids], axis=0) for chunk in chunks]
    return np.concatenate(best) >= COVERED_IOU


def fit_anchors(network: Network, graph: Graph, boxes: np.ndarray, augmented: np.ndarray, floor: float) -> Network:
    """The network with fitted taps, or as it is if no fit covers `floor` of the boxes.

    `graph` has shapes and all taps, optional ones too. `augmented` holds boxes as training will see them.
    """
    sample = np.random.default_rng(0).permutation(augmented)[:SAMPLE]
    log_sides = np.log(np.maximum(geometry.sides(sample) * graph.size[::-1], 1))
    best, best_coverage = network, floor
    for clusters in CLUSTER_COUNTS:
        sides = np.unique(np.exp(_k_means(log_sides, clusters)).round(1), axis=0)
        for cells_across in CELLS_ACROSS:
            taps = _place(sides, graph, cells_across)
            coverage = covered(_levels(taps, graph), boxes).mean()
            # More anchors cost time, so a later candidate has to be clearly better.
            if coverage >= best_coverage + (0 if best is network else 0.01):
                best, best_coverage = _with_taps(network, taps), coverage
            if best is not network and best_coverage >= ENOUGH_COVERAGE:
                return best
    return best


def finest_stride(graph: Graph) -> int:
    return min(min(graph[level.source].stride) for level in graph.levels)


def side_for_small_boxes(graph: Graph, boxes: np.ndarray) -> int:
    """The input side at which nine boxes in ten are large enough for the finest tap on offer."""
    shorter = np.quantile(geometry.sides(boxes).min(axis=1), 0.1)
    return 32 * math.ceil(2.5 * finest_stride(graph) / shorter / 32)


def _levels(taps: dict[str, dict[str, Any]], graph: Graph) -> list[Level]:
    levels = [replace(level, tap=typed(Tap, taps[level.entry], "")) for level in graph.levels if level.entry in taps]
    return [replace(level, grid=grid_of(level, graph)) for level in levels]


def _k_means(points: np.ndarray, clusters: int) -> np.ndarray:
    """Lloyd's algorithm from seeded k-means++ starts, which give rare sizes a centre of their own."""
    rng = np.random.default_rng(0)
    centres = points[:1]
    while len(centres) < clusters:
        distance = _distances(points, centres).min(axis=1)
        if distance.max() < 0.01:
            break
        centres = np.vstack([centres, points[rng.choice(len(points), p=distance / distance.sum())]])
    for _ in range(30):
        owner = _distances(points, centres).argmin(axis=1)
        centres = np.array([points[owner == index].mean(axis=0) for index in np.unique(owner)])
    return centres


def _distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return (points[:, 0, None] - centres[:, 0]) ** 2 + (points[:, 1, None] - centres[:, 1]) ** 2


def _place(sides: np.ndarray, graph: Graph, cells_across: float) -> dict[str, dict[str, Any]]:
    """Go only as deep as some anchor needs, then give each the deepest level that is dense enough for it."""
    anchors = sorted(sides.tolist(), key=math.prod)
    depths = [_depths(width, height, graph, cells_across) for width, height in anchors]
    deepest = max(needed for needed, _ in depths)
    taps: dict[str, dict[str, Any]] = {}
    for anchor, (_, allowed) in zip(anchors, depths, strict=True):
        level = graph.levels[min(allowed, deepest)]
        taps.setdefault(level.entry, {"boxes": [], **_centred_grid(level, graph)})["boxes"].append(anchor)
    return taps


def _depths(width: float, height: float, graph: Graph, cells_across: float) -> tuple[int, int]:
    """The first regular level that sees such an object whole, and the last level that is dense enough for it."""
    longest_stride = min(math.sqrt(width * height), 1.4 * min(width, height)) / cells_across
    nodes = [graph[level.source] for level in graph.levels]
    allowed = max((index for index, node in enumerate(nodes) if max(node.stride) <= longest_stride), default=0)
    for index, (level, node) in enumerate(zip(graph.levels[:allowed], nodes, strict=False)):
        tall, wide = node.receptive_field
        if not level.tap.optional and tall >= CONTEXT * height and wide >= CONTEXT * width:
            return index, allowed
    return allowed, allowed


def _centred_grid(level: Level, graph: Graph) -> dict[str, Any]:
    """Anchors that step by the true stride sit at the same place in every cell's field of view."""
    node = graph[level.source]
    axes = zip(graph.size, node.shape[1:], node.stride, strict=True)
    offset = [round((length / stride - cells + 1) / 2, 4) for length, cells, stride in axes]
    if min(offset) < 0 or max(offset) > 1:  # unpadded layers leave too few cells to span the image that way
        return {}
    return {"step_h": node.stride[0], "step_w": node.stride[1], "offset": offset}


def _with_taps(network: Network, fitted: dict[str, dict[str, Any]]) -> Network:
    def without_anchors(tap: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in tap.items() if name in OUTLAST_FITTING}

    # A tap that got no boxes stays, as an optional one, so that the network can be fitted again.
    taps: dict[str, Any] = {
        entry: tap if tap is None else without_anchors(tap) | fitted.get(entry, {"optional": True})
        for entry, tap in network.taps.items()
    }
    return replace(network, taps=taps, tap_defaults=without_anchors(network.tap_defaults))
