"""Fit anchors to a dataset's boxes, and put each on the level that suits its size.

Each function takes a graph that has shapes and every tap, the optional ones too.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ssdc.boxes import geometry
from ssdc.boxes.clusters import k_means
from ssdc.config.network import NetworkFile, Table, Tap
from ssdc.config.schema import typed
from ssdc.ir.graph import Graph, Level
from ssdc.passes.anchors import grid_of

COVERED_IOU = 0.5
ENOUGH_COVERAGE = 0.97
CLEARLY_BETTER = 0.01  # more anchors cost time, so they have to cover this much more
CLUSTER_COUNTS = (8, 12, 18, 27)
SHARED_COUNTS = (3, 4, 6, 9)  # anchors a cell, where all levels have as many
ADDED_COUNTS = (2, 4, 8, 12)
CELLS_ACROSS = (2.2, 3.3)  # an anchor should span this many strides, or objects slip between its neighbours
CONTEXT = 1.3  # a level sees an object whole if its receptive field is this many times as long
SAMPLE = 3000
# The keys of a tap that describe its anchors. Fitting replaces these, and leaves every other as it is.
OF_THE_ANCHORS = (
    *("sizes", "size_range", "min_size", "max_size", "boxes", "span", "ratios", "aspect_ratio", "flip"),
    *("step", "step_h", "step_w", "offset", "img_size", "img_h", "img_w", "clip"),
)


def find_covered(levels: Iterable[Level], boxes: np.ndarray) -> np.ndarray:
    """Which boxes have an anchor that matching would accept."""
    grids = [level.grid for level in levels]
    chunks = np.array_split(boxes, 1 + len(boxes) // 20_000)
    best = [np.max([grid.best_overlap(chunk) for grid in grids], axis=0) for chunk in chunks]
    return np.concatenate(best) >= COVERED_IOU


def propose_anchors(graph: Graph, boxes: np.ndarray) -> Iterator[Table]:
    """Taps with ever more anchors, clustered from the boxes."""
    log_sides = _sample_log_sides(boxes, graph)
    for clusters in CLUSTER_COUNTS:
        anchors = _cluster(log_sides, clusters)
        for cells_across in CELLS_ACROSS:
            yield _place(anchors, graph, cells_across)


def propose_shared_anchors(graph: Graph, boxes: np.ndarray) -> Iterator[Table]:
    """For levels that share their predictors: the same anchors on each, measured in its own strides."""
    log_sides = _sample_log_sides(boxes, graph)
    strides = np.array([max(graph[level.source].stride) for level in graph.levels])
    for count in SHARED_COUNTS:
        for cells_across in CELLS_ACROSS:
            homes = _find_densest_needed(np.exp(log_sides), graph, cells_across)
            in_strides = np.exp(k_means(log_sides - np.log(strides[homes, None]), count))
            yield {
                graph.levels[home].entry: _make_tap(graph.levels[home], graph, (in_strides * strides[home]).round(1))
                for home in np.unique(homes)
            }


def propose_more_anchors(graph: Graph, boxes: np.ndarray, present: Iterable[Level]) -> Iterator[Table]:
    """The anchors that are `present`, with ever more for the boxes that they leave uncovered."""
    present = list(present)
    missed = boxes[~find_covered(present, boxes)]
    for clusters in ADDED_COUNTS if len(missed) else ():
        taps = _place(_cluster(_sample_log_sides(missed, graph), clusters), graph, CELLS_ACROSS[0])
        for level in present:
            added = taps.get(level.entry, {}).get("boxes", [])
            taps[level.entry] = _make_tap(level, graph, np.array([*(level.tap.boxes or ()), *added]))
        yield taps


def choose_taps(proposals: Iterable[Table], graph: Graph, boxes: np.ndarray, floor: float) -> Table | None:
    """The first that covers enough of the boxes, else the best; None if none covers `floor` of them."""
    best, needed = None, floor
    for taps in proposals:
        coverage = find_covered(_make_levels(taps, graph), boxes).mean()
        if coverage >= needed:
            best, needed = taps, coverage + CLEARLY_BETTER
            if coverage >= ENOUGH_COVERAGE:
                break
    return best


def with_taps(network: NetworkFile, fitted: Table) -> NetworkFile:
    def without_anchors(tap: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in tap.items() if name not in OF_THE_ANCHORS}

    # A tap that got no boxes stays, as an optional one, so that the network can be fitted again.
    taps: dict[str, Any] = {
        entry: tap if tap is None else without_anchors(tap) | fitted.get(entry, {"optional": True})
        for entry, tap in network.taps.items()
    }
    return replace(network, taps=taps, tap_defaults=without_anchors(network.tap_defaults))


def finest_stride(graph: Graph) -> int:
    return min(min(graph[level.source].stride) for level in graph.levels)


def side_for_small_boxes(graph: Graph, boxes: np.ndarray) -> int:
    """The input side at which nine boxes in ten are large enough for the finest tap on offer."""
    shorter = np.quantile(geometry.sides(boxes).min(axis=1), 0.1)
    return 32 * math.ceil(2.5 * finest_stride(graph) / shorter / 32)


def _sample_log_sides(boxes: np.ndarray, graph: Graph) -> np.ndarray:
    sample = np.random.default_rng(0).permutation(boxes)[:SAMPLE]
    return np.log(np.maximum(geometry.sides(sample) * graph.size.xy, 1))


def _cluster(log_sides: np.ndarray, clusters: int) -> np.ndarray:
    """Widths and heights in pixels, the smallest first."""
    sides = np.unique(np.exp(k_means(log_sides, clusters)).round(1), axis=0)
    return sides[np.argsort(sides.prod(axis=1), kind="stable")]


def _make_levels(taps: Table, graph: Graph) -> list[Level]:
    levels = [replace(level, tap=typed(Tap, taps[level.entry], "")) for level in graph.levels if level.entry in taps]
    return [replace(level, grid=grid_of(level, graph)) for level in levels]


def _place(anchors: np.ndarray, graph: Graph, cells_across: float) -> Table:
    """Go only as deep as some anchor needs, then give each the deepest level that is dense enough for it."""
    allowed = _find_densest_needed(anchors, graph, cells_across)
    deepest = max(_find_first_to_see(anchor, graph, last) for anchor, last in zip(anchors, allowed, strict=True))
    homes = np.minimum(allowed, deepest)
    return {
        graph.levels[home].entry: _make_tap(graph.levels[home], graph, anchors[homes == home])
        for home in np.unique(homes)
    }


def _find_densest_needed(sides: np.ndarray, graph: Graph, cells_across: float) -> np.ndarray:
    """For each width and height, the index of the last level that is dense enough, or else of the first."""
    longest_strides = np.minimum(np.sqrt(sides.prod(axis=1)), 1.4 * sides.min(axis=1)) / cells_across
    strides = np.array([max(graph[level.source].stride) for level in graph.levels])
    return ((strides <= longest_strides[:, None]) * np.arange(len(strides))).max(axis=1)


def _find_first_to_see(anchor: np.ndarray, graph: Graph, last: int) -> int:
    """The index of the first regular level that sees such an object whole and in detail, and at most `last`."""
    for index, level in enumerate(graph.levels[:last]):
        tall, wide = graph[level.source].reach.sharp_field
        if not level.tap.optional and (CONTEXT * anchor <= (wide, tall)).all():
            return index
    return last


def _make_tap(level: Level, graph: Graph, anchors: np.ndarray) -> dict[str, Any]:
    """Anchors that step by the true stride sit at the same place in every cell's field of view."""
    node, tap = graph[level.source], {"boxes": anchors.tolist()}
    axes = zip(graph.size, node.shape.size, node.stride, strict=True)
    offset = [round((length / stride - cells + 1) / 2, 4) for length, cells, stride in axes]
    if min(offset) < 0 or max(offset) > 1:  # unpadded layers leave too few cells to span the image that way
        return tap
    return tap | {"step_h": node.stride[0], "step_w": node.stride[1], "offset": offset}
