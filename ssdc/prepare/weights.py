"""Where the weights start: an earlier model, a pretrained backbone, or the seed."""

import logging
import math
import zlib

import numpy as np

from ssdc.config.settings import Settings
from ssdc.diagnostics import SsdcError, count, listing
from ssdc.ir.graph import Graph, Level, Parameter, Weights
from ssdc.ir.ops import L2Norm
from ssdc.model import pretrained
from ssdc.model.file import Model
from ssdc.passes.heads import LOGITS, OFFSETS

log = logging.getLogger(__name__)
HEAD_SPREAD = 0.005
BACKGROUND_ODDS = 99


def starting_weights(graph: Graph, settings: Settings, classes: list[str], earlier: Model | None) -> Weights:
    """Each weight comes from the earlier model if it fits, else from the pretrained backbone, else from the seed."""
    parameters = graph.parameters()
    weights = _carried_over(graph, settings, classes, earlier) if earlier else {}
    wanted = [p for name, p in parameters.items() if p.node.part == "backbone" and name not in weights]
    if settings.network.pretrained and wanted:
        weights |= pretrained.load(settings.network.pretrained, wanted)
    if earlier and (reset := [name for name in parameters if name not in weights]):
        log.info("Reset %s that did not fit: %s", count(len(reset), "parameter"), listing(reset, 12))
    return {name: weights[name] if name in weights else fresh(p, graph, settings) for name, p in parameters.items()}


def fresh(parameter: Parameter, graph: Graph, settings: Settings) -> np.ndarray:
    shape, node, style = parameter.shape, parameter.node, settings.train.initializer
    if parameter.role == "weight":
        rng = np.random.default_rng([settings.seed, zlib.crc32(parameter.name.encode())])
        fan_in, fan_out = math.prod(shape[1:]), shape[0] * math.prod(shape[2:])
        if style == "he":
            predicts = node.name in graph[OFFSETS].inputs + graph[LOGITS].inputs
            return rng.standard_normal(shape, np.float32) * (HEAD_SPREAD if predicts else math.sqrt(2 / fan_in))
        bound = math.sqrt(3 / fan_in if style == "fan_in" else 6 / (fan_in + fan_out))
        return rng.uniform(-bound, bound, shape).astype(np.float32)
    start = node.op.scale if isinstance(node.op, L2Norm) else parameter.role in ("gamma", "moving_var")
    value = np.full(shape, start, np.float32)
    if style == "he" and node.name in graph[LOGITS].inputs:
        # Nearly every anchor is background; starting there spares the first steps a huge loss.
        by_anchor = value.reshape(-1, graph[LOGITS].shape.width)
        if settings.loss.conf_loss_type == "LOGISTIC":
            by_anchor[:] = -math.log(BACKGROUND_ODDS)
        if settings.loss.has_background:
            by_anchor[:, 0] = math.log(BACKGROUND_ODDS * (by_anchor.shape[1] - 1))
    return value


def _carried_over(graph: Graph, settings: Settings, classes: list[str], earlier: Model) -> Weights:
    parameters = graph.parameters()
    weights = {n: w for n, w in earlier.weights.items() if n in parameters and w.shape == parameters[n].shape}
    columns, old_columns = _columns(settings, classes), _columns(earlier.settings, earlier.classes)
    old_levels = {level.name: level for level in earlier.graph.levels}
    for level, offsets, logits in zip(graph.levels, graph[OFFSETS].inputs, graph[LOGITS].inputs, strict=True):
        same_anchors = _same_anchors(level, old_levels.get(level.name))
        for conv in (logits,) if same_anchors and settings.loss.share_location else (offsets, logits):
            for parameter in graph.parameters_of(graph[conv]):
                weights.pop(parameter.name, None)
                new, old = fresh(parameter, graph, settings), earlier.weights.get(parameter.name)
                if same_anchors and old is not None and old.size * len(columns) == new.size * len(old_columns):
                    _copy_class_rows(old, old_columns, new, columns, level.grid.per_cell)
                    weights[parameter.name] = new
    if not weights:
        message, remedy = "none of this model's weights fit the network", "leave out `network`, to use the model's own"
        raise SsdcError("weights-mismatch", message, settings.init or "", help=remedy)
    has_rows = any(f"{conv}_bias" in weights for conv in graph[LOGITS].inputs)
    kept = [name for name in classes if has_rows and name in earlier.classes]
    reset = [name for name in classes if name not in kept]
    log.info("Class rows carried over: %s. Reset: %s", listing(kept, 12) or "none", listing(reset, 12) or "none")
    return weights


def _columns(settings: Settings, classes: list[str]) -> list[str | None]:
    """What each score of an anchor is for; None is the background."""
    return [None, *classes] if settings.loss.has_background else [*classes]


def _same_anchors(level: Level, old: Level | None) -> bool:
    """Anchors given as fractions may have grown with the input; fitted ones must be the very same."""
    if old is None:
        return False
    return old.grid.priors == level.grid.priors if level.tap.boxes else old.grid.per_cell == level.grid.per_cell


def _copy_class_rows(
    old: np.ndarray, old_columns: list[str | None], new: np.ndarray, columns: list[str | None], anchors: int
) -> None:
    old_rows, new_rows = old.reshape(anchors, len(old_columns), -1), new.reshape(anchors, len(columns), -1)
    for index, name in enumerate(columns):
        if name in old_columns:
            new_rows[:, index] = old_rows[:, old_columns.index(name)]
