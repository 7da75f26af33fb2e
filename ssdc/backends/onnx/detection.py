"""Decoding and suppression as ONNX nodes, with outputs of a fixed shape."""

import numpy as np
import onnx

from ssdc.backends.onnx.decoding import activate, decode
from ssdc.backends.onnx.writer import Builder, tensor_info
from ssdc.boxes.suppression import MOST_VOTERS, OWN_VOTE, VOTERS_SCORE
from ssdc.coder import Coder
from ssdc.config.settings import Detect, cap
from ssdc.diagnostics import SsdcError
from ssdc.ir.graph import LOGITS, OFFSETS

DETECTIONS = "detections"
FLOAT = onnx.TensorProto.FLOAT
LARGEST_TOP_K = 3840  # TensorRT's limit
BELOW_ALL_SCORES = 3.0  # what takes any score, from -1 to 1, under them all


def check_expressible(settings: Detect) -> None:
    if settings.eta != 1:
        message = "ONNX's suppression has no adaptive threshold"
        raise SsdcError("inexpressible", message, "detect.eta", help="set detect.eta=1, or export with --no-nms")


def with_detections(raw: onnx.ModelProto, coder: Coder, classes: int, settings: Detect) -> onnx.ModelProto:
    """The output is batch x rows x 6: class, score and corners as fractions, best first; rows of -1 pad."""
    model = onnx.ModelProto()
    model.CopyFrom(raw)
    emit = Builder(model.graph)
    scores, labels, rows, count = _pick_candidates(emit, coder, classes, settings)
    boxes = _decode_candidates(emit, coder, labels, rows, classes)
    boxes = emit("Clip", boxes, 0.0, 1.0) if settings.clip else boxes
    if coder.largest_sides is not None:
        scores = _rule_out_large(emit, scores, boxes, emit("Gather", coder.largest_sides, rows))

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
    best, order = _top(emit, emit("Reshape", survivors, [-1, groups * count]), keep)
    columns = [emit("Reshape", column, [-1, groups * count, 1]) for column in (emit("Cast", labels, to=FLOAT), scores)]
    candidates = emit("Concat", *columns, boxes, axis=2)
    table = _take(emit, candidates, order)
    if settings.vote_threshold:
        most = min(MOST_VOTERS, groups * count)
        _, best_first = _top(emit, emit("Reshape", scores, [-1, groups * count]), most)
        table = _vote(emit, table, _take(emit, candidates, best_first), settings.vote_threshold)
    emit("Where", emit("Less", emit("Unsqueeze", best, [2]), 0.0), -1.0, table, name=DETECTIONS)
    del model.graph.output[:]
    model.graph.output.append(tensor_info(DETECTIONS, keep, 6))
    return model


def _pick_candidates(emit: Builder, coder: Coder, classes: int, settings: Detect) -> tuple[str, str, str, int]:
    """The best `top_k` of each group: scores, classes and anchors, each batch x candidate."""
    anchors = len(coder.anchors)
    scores = activate(emit, coder, emit("Transpose", LOGITS, perm=(0, 2, 1)), classes, axis=1)
    count = min(cap(settings.top_k) or anchors, anchors)
    if settings.best_class_only:
        best, rows = _top(emit, emit("ReduceMax", scores, axes=[1], keepdims=0), count)
        return best, emit("GatherElements", emit("ArgMax", scores, axis=1, keepdims=0), rows, axis=1), rows, count
    best, rows = (emit("Flatten", output) for output in _top(emit, scores, count))
    return best, emit("Expand", np.arange(classes).repeat(count), emit("Shape", rows)), rows, count


def _decode_candidates(emit: Builder, coder: Coder, labels: str, rows: str, classes: int) -> str:
    loss = coder.settings
    slots, offsets, places = loss.head_widths(classes)[0] // 4, OFFSETS, rows
    if slots > 1:
        offsets = emit("Reshape", OFFSETS, [0, -1, 4])
        places = emit("Add", emit("Mul", rows, slots), emit("Add", labels, int(loss.has_background)))
    return decode(emit, coder, _take(emit, offsets, places), lambda table: emit("Gather", table, rows))


def _rule_out_large(emit: Builder, scores: str, boxes: str, largest_sides: str) -> str:
    near, far = emit("Split", boxes, [2, 2], axis=2, outputs=2)
    excess = emit("ReduceMax", emit("Sub", emit("Sub", far, near), largest_sides), axes=[2], keepdims=0)
    return emit("Where", emit("Greater", excess, 0.0), -1.0, scores)


def _vote(emit: Builder, winners: str, voters: str, threshold: float) -> str:
    """`suppression.vote`, on tables of class, score and corners. Pairs are batch x winner x voter."""
    label, score, x1, y1, x2, y2 = emit("Split", winners, [1] * 6, axis=2, outputs=6)
    by_column = emit("Transpose", voters, perm=(0, 2, 1))
    their_label, their_score, left, top, right, bottom = emit("Split", by_column, [1] * 6, axis=1, outputs=6)

    def shared_length(low: str, high: str, their_low: str, their_high: str) -> str:
        return emit("Relu", emit("Sub", emit("Min", high, their_high), emit("Max", low, their_low)))

    def area(x1: str, y1: str, x2: str, y2: str) -> str:
        return emit("Mul", emit("Sub", x2, x1), emit("Sub", y2, y1))

    shared = emit("Mul", shared_length(x1, x2, left, right), shared_length(y1, y2, top, bottom))
    union = emit("Sub", emit("Add", area(x1, y1, x2, y2), area(left, top, right, bottom)), shared)
    weights = emit("Where", emit("Greater", shared, emit("Mul", union, float(threshold))), their_score, 0.0)
    weights = emit("Where", emit("Equal", label, their_label), weights, 0.0)
    weights = emit("Where", emit("Greater", their_score, emit("Mul", score, VOTERS_SCORE)), weights, 0.0)

    own, theirs = (emit("Slice", table, [2], [6], [2]) for table in (winners, voters))
    total = emit("Add", emit("ReduceSum", weights, [2]), OWN_VOTE)
    summed = emit("Add", emit("MatMul", weights, theirs), emit("Mul", own, OWN_VOTE))
    return emit("Concat", label, score, emit("Div", summed, total), axis=2)


def _take(emit: Builder, table: str, rows: str) -> str:
    """Each image's own rows of a batch x row x column table."""
    return emit("GatherND", table, emit("Unsqueeze", rows, [2]), batch_dims=1)


def _top(emit: Builder, scores: str, count: int) -> list[str]:
    """The best scores along the last axis, and their places. More than one TopK may give are taken in rounds."""
    rounds = []
    for taken in range(0, count, LARGEST_TOP_K):
        best, places = emit("TopK", scores, [min(LARGEST_TOP_K, count - taken)], outputs=2)
        rounds.append([best, places])
        if taken + LARGEST_TOP_K < count:
            scores = emit("ScatterElements", scores, places, emit("Sub", best, BELOW_ALL_SCORES), axis=-1)
    if len(rounds) == 1:
        return rounds[0]
    return [emit("Concat", *parts, axis=-1) for parts in zip(*rounds, strict=True)]
