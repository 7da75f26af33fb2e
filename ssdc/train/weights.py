"""Where the weights start, and which of them learn."""

import logging
import math
import re
import zlib

import numpy as np

from ssdc.backends.protocol import Multipliers
from ssdc.config.settings import Settings
from ssdc.diagnostics import SsdcError, count, listing
from ssdc.ir.graph import Graph, Parameter, Weights
from ssdc.ir.ops import BatchNorm, L2Norm
from ssdc.model import pretrained
from ssdc.model.file import Model
from ssdc.passes.heads import LOGITS, OFFSETS
from ssdc.passes.optimize import freeze_statistics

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
    value = np.full(
        shape, node.op.scale if isinstance(node.op, L2Norm) else parameter.role in ("gamma", "moving_var"), np.float32
    )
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
    columns = [None] * settings.loss.has_background + classes
    old_columns = [None] * earlier.settings.loss.has_background + earlier.classes
    shared = [name for name in columns if name in old_columns]
    old_grids = {level.name: level.grid for level in earlier.graph.levels}
    for level, offsets, logits in zip(graph.levels, graph[OFFSETS].inputs, graph[LOGITS].inputs, strict=True):
        old = old_grids.get(level.name)
        same_anchors = (
            old is not None
            and (old.per_cell == level.grid.per_cell)
            and (not level.tap.boxes or old.priors == level.grid.priors)
        )
        for conv, by_class in ((offsets, not settings.loss.share_location), (logits, True)):
            for parameter in graph.parameters_of(graph[conv]):
                before = earlier.weights.get(parameter.name)
                if not same_anchors or by_class:
                    weights.pop(parameter.name, None)
                if same_anchors and by_class and before is not None:
                    value, shape = fresh(parameter, graph, settings), (level.grid.per_cell, len(columns), -1)
                    if before.size * len(columns) == value.size * len(old_columns):
                        rows = before.reshape(level.grid.per_cell, len(old_columns), -1)
                        value.reshape(shape)[:, list(map(columns.index, shared))] = rows[
                            :, list(map(old_columns.index, shared))
                        ]
                        weights[parameter.name] = value
    if not weights:
        message = "none of this model's weights fit the network"
        raise SsdcError(
            "weights-mismatch", message, settings.init or "", help="leave out `network`, to use the model's own"
        )
    kept, new = [name for name in classes if name in shared], [name for name in classes if name not in shared]
    log.info("Class rows carried over: %s. Reset: %s", listing(kept, 12) or "none", listing(new, 12) or "none")
    return weights


def what_learns(graph: Graph, settings: Settings) -> tuple[Graph, dict[str, Multipliers]]:
    """The graph with frozen layers' statistics held still, and the multipliers of each parameter that is trained."""
    train, parameters = settings.train, graph.parameters()
    from_weights = settings.init or settings.network.pretrained
    key, pattern = "train.freeze", train.freeze
    if pattern is None and train.freeze_stem and from_weights:
        key, pattern = "network.stem", settings.network.stem
    frozen = _matching(pattern, key, parameters) if pattern else set()
    still = {p.node.name for name, p in parameters.items() if name in frozen or train.freeze_statistics}
    trained = {
        name: Multipliers(*train.multipliers(p.role, p.node.part == "backbone"))
        for name, p in parameters.items()
        if name not in frozen and not p.is_statistic
        if not (p.role == "gamma" and isinstance(p.node.op, BatchNorm) and p.node.op.fix_gamma)
    }
    if not trained:
        raise SsdcError("freeze", f"`{pattern}` freezes every parameter", key, help="use a narrower pattern")
    return freeze_statistics(graph, still), trained


def _matching(pattern: str, key: str, parameters: dict[str, Parameter]) -> set[str]:
    layers = list(dict.fromkeys(parameter.node.name for parameter in parameters.values()))
    try:
        matched = set(filter(re.compile(pattern).match, parameters))
        problem = "matches no parameter"
    except re.error as error:
        matched, problem = set(), f"is not a regular expression: {error}"
    if not matched:
        note = f"it is matched from the start of names such as {listing(parameters, 4)}"
        raise SsdcError("freeze", f"`{pattern}` {problem}", key, note=note, help=f"for example, {key}={layers[0]}_")
    return matched
