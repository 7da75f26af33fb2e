"""How the network will see the images: the input's size, tiles, the levels, and the windows that it trains on.

An anchor-free network measures everything in strides, so any size serves it and all of this can follow from the data.
"""

import math

from ssdc.config.augment import Window
from ssdc.data.augment.windows import LARGEST_IN_A_WINDOW
from ssdc.diagnostics import SsdcError
from ssdc.ir.graph import Graph
from ssdc.ir.ops import Attention
from ssdc.passes.pipeline import every_tap, taps_on_offer
from ssdc.prepare.input_size import choose_input, choose_overlap, scale_to_input
from ssdc.prepare.plan import Plan
from ssdc.prepare.survey import LARGE, NEARLY_ALL, SMALL, Survey
from ssdc.size import Size

SMALLEST_FOR_AN_ANCHOR = 0.4  # of its length; smaller objects need a finer level
LARGEST_FOR_AN_ANCHOR = 1.25  # likewise; larger ones need a deeper level, or an octave
SMALLEST_WINDOW = 128
WINDOW_ROOM = 1.6  # in lengths of the largest anchor
MOST_OCTAVES = 4
ON_OBJECTS, ON_SPARSE_OBJECTS = 0.9, 0.75
SPARSE = 0.3  # windows around all the objects would cover less than this share of an image
LARGEST_PARTIAL_WINDOW = 0.6  # of the input's area; past that a window saves little and loses context


def plan_framing(plan: Plan, survey: Survey) -> None:
    if plan.settings.network.is_anchor_free and not plan.settings.augment.chooses_its_own_part:
        choose_input(plan, survey)
        seen = scale_to_input(survey.image_size, plan.settings)
        _choose_levels(plan, survey, seen)
        _choose_window(plan, survey, seen)
        _choose_octaves(plan, survey, seen)
    else:
        _show_whole_images(plan, survey)
    choose_overlap(plan, survey)


def _show_whole_images(plan: Plan, survey: Survey) -> None:
    settings = plan.settings
    for key, asked in (("augment.window", settings.augment.window_size), ("detect.tiles", settings.detect.tiles)):
        if asked:
            message = "training on parts of images needs an anchor-free network, and no crop or sampler of Caffe's"
            raise SsdcError("conflict", message, key, help=f"use network=resnet18_fpn augment=light, or {key}=null")
    plan.set("augment.window", None)
    plan.choose("detect.tile_size", tuple(survey.image_size))


def _choose_levels(plan: Plan, survey: Survey, seen: Size) -> None:
    network = plan.settings.network
    if network.levels or not any(tap and tap.get("optional") for tap in network.taps.values()):
        return
    anchors = _measure_anchors(every_tap(plan.settings))
    sizes, small, median = sorted(anchors.values()), survey.object_size(SMALL, seen), survey.object_size(0.5, seen)
    finest = max((size for size in sizes if SMALLEST_FOR_AN_ANCHOR * size <= small), default=sizes[0])
    # With windows come octaves, which take over the larger objects.
    largest = median if plan.settings.augment.window else survey.object_size(LARGE, seen)
    coarsest = min((size for size in sizes if LARGEST_FOR_AN_ANCHOR * size >= largest), default=sizes[-1])
    # The two finest of the usual levels always stay: they cost little, and less of the backbone would see too little.
    always = [size for entry, size in anchors.items() if not network.taps[entry].get("optional")][:2]
    finest, coarsest = min(finest, coarsest, *always), max([coarsest, *always])

    def is_chosen(entry: str) -> bool:
        is_insisted_on = network.taps[entry].get("optional") is False
        return is_insisted_on or entry not in anchors or finest <= anchors[entry] <= coarsest

    chosen = tuple(entry for entry, tap in network.taps.items() if tap is not None and is_chosen(entry))
    plan.set("network.levels", chosen, f"for objects from {small:.0f} pixels long, and usually {median:.0f}")


def _measure_anchors(graph: Graph) -> dict[str, float]:
    """In pixels, for each tap that has a `span`, the finest first."""
    spanned = [(level, level.tap.span) for level in graph.levels if level.tap.span]
    return {level.entry: span * max(graph[level.source].stride) for level, span in spanned}


def _choose_window(plan: Plan, survey: Survey, seen: Size) -> None:
    if plan.settings.augment.window is None:
        if not plan.settings.detect.tiles:
            return
        plan.set("augment.window", Window())  # a whole image would be at another scale than its tiles
    graph = taps_on_offer(plan.settings)
    largest_anchor = max(_measure_anchors(graph).values(), default=0)
    step = plan.settings.network.sizing.step
    side = step * round(max(SMALLEST_WINDOW, WINDOW_ROOM * largest_anchor) / step)
    whole = plan.settings.size
    window = Size(min(side, whole.height), min(side, whole.width))
    if any(isinstance(node.op, Attention) for node in graph):
        plan.choose("augment.window.size", tuple(whole), "whole inputs, since attention looks at all of one")
    elif window.area > LARGEST_PARTIAL_WINDOW * seen.area:
        plan.choose("augment.window.size", tuple(whole), "whole images, since the objects fill much of them")
    else:
        reason = "parts around objects, which is far quicker than whole images"
        plan.choose("augment.window.size", tuple(window), reason)
    if len(survey.sides) / survey.images * window.area < SPARSE * seen.area:
        plan.choose("augment.window.on_objects", ON_SPARSE_OBJECTS, "most of an image is far from any object")
    plan.choose("augment.window.on_objects", ON_OBJECTS)


def _choose_octaves(plan: Plan, survey: Survey, seen: Size) -> None:
    """Objects too large for a window are found in the input at half its size, or a quarter."""
    window = plan.settings.augment.window_size
    if not window or window == plan.settings.size:
        return
    limit = plan.choose("network.octave_limit", round(LARGEST_IN_A_WINDOW * min(window)))
    longest = min(max(survey.object_sides(NEARLY_ALL, seen)), max(plan.settings.size))
    octaves = min(1 + math.ceil(math.log2(max(1, longest / limit))), MOST_OCTAVES)
    reason = f"it also runs on the halved input, for objects of up to {longest:.0f} pixels" if octaves > 1 else ""
    plan.choose("network.octaves", octaves, reason)
