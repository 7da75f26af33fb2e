"""Decoding and suppression as ONNX nodes, with outputs of a fixed shape."""

from typing import Any

import numpy as np
import onnx

from ssdc.backends.onnx.writer import Builder, tensor_info
from ssdc.boxes import geometry
from ssdc.boxes.coding import LARGEST_LOG, Corners
from ssdc.coder import Coder
from ssdc.config.settings import Detect, cap
from ssdc.diagnostics import SsdcError
from ssdc.ir.graph import LOGITS, OFFSETS

DETECTIONS = "detections"
FLOAT = onnx.TensorProto.FLOAT
ACTIVATIONS: dict[str, tuple[str, dict[str, Any]]] = {"softmax": ("Softmax", {"axis": 1}), "sigmoid": ("Sigmoid", {})}


def check_expressible(settings: Detect) -> None:
    if settings.eta != 1:
        message = "ONNX's suppression has no adaptive threshold"
        raise SsdcError("inexpressible", message, "detect.eta", help="set detect.eta=1, or export with --raw")


def with_detections(raw: onnx.ModelProto, coder: Coder, classes: int, settings: Detect) -> onnx.ModelProto:
    """The output is batch x rows x 6: class, score and corners as fractions, best first; rows of -1 pad."""
    model = onnx.ModelProto()
    model.CopyFrom(raw)
    emit = Builder(model.graph)
    scores, labels, rows, count = _pick_candidates(emit, coder, classes, settings)
    boxes = _decode(emit, coder, labels, rows, classes)
    boxes = emit("Clip", boxes, 0.0, 1.0) if settings.clip else boxes

    # Candidates come as batch x group x count, with one group a class where each anchor may give several.
    groups = 1 if settings.best_class_only else classes
    if settings.force_suppress:
        groups, count = 1, groups * count
    contest = emit("Reshape", scores, [-1, 1, count])
    if settings.best_class_only and not settings.force_suppress:
        own_class = emit("Equal", emit("Reshape", labels, [-1, 1, count]), np.arange(classes)[:, None])
        contest = emit("Where", own_class, contest, -1.0)
    keep = min(cap(settings.keep_top_k) or groups * count, groups * count)
    limits = [[keep], [settings.nms_threshold], [float(settings.confidence_threshold)]]
    chosen = emit("NonMaxSuppression", emit("Reshape", boxes, [-1, count, 4]), contest, *limits)
    places = emit("Reshape", emit("ReduceSum", emit("Mul", chosen, [count, 0, 1]), [1]), [-1])

    flat = emit("Reshape", scores, [-1])
    survivors = emit("ScatterElements", emit("Expand", -1.0, emit("Shape", flat)), places, emit("Gather", flat, places))
    best, order = emit("TopK", emit("Reshape", survivors, [-1, groups * count]), [keep], outputs=2)
    columns = [emit("Reshape", column, [-1, groups * count, 1]) for column in (emit("Cast", labels, to=FLOAT), scores)]
    table = _take(emit, emit("Concat", *columns, boxes, axis=2), order)
    emit("Where", emit("Less", emit("Unsqueeze", best, [2]), 0.0), -1.0, table, name=DETECTIONS)
    del model.graph.output[:]
    model.graph.output.append(tensor_info(DETECTIONS, keep, 6))
    return model


def _pick_candidates(emit: Builder, coder: Coder, classes: int, settings: Detect) -> tuple[str, str, str, int]:
    """The best `top_k` of each group: scores, classes and anchors, each batch x candidate."""
    loss, anchors = coder.settings, len(coder.anchors)
    by_class = emit("Transpose", LOGITS, perm=(0, 2, 1))
    operator, attributes = ACTIVATIONS[loss.activation]
    scores = emit(operator, by_class, **attributes)
    scores = emit("Slice", scores, [int(loss.has_background)], [classes + 1], [1])
    count = min(cap(settings.top_k) or anchors, anchors)
    if settings.best_class_only:
        best, rows = emit("TopK", emit("ReduceMax", scores, axes=[1], keepdims=0), [count], outputs=2)
        return best, emit("GatherElements", emit("ArgMax", scores, axis=1, keepdims=0), rows, axis=1), rows, count
    best, rows = (emit("Flatten", output) for output in emit("TopK", scores, [count], outputs=2))
    return best, emit("Expand", np.arange(classes).repeat(count), emit("Shape", rows)), rows, count


def _decode(emit: Builder, coder: Coder, labels: str, rows: str, classes: int) -> str:
    loss, anchors = coder.settings, coder.anchors
    slots, offsets, places = loss.head_widths(classes)[0] // 4, OFFSETS, rows
    if slots > 1:
        offsets = emit("Reshape", OFFSETS, [0, -1, 4])
        places = emit("Add", emit("Mul", rows, slots), emit("Add", labels, int(loss.has_background)))
    offsets = _take(emit, offsets, places)
    sides, unit = geometry.sides(anchors), np.ones_like(anchors) * coder.unit()

    def per_anchor(table: np.ndarray) -> str:
        return emit("Gather", table, rows)

    if isinstance(coder.code, Corners):
        return emit("Add", per_anchor(anchors), emit("Mul", offsets, per_anchor(unit * coder.code.unit(anchors))))
    shift, growth = emit("Split", emit("Mul", offsets, per_anchor(unit)), [2, 2], axis=2, outputs=2)
    size = per_anchor(sides)
    centre = emit("Add", per_anchor(geometry.centres(anchors)), emit("Mul", shift, size))
    half = emit("Mul", emit("Exp", emit("Min", growth, float(LARGEST_LOG))), emit("Mul", size, 0.5))
    return emit("Concat", emit("Sub", centre, half), emit("Add", centre, half), axis=2)


def _take(emit: Builder, table: str, rows: str) -> str:
    """Each image's own rows of a batch x row x column table."""
    return emit("GatherND", table, emit("Unsqueeze", rows, [2]), batch_dims=1)
