"""Whether the stem is frozen and, if it is most of the network, how many views of each image it can be run on."""

import math
import re

from ssdc import files, host
from ssdc.config.settings import Settings
from ssdc.diagnostics import count
from ssdc.ir.graph import Graph
from ssdc.passes.pipeline import taps_on_offer
from ssdc.passes.structure import frozen_start
from ssdc.prepare.input_size import scale_to_input
from ssdc.prepare.plan import Plan
from ssdc.prepare.survey import Survey

WORTH_CACHING = 0.8  # of the network's MACs
STEM_MACS = 1.2e14
STEM_MACS_A_CORE_MINUTE = 1e12  # about half of what a core does in float32, which leaves the other half to learning
GAIN_FROM_BFLOAT16 = 2
MOST_VIEWS = 12  # for each input that covers an image
BYTES_A_FEATURE = 2


def plan_freezing(plan: Plan) -> None:
    """Freezing is there to save a CPU time."""
    if plan.settings.train.freeze_stem == "auto":
        plan.set("train.freeze_stem", not plan.settings.on_gpu)


def plan_views(plan: Plan, survey: Survey, from_weights: bool) -> None:
    settings = plan.settings
    if not (from_weights and settings.train.freeze_stem and settings.train.freeze is None and settings.network.stem):
        return
    graph = taps_on_offer(settings)
    try:
        stem = _find_stem(graph, settings.network.stem)
    except re.error:  # training refuses the pattern by name
        return
    if stem.macs() < WORTH_CACHING * graph.macs():
        return
    inputs_an_image = max(1, scale_to_input(survey.image_size, settings).area / settings.size.area)
    for_training = _count_affordable_inputs(stem, settings) - survey.validation_images * inputs_an_image
    views_an_input = settings.size.area / (settings.augment.window_size or settings.size).area
    views = max(1, round(min(for_training / survey.images, MOST_VIEWS * inputs_an_image) * views_an_input))
    plan.choose("augment.views", views, f"the frozen backbone runs once on {count(views, 'view')} of each image")


def _find_stem(graph: Graph, pattern: str) -> Graph:
    trained = {name for name in graph.parameters() if not re.match(pattern, name)}
    return frozen_start(graph, trained)


def _count_affordable_inputs(stem: Graph, settings: Settings) -> float:
    """By the time that their features take, and by the room."""
    size = BYTES_A_FEATURE * sum(math.prod(stem[name].shape) for name in stem.outputs)
    return min(_count_affordable_macs(settings) / stem.macs(), settings.train.features_mb * files.MEGABYTE / size)


def _count_affordable_macs(settings: Settings) -> float:
    """Only a timed run goes by the machine. One of a fixed length has to repeat on any."""
    if not settings.train.minutes:
        return STEM_MACS
    core_minutes = settings.train.minutes * host.thread_count(settings.threads)
    return core_minutes * STEM_MACS_A_CORE_MINUTE * (GAIN_FROM_BFLOAT16 if host.has_bfloat16() else 1)
