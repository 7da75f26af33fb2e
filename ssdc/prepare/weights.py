"""Where the weights start: an earlier model, a pretrained backbone, or the seed."""

import logging
import math
import zlib

import numpy as np

from ssdc.config.settings import Settings
from ssdc.diagnostics import count, listing
from ssdc.ir.graph import LOGITS, Graph, Parameter, Weights
from ssdc.ir.ops import Kind
from ssdc.model import pretrained
from ssdc.model.file import Model
from ssdc.prepare.carrying import carry_over

log = logging.getLogger(__name__)

PREDICTOR_SPREAD = 0.005
BACKGROUND_ODDS = 99


def starting_weights(graph: Graph, settings: Settings, classes: list[str], earlier: Model | None) -> Weights:
    """Each weight comes from the earlier model if it fits, else from the pretrained backbone, else from the seed."""
    parameters = graph.parameters()

    def draw(parameter: Parameter) -> np.ndarray:
        return draw_fresh(parameter, graph, settings)

    weights = carry_over(earlier, graph, settings, classes, draw) if earlier else {}
    wanted = [each for name, each in parameters.items() if each.node.part == "backbone" and name not in weights]
    if settings.network.pretrained and wanted:
        weights |= pretrained.load(settings.network.pretrained, wanted)
    if earlier and (reset := [name for name in parameters if name not in weights]):
        log.info("Reset %s that did not fit: %s", count(len(reset), "parameter"), listing(reset, 12))
    return {name: weights[name] if name in weights else draw(parameter) for name, parameter in parameters.items()}


def draw_fresh(parameter: Parameter, graph: Graph, settings: Settings) -> np.ndarray:
    if parameter.kind is Kind.WEIGHT:
        return _draw_random(parameter, settings)
    value = np.full(parameter.shape, parameter.slot.start, np.float32)
    if settings.train.initializer == "he" and parameter.node.predicts == LOGITS:
        # Nearly every anchor is background; starting there spares the first steps a huge loss.
        by_anchor = value.reshape(-1, graph[LOGITS].shape.width)
        if settings.loss.activation == "sigmoid":
            by_anchor[:] = -math.log(BACKGROUND_ODDS)
        if settings.loss.has_background:
            by_anchor[:, 0] = math.log(BACKGROUND_ODDS * (by_anchor.shape[1] - 1))
    return value


def _draw_random(parameter: Parameter, settings: Settings) -> np.ndarray:
    shape, style = parameter.shape, settings.train.initializer
    rng = np.random.default_rng([settings.seed, zlib.crc32(parameter.name.encode())])
    fan_in, fan_out = math.prod(shape[1:]), shape[0] * math.prod(shape[2:])
    if style == "he":
        spread = PREDICTOR_SPREAD if parameter.node.predicts else math.sqrt(2 / fan_in)
        return rng.standard_normal(shape, np.float32) * spread
    bound = math.sqrt({"fan_in": 3 / fan_in, "fan_average": 6 / (fan_in + fan_out)}[style])
    return rng.uniform(-bound, bound, shape).astype(np.float32)
