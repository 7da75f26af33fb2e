"""The deploy and training symbols, on MXNet's own multibox operators and under mxnet-ssd's names."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ssdc.backends.mxnet.symbol import Symbol, SymbolWriter
from ssdc.config.loss import Loss
from ssdc.config.settings import Detect, Train, cap
from ssdc.ir.graph import Graph, Level


def deploy_symbol(graph: Graph, loss: Loss, detect: Detect, recipe: Train | None = None) -> str:
    writer = SymbolWriter(graph, recipe)
    heads = _write_heads(writer)
    probabilities = ACTIVATIONS[loss.activation].scores(writer, heads.logits, loss)
    return writer.to_json([_detect(writer, heads, probabilities, detect)])


def train_symbol(graph: Graph, loss: Loss, detect: Detect, recipe: Train | None = None) -> str:
    writer = SymbolWriter(graph, recipe)
    emit, heads = writer.emit, _write_heads(writer)
    mining = loss.mining_type != "NONE"
    logits = ACTIVATIONS[loss.activation].softmax_input(writer, heads.logits, loss)
    target = emit(
        "_contrib_MultiBoxTarget",
        "multibox_target",
        heads.anchors,
        writer.variable("label"),
        logits,
        overlap_threshold=loss.overlap_threshold if loss.match_type == "PER_PREDICTION" else 0,
        ignore_label=-1,
        negative_mining_ratio=loss.neg_pos_ratio if mining else -1,
        minimum_negative_samples=0,
        negative_mining_thresh=loss.neg_overlap,
        variances=heads.variance,
    )
    wanted, mask, classes = (target._replace(output=index) for index in range(3))
    if heads.rescale:
        wanted = emit("broadcast_div", "loc_target", wanted, heads.rescale)

    # MXNet's `valid` divides each loss by its own number of terms; the scales turn that into Caffe's count.
    per_anchor = 1 / sum(level.grid.count for level in graph.levels)
    normalization, conf_scale, loc_scale = {
        "EACH_TERM": ("valid", 1, 1),
        "VALID": ("valid", 1 + loss.neg_pos_ratio, 4),
        "FULL": ("batch", per_anchor, per_anchor),
        "BATCH_SIZE": ("batch", 1, 1),
        "NONE": ("null", 1, 1),
    }[loss.normalization]
    # With multi_output, SoftmaxOutput also divides by the number of anchors, except under `valid`.
    conf_scale /= 1 if normalization == "valid" else per_anchor
    probabilities = emit(
        "SoftmaxOutput",
        "cls_prob",
        logits,
        classes,
        ignore_label=-1,
        use_ignore=True,
        multi_output=True,
        grad_scale=conf_scale,
        normalization=normalization,
    )
    error = emit("elemwise_mul", "loc_error", mask, emit("elemwise_sub", "loc_difference", heads.offsets, wanted))
    if loss.loc_loss_type == "L2":
        loc = emit("_mul_scalar", "loc_loss_", emit("square", "loc_squared", error), scalar=0.5)
    else:
        loc = emit("smooth_l1", "loc_loss_", error, scalar=1.0)
    return writer.to_json(
        [
            probabilities,
            emit("MakeLoss", "loc_loss", loc, grad_scale=loc_scale * loss.loc_weight, normalization=normalization),
            emit("MakeLoss", "cls_label", classes, grad_scale=0),
            emit("MakeLoss", "det_out", _detect(writer, heads, probabilities, detect), grad_scale=0),
        ]
    )


@dataclass(frozen=True)
class Heads:
    offsets: Symbol
    logits: Symbol
    anchors: Symbol
    variance: tuple[float, ...]  # the operators take one set for all levels
    rescale: Symbol | None  # each offset's own variance over that one, where levels differ


def _write_heads(writer: SymbolWriter) -> Heads:
    offsets, logits = writer.walk()
    levels, emit = writer.graph.levels, writer.emit
    anchors = writer.concatenate("anchors_flat", [_write_priors(writer, level) for level in levels], axis=1)
    variance, rescale = levels[0].grid.variance, None
    if any(level.grid.variance != variance for level in levels):
        ratios = [_write_variance_ratio(writer, level, variance) for level in levels]
        rescale = writer.concatenate("variance_ratio", ratios, axis=1)
    return Heads(
        emit("Flatten", "multibox_loc_pred", offsets),
        emit("transpose", "multibox_cls_pred", logits, axes=(0, 2, 1)),
        emit("Reshape", "multibox_anchors", anchors, shape=(0, -1, 4)),
        variance,
        rescale,
    )


def _write_priors(writer: SymbolWriter, level: Level) -> Symbol:
    grid = level.grid
    (height, width), (rows, columns) = grid.image, grid.cells
    # MultiBoxPrior corrects widths by the aspect of the map, where that of the image is wanted.
    skew = (columns / rows) * (height / width)
    automatic = grid.step == (height / rows, width / columns)
    parts = [
        writer.emit(
            "_contrib_MultiBoxPrior",
            f"{level.name}_anchors" + (f"_{index}" if index else ""),
            writer.values[level.source],
            sizes=tuple(round(size / height * math.sqrt(skew), 9) for size in priors.sizes),
            ratios=tuple(round(ratio * skew, 9) for ratio in priors.ratios),
            steps=(-1.0, -1.0) if automatic else (grid.step[0] / height, grid.step[1] / width),
            offsets=grid.offset,
            clip=grid.clip,
        )
        for index, priors in enumerate(grid.priors)
    ]
    if len(parts) > 1:
        by_cell = [
            writer.emit("Reshape", f"{level.name}_cells_{i}", part, shape=(1, rows * columns, -1))
            for i, part in enumerate(parts)
        ]
        parts = [writer.concatenate(f"{level.name}_interleaved", by_cell, axis=2)]
    return writer.emit("Flatten", f"{level.name}_anchors_flat", parts[0])


def _write_variance_ratio(writer: SymbolWriter, level: Level, common: tuple[float, ...]) -> Symbol:
    name, shape = f"{level.name}_variance", (1, level.grid.count, 1)
    ratios = [own / shared for own, shared in zip(level.grid.variance, common, strict=True)]
    columns = [writer.emit("_full", f"{name}_{i}", shape=shape, value=ratio) for i, ratio in enumerate(ratios)]
    return writer.emit("Flatten", f"{name}_flat", writer.concatenate(name, columns, axis=2))


def _detect(writer: SymbolWriter, heads: Heads, probabilities: Symbol, detect: Detect) -> Symbol:
    offsets = heads.offsets
    if heads.rescale:
        offsets = writer.emit("broadcast_mul", "loc_rescaled", offsets, heads.rescale)
    most = cap(detect.keep_top_k)
    rows = writer.emit(
        "_contrib_MultiBoxDetection",
        "uncapped" if most else "detection",
        probabilities,
        offsets,
        heads.anchors,
        threshold=detect.confidence_threshold,
        nms_threshold=detect.nms_threshold,
        nms_topk=detect.top_k or -1,
        force_suppress=detect.force_suppress,
        clip=detect.clip,
        variances=heads.variance,
    )
    return _keep_best(writer, rows, most) if most else rows


def _keep_best(writer: SymbolWriter, rows: Symbol, most: int) -> Symbol:
    """The operator has no such cap. Its rows come best first, and those that it has suppressed have the class -1."""
    emit = writer.emit
    classes = emit("slice_axis", "uncapped_classes", rows, axis=2, begin=0, end=1)
    places = emit("_np_cumsum", "uncapped_places", emit("_greater_equal_scalar", "survives", classes, scalar=0), axis=1)
    beyond = emit("BlockGrad", "beyond_cap", emit("_greater_scalar", "past_cap", places, scalar=most))
    blanked = emit("broadcast_mul", "capped", rows, emit("_rminus_scalar", "within_cap", beyond, scalar=1))
    return emit("broadcast_sub", "detection", blanked, beyond)


def _score_by_softmax(writer: SymbolWriter, logits: Symbol, loss: Loss) -> Symbol:
    return writer.emit("softmax", "cls_prob", logits, axis=1)


def _score_by_sigmoid(writer: SymbolWriter, logits: Symbol, loss: Loss) -> Symbol:
    """The detection operator wants a first row for the background, and never reads it."""
    return writer.emit("sigmoid", "cls_prob", _with_constant_background(writer, logits, loss))


def _with_constant_background(writer: SymbolWriter, logits: Symbol, loss: Loss) -> Symbol:
    """A softmax over these trains logits that a sigmoid can read: each is its class's log odds against background."""
    first = writer.emit("slice_axis", "first_logits", logits, axis=1, begin=0, end=1)
    if loss.has_background:
        logits = writer.emit("slice_axis", "class_logits", logits, axis=1, begin=1, end=None)
    return writer.concatenate("with_background", [writer.emit("zeros_like", "background", first), logits], axis=1)


class Activation(NamedTuple):
    """What becomes of the logits, which are image x column x anchor."""

    scores: Callable[[SymbolWriter, Symbol, Loss], Symbol]  # for detection
    softmax_input: Callable[[SymbolWriter, Symbol, Loss], Symbol]  # for training, which MXNet does by softmax alone


ACTIVATIONS = {
    "softmax": Activation(_score_by_softmax, lambda writer, logits, loss: logits),
    "sigmoid": Activation(_score_by_sigmoid, _with_constant_background),
}
