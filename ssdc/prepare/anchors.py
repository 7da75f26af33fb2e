"""Fit a network's anchors to the training boxes. The result is an ordinary network that needs no more fitting."""

import logging
import math
from dataclasses import replace

import numpy as np

from ssdc.config import limits
from ssdc.config.settings import Settings
from ssdc.ir.graph import Graph
from ssdc.passes import fit
from ssdc.passes.heads import shares_predictors
from ssdc.passes.pipeline import compile_network, taps_on_offer

log = logging.getLogger(__name__)

POOR_COVERAGE = 0.9
WORTH_ADDING = 0.05  # the coverage that anchors must bring, to be added to those of a trained model


def fit_network(settings: Settings, boxes: np.ndarray, augmented: np.ndarray, trained: bool = False) -> Settings:
    """`augmented` holds boxes as training will see them. Anchors that are `trained` all stay, with their heads."""
    stock = compile_network(settings, check=False)
    network, before = stock.settings.network, _measure_coverage(stock.graph, boxes)
    offered = taps_on_offer(replace(settings, network=replace(settings.network, fit_anchors=True)))
    shared = shares_predictors(stock.graph)
    if not trained:
        propose = fit.propose_shared_anchors if shared else fit.propose_anchors
        taps = fit.choose_taps(propose(offered, augmented), offered, boxes, floor=before)
    elif before < POOR_COVERAGE and not shared:
        proposals = fit.propose_more_anchors(offered, augmented, stock.graph.levels)
        taps = fit.choose_taps(proposals, offered, boxes, floor=before + WORTH_ADDING)
    else:
        taps = None
    fitted = replace(settings, network=replace(fit.with_taps(network, taps) if taps else network, fit_anchors=False))

    after = _measure_coverage(compile_network(fitted, check=False).graph, boxes)
    log.info("Fitted anchors cover %.1f%% of the training boxes (before: %.1f%%)", 100 * after, 100 * before)
    too_small = fit.side_for_small_boxes(offered, boxes) > min(settings.size)
    if after < POOR_COVERAGE and too_small:
        remedy = advise_on_small_boxes(settings, offered, boxes)
        log.warning("%.0f%% of the boxes are too small for any anchor; %s would serve them", 100 * (1 - after), remedy)
    return fitted


def advise_on_small_boxes(settings: Settings, graph: Graph, boxes: np.ndarray) -> str:
    """A larger input, but never one with more pixels than the images have."""
    present = math.isqrt(graph.size.area)
    wanted = max(fit.side_for_small_boxes(graph, boxes), 32 * (present // 32 + 1))
    available = math.isqrt(math.prod(settings.detect.tile_size or graph.size)) // 32 * 32
    side = min(wanted, available, limits.INPUT_SIDE)
    return f"data_shape={side} or a finer tap" if side > present else "a finer tap"


def _measure_coverage(graph: Graph, boxes: np.ndarray) -> float:
    return float(fit.find_covered(graph.levels, boxes).mean())
