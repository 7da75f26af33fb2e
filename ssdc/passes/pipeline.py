"""The compiler, top to bottom."""

import bisect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

from ssdc.config import limits
from ssdc.config.network import NetworkFile
from ssdc.config.schema import spell
from ssdc.config.settings import Resolved, Settings
from ssdc.diagnostics import SsdcError
from ssdc.ir import variants
from ssdc.ir.build import build
from ssdc.ir.graph import LOGITS, OFFSETS, Graph
from ssdc.passes.anchors import drop_idle_taps, has_head, place_anchors, sort_levels
from ssdc.passes.heads import attach_heads, check_heads
from ssdc.passes.lint import lint
from ssdc.passes.octaves import repeat_on_octaves
from ssdc.passes.shapes import Collapse, infer_shapes
from ssdc.passes.structure import check_extras_are_used, drop_optional_paths, drop_unused, sort
from ssdc.passes.verify import verify
from ssdc.size import Size

DEFAULT_CLASSES = 20

Pass = Callable[[Graph], Graph]
# From the graph as it is written to the layers that the heads will need, with their shapes.
TO_SHAPED_TAPS: list[Pass] = [drop_idle_taps, drop_optional_paths, drop_unused, infer_shapes]


@dataclass(frozen=True)
class Compiled:
    graph: Graph
    settings: Resolved  # they compile to this graph again


def compile_network(settings: Settings, check: bool = True) -> Compiled:
    """With `check`, warn about what is probably wrong."""
    classes = settings.num_classes or DEFAULT_CLASSES
    widths = dict(zip((OFFSETS, LOGITS), settings.loss.head_widths(classes), strict=True))
    network, whole = read_network(settings.network, settings.size)
    passes: list[Pass] = [
        *TO_SHAPED_TAPS,
        sort_levels,
        partial(place_anchors, network=network),
        partial(attach_heads, network=network, widths=widths),
        drop_unused,
        infer_shapes,
        check_heads,
        partial(repeat_on_octaves, network=network),
    ]
    graph = _run_with_remedies(passes, whole, settings.network)
    if check:
        lint(graph, whole, network)
    resolved = replace(settings, network=network, data_shape=(graph.size.height, graph.size.width), num_classes=classes)
    return Compiled(graph, Resolved(**vars(resolved)))


def read_network(network: NetworkFile, size: Size) -> tuple[NetworkFile, Graph]:
    """The network with its variants resolved, and the graph as it is written: every layer, and every tap."""
    network, _ = variants.resolve(network, size)
    graph, ends = build(network, size)
    graph = sort(graph)
    if not any(has_head(level.tap) for level in graph.levels):
        remedy = f"set network.taps.{list(ends)[-1]}.sizes=[0.5]"
        raise SsdcError("no-taps", "the network has no taps", "network.taps", help=remedy)
    check_extras_are_used(graph, network, ends)
    return network, graph


def taps_on_offer(settings: Settings) -> Graph:
    """The graph with its shapes and, where anchors are to be fitted, its optional taps too."""
    network, whole = read_network(settings.network, settings.size)
    if network.fit_anchors:
        return every_tap(settings)
    return _run_with_remedies([*TO_SHAPED_TAPS, sort_levels], whole, settings.network)


def every_tap(settings: Settings) -> Graph:
    """The graph with its shapes and all its taps, whether they get a head or not."""
    _, whole = read_network(settings.network, settings.size)
    return _run_with_remedies([drop_unused, infer_shapes, sort_levels], whole, settings.network)


def all_layers(settings: Settings) -> Graph:
    """Every layer that could be tapped, with its shape."""
    _, whole = read_network(settings.network, settings.size)
    ends = {node.key: node.name for node in whole if node.part in ("backbone", "neck")}
    taps = drop_idle_taps(whole).outputs
    try:
        return _run([drop_unused, infer_shapes], Graph(whole, [*taps, *ends.values()]))
    except Collapse:  # in layers past the last tap
        return _run([drop_optional_paths, drop_unused, infer_shapes], Graph(whole, taps))


def _run(passes: Iterable[Pass], graph: Graph) -> Graph:
    for each_pass in passes:
        before, graph = graph, each_pass(graph)
        if graph is not before:
            verify(graph, after=each_pass)
    return graph


def _run_with_remedies(passes: Iterable[Pass], whole: Graph, network: NetworkFile) -> Graph:
    """If a map collapses, add remedies that are known to compile."""
    try:
        return _run(passes, whole)
    except Collapse as error:
        error.note = f"at data_shape={_spell_size(whole.size)} {error.note}"
        _, set_by = variants.resolve(network, whole.size)
        for field in ("stride", "pad"):
            if variant := set_by.get(error.node.origin(field)):
                value = getattr(error.node.op, field)[0]
                error.shown = [*error.shown, f"{field}: {value}, set by variant `{variant}`"]
        in_a_head = error.node.part == "head"
        remedies = [] if in_a_head else _find_remedies(error.node.name, whole, network)
        error.help = ", or ".join(remedies) or "give this layer a smaller kernel"
        raise


def _find_remedies(collapsed: str, whole: Graph, network: NetworkFile) -> list[str]:
    remedies = []
    if larger := _find_smallest_size(network, whole.size):
        remedies.append(f"use data_shape={_spell_size(larger)} or more")
    levels = whole.levels if network.fit_anchors else drop_idle_taps(whole).levels
    lost = [level.key for level in levels if collapsed in whole.upstream([level.source])]
    if any(has_head(level.tap) and level.key not in lost for level in levels):
        overrides = " ".join(f"{key}=null" for key in lost)
        remedies.append(f"drop the {'levels' if len(lost) > 1 else 'level'} with {overrides}")
    return remedies


def _find_smallest_size(network: NetworkFile, size: Size) -> Size | None:
    def grow(side: int) -> Size:
        return Size(max(size.height, side), max(size.width, side))

    def works(side: int) -> bool:
        try:
            _, whole = read_network(network, grow(side))
            _run(TO_SHAPED_TAPS, whole)
        except SsdcError:
            return False
        return True

    sides = range(min(size) + 1, limits.INPUT_SIDE + 1)
    index = bisect.bisect_left(sides, True, key=works)
    return grow(sides[index]) if index < len(sides) else None


def _spell_size(size: Size) -> str:
    return str(size.height) if size.height == size.width else spell(size)
