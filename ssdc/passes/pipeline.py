"""The compiler, top to bottom."""

import bisect
import logging
from dataclasses import dataclass, replace

import numpy as np

from ssdc.config import limits
from ssdc.config.network import Network
from ssdc.config.schema import spell
from ssdc.config.settings import Settings
from ssdc.diagnostics import SsdcError
from ssdc.ir import variants
from ssdc.ir.build import build
from ssdc.ir.graph import Graph, Level
from ssdc.passes import fit
from ssdc.passes.anchors import has_head, place_anchors, sort_levels
from ssdc.passes.heads import attach_heads
from ssdc.passes.lint import lint
from ssdc.passes.shapes import Collapse, infer_shapes
from ssdc.passes.structure import check_extras_are_used, drop_unused, sort

log = logging.getLogger(__name__)
DEFAULT_CLASSES = 20
POOR_COVERAGE = 0.9


@dataclass(frozen=True)
class Compiled:
    graph: Graph
    settings: Settings  # resolved, so that they compile to this graph again


def compile_network(settings: Settings, check: bool = True) -> Compiled:
    """With `check`, warn about what is probably wrong."""
    classes = settings.num_classes or DEFAULT_CLASSES
    network, whole = _written(settings.network, settings.size)
    graph = _tapped(whole, [level for level in whole.levels if has_head(level.tap)], settings.network)
    graph = place_anchors(graph, network)
    graph = attach_heads(graph, *settings.loss.head_widths(classes))
    graph = infer_shapes(graph)
    if check:
        lint(graph, whole, network)
    return Compiled(graph, replace(settings, network=network, data_shape=settings.size, num_classes=classes))


def fit_network(settings: Settings, boxes: np.ndarray, augmented: np.ndarray) -> Settings:
    """The settings with anchors fitted to `boxes`, as an ordinary network that needs no more fitting."""
    stock = fit.covered(compile_network(settings, check=False).graph.levels, boxes).mean()
    network, _ = variants.resolve(settings.network, settings.size)
    offered = taps_on_offer(replace(settings, network=replace(settings.network, fit_anchors=True)))
    network = fit.fit_anchors(network, offered, boxes, augmented, floor=stock)
    fitted = replace(settings, network=replace(network, fit_anchors=False))
    coverage = fit.covered(compile_network(fitted, check=False).graph.levels, boxes).mean()
    log.info("Fitted anchors cover %.1f%% of the training boxes (before: %.1f%%)", 100 * coverage, 100 * stock)
    side = fit.side_for_small_boxes(offered, boxes)
    if coverage < POOR_COVERAGE and side > min(settings.size):
        log.warning(
            "%.0f%% of the boxes have no anchor, being too small for the finest tap; data_shape=%d would serve them",
            100 * (1 - coverage),
            min(side, limits.INPUT_SIDE),
        )
    return fitted


def taps_on_offer(settings: Settings) -> Graph:
    """The graph with its shapes and, where anchors are to be fitted, its optional taps too."""
    network, whole = _written(settings.network, settings.size)
    levels = [level for level in whole.levels if network.fit_anchors or has_head(level.tap)]
    return _tapped(whole, levels, settings.network)


def all_layers(settings: Settings) -> Graph:
    """Every layer that could be tapped, with its shape."""
    _, whole = _written(settings.network, settings.size)
    ends = {node.key: node.name for node in whole if node.part == "backbone"}
    taps = [level.source for level in whole.levels if has_head(level.tap)]
    try:
        return infer_shapes(drop_unused(Graph(whole, [*taps, *ends.values()])))
    except Collapse:  # in layers past the last tap
        return infer_shapes(drop_unused(Graph(whole, taps)))


def _written(network: Network, size: tuple[int, int]) -> tuple[Network, Graph]:
    network, _ = variants.resolve(network, size)
    graph, ends = build(network, size)
    graph = sort(graph)
    if not any(has_head(level.tap) for level in graph.levels):
        last = list(ends)[-1]
        raise SsdcError(
            "no-taps", "the network has no taps", "network.taps", help=f"set network.taps.{last}.sizes=[0.5]"
        )
    check_extras_are_used(graph, network, ends)
    return network, graph


def _shaped(whole: Graph, levels: list[Level]) -> Graph:
    graph = Graph(whole, [level.source for level in levels], levels)
    graph = drop_unused(graph)
    graph = infer_shapes(graph)
    return sort_levels(graph)


def _tapped(whole: Graph, levels: list[Level], network: Network) -> Graph:
    """`_shaped`, with remedies that are known to compile added to a collapse."""
    try:
        return _shaped(whole, levels)
    except Collapse as error:
        size = whole.size
        error.note = f"at data_shape={_spell_size(size)} {error.note}"
        _, set_by = variants.resolve(network, size)
        for field in ("stride", "pad"):
            if variant := set_by.get(error.node.origin(field)):
                value = getattr(error.node.op, field)[0]
                error.shown = [*error.shown, f"{field}: {value}, set by variant `{variant}`"]
        remedies = [f"use data_shape={_spell_size(larger)} or more" for larger in _smallest_working(network, size)]
        lost = [level.key for level in levels if error.node.name in whole.upstream([level.source])]
        if len(lost) < len(levels):
            remedies.append(f"drop the level{'s' * (len(lost) > 1)} with " + " ".join(f"{key}=null" for key in lost))
        error.help = ", or ".join(remedies) or "give this layer a smaller kernel"
        raise


def _smallest_working(network: Network, size: tuple[int, int]) -> list[tuple[int, int]]:
    def grown(side: int) -> tuple[int, int]:
        return max(size[0], side), max(size[1], side)

    def works(side: int) -> bool:
        try:
            _, whole = _written(network, grown(side))
            _shaped(whole, [level for level in whole.levels if has_head(level.tap)])
        except SsdcError:
            return False
        return True

    sides = range(min(size) + 1, limits.INPUT_SIDE + 1)
    index = bisect.bisect_left(sides, True, key=works)
    return [grown(side) for side in sides[index : index + 1]]


def _spell_size(size: tuple[int, int]) -> str:
    return str(size[0]) if size[0] == size[1] else spell(size)
