"""Sort the levels and give each its grid of anchors."""

import itertools
import math
from dataclasses import replace

import numpy as np

from ssdc.boxes.anchors import Grid, Priors
from ssdc.config import limits
from ssdc.config.network import ANCHOR_FORMS, NetworkFile, Tap
from ssdc.config.schema import Positive, convert, spell
from ssdc.diagnostics import SsdcError
from ssdc.ir.graph import Graph, Level
from ssdc.size import Size

SIZE_RANGE_START = 0.1
CAFFE_VARIANCE = (0.1, 0.1, 0.1, 0.1)


def sort_levels(graph: Graph) -> Graph:
    """Largest map first, and ties in layer order."""
    position = {node.name: index for index, node in enumerate(graph)}
    levels = sorted(graph.levels, key=lambda level: (-graph[level.source].shape.size.area, position[level.source]))
    return Graph(graph, graph.outputs, levels)


def has_head(tap: Tap) -> bool:
    return not tap.optional or tap.boxes is not None


def drop_idle_taps(graph: Graph) -> Graph:
    return graph.with_levels(level for level in graph.levels if has_head(level.tap))


def place_anchors(graph: Graph, network: NetworkFile) -> Graph:
    levels = _with_size_range(list(graph.levels), network.tap_defaults.get("size_range"))
    levels = [replace(level, grid=grid_of(level, graph)) for level in levels]
    for level in levels:
        if level.grid.per_cell > limits.ANCHORS_PER_CELL:
            message = f"{level.grid.per_cell:,} anchors a cell are over the limit of {limits.ANCHORS_PER_CELL}"
            raise SsdcError("limit", message, level.key, help="list fewer sizes or ratios")
    if (total := sum(level.grid.count for level in levels)) > limits.ANCHORS:
        message = f"{total:,} anchors are over the limit of {limits.ANCHORS:,}"
        raise SsdcError("limit", message, "data_shape", help="use a smaller data_shape, or tap coarser layers")
    return Graph(graph, graph.outputs, levels)


def grid_of(level: Level, graph: Graph) -> Grid:
    tap, node = level.tap, graph[level.source]
    cells = node.shape.size
    image = Size(tap.img_h or tap.img_size or graph.size.height, tap.img_w or tap.img_size or graph.size.width)
    # Stepping by the stride makes a cell mean the same at any input size.
    usual = node.stride if tap.span else (image.height / cells.height, image.width / cells.width)
    step = (tap.step_h or tap.step or usual[0], tap.step_w or tap.step or usual[1])
    if tap.sizes and image != graph.size:  # such sizes are fractions of the real input, so only the steps scale
        step, image = (step[0] * graph.size.height / image.height, step[1] * graph.size.width / image.width), graph.size
    variance = tap.variance or (CAFFE_VARIANCE if tap.min_size else Grid.variance)
    return Grid(
        _make_priors(tap, level.key, image.height, max(node.stride)), cells, image, step, tap.offset, tap.clip, variance
    )


def _make_priors(tap: Tap, key: str, height: int, stride: int) -> tuple[Priors, ...]:
    given = [form for form in ANCHOR_FORMS if getattr(tap, form) is not None]
    if len(given) > 1:
        message = f"a tap gives its anchors in one form, and this one has {' and '.join(given)}"
        raise SsdcError("two-forms", message, key, help=f"unset one, as in {key}.{given[0]}=null")
    if not tap.min_size and (caffe_only := [n for n in ("max_size", "aspect_ratio") if getattr(tap, n) is not None]):
        where = f"{key}.{caffe_only[0]}"
        raise SsdcError("two-forms", f"`{caffe_only[0]}` goes with `min_size`", where, help=f"set {where}=null")
    if tap.sizes:
        return (Priors(tuple(size * height for size in tap.sizes), tap.ratios),)
    if tap.span:
        return (Priors((tap.span * stride,), (1.0,)),)
    if tap.boxes:
        return tuple(Priors((math.sqrt(w * h),), (w / h,)) for w, h in tap.boxes)
    if tap.min_size:
        return _make_caffe_priors(tap, tap.min_size, key)
    raise SsdcError(
        "no-sizes",
        "this tap has no `sizes`, `min_size`, `boxes` or `span`",
        key,
        help=f"set {key}.sizes=[0.2,0.3] or size all such taps with network.tap_defaults.size_range=[0.2,0.9]",
    )


def _make_caffe_priors(tap: Tap, min_size: tuple[float, ...], key: str) -> tuple[Priors, ...]:
    # Caffe truncates sizes, and its weights were trained against the truncated priors.
    lows, highs = [int(size) for size in min_size], [int(size) for size in tap.max_size or ()]
    if min(lows) < 1:
        message = "min_size is in whole pixels, and so at least 1"
        raise SsdcError("out-of-range", message, f"{key}.min_size", help=f"for example, {key}.min_size=30")
    if highs and (len(highs) != len(lows) or any(high <= low for low, high in zip(lows, highs, strict=True))):
        raise SsdcError(
            "out-of-range",
            f"max_size {spell(highs)} needs one larger value for each of min_size {spell(lows)}",
            f"{key}.max_size",
            help=f"for example, {key}.max_size={spell([2 * low for low in lows])}",
        )
    ratios = [1.0]
    for ratio in tap.ratios if tap.aspect_ratio is None else tap.aspect_ratio:
        if all(abs(ratio - present) >= 1e-6 for present in ratios):
            ratios += [ratio, 1 / ratio] if tap.flip else [ratio]
    sizes = [(low, math.sqrt(low * highs[index])) if highs else (low,) for index, low in enumerate(lows)]
    return tuple(Priors(pair, tuple(ratios)) for pair in sizes)


def _with_size_range(levels: list[Level], size_range: object) -> list[Level]:
    if size_range is None:
        return levels
    key = "network.tap_defaults.size_range"
    low, high = convert(tuple[Positive, Positive], size_range, key)
    if not low < high < 1:
        message = f"expected 0 < low < high < 1, found {spell(size_range)}"
        raise SsdcError("out-of-range", message, key, help=f"for example, {key}=[0.2,0.9]")
    edges = [SIZE_RANGE_START, *np.linspace(low, high, len(levels) - 1).tolist(), high + SIZE_RANGE_START]

    def give_sizes(tap: Tap, sizes: tuple[float, float]) -> Tap:
        return tap if any(getattr(tap, form) for form in ANCHOR_FORMS) else replace(tap, sizes=sizes)

    pairs = zip(levels, itertools.pairwise(edges), strict=True)
    return [replace(level, tap=give_sizes(level.tap, sizes)) for level, sizes in pairs]
