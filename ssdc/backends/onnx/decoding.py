"""From offsets and logits to boxes and scores, as ONNX nodes that every runtime and converter knows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx

from ssdc.backends.onnx.writer import Builder, tensor_info
from ssdc.boxes import geometry
from ssdc.boxes.coding import LARGEST_LOG, Corners
from ssdc.coder import Coder
from ssdc.config.settings import Detect
from ssdc.diagnostics import SsdcError
from ssdc.ir.graph import LOGITS, OFFSETS

BOXES, SCORES = "boxes", "scores"
STEEP = 2.0**13  # makes a step of a slope. Phones compute in float16, which holds this and its inverse.
ACTIVATIONS: dict[str, Callable[[Builder, str, int], str]] = {
    "softmax": lambda emit, logits, axis: emit("Softmax", logits, axis=axis),
    "sigmoid": lambda emit, logits, axis: emit("Sigmoid", logits),
}
PerAnchor = Callable[[np.ndarray], Any]  # from a table with a row for each anchor to the rows that match some offsets


def check_expressible(coder: Coder) -> None:
    if not coder.settings.share_location:
        message = "this model has a box for each class, and --no-nms writes one for each anchor"
        raise SsdcError("inexpressible", message, "--no-nms", help="export with --raw, or with neither flag")


def with_boxes_and_scores(raw: onnx.ModelProto, coder: Coder, classes: int, settings: Detect) -> onnx.ModelProto:
    """The outputs have a row for each anchor. There is only arithmetic: nothing is sorted, compared or gathered."""
    model = onnx.ModelProto()
    model.CopyFrom(raw)
    _separate_gates(model.graph)
    emit = Builder(model.graph)
    boxes = decode(emit, coder, OFFSETS, lambda table: table[None])
    boxes = emit("Clip", boxes, 0.0, 1.0) if settings.clip else boxes
    scores = activate(emit, coder, LOGITS, classes, axis=2)
    if coder.largest_sides is not None:
        sides = emit("Sub", _columns(emit, boxes, 2, 4), _columns(emit, boxes, 0, 2))
        room = emit("Sub", coder.largest_sides.clip(max=STEEP)[None], sides)
        fits = emit("Mul", emit("Clip", room, 0.0, 1 / STEEP), STEEP)
        scores = emit("Mul", scores, emit("Mul", _columns(emit, fits, 0, 1), _columns(emit, fits, 1, 2)))
    del model.graph.output[:]
    for name, table, width in ((BOXES, boxes, 4), (SCORES, scores, classes)):
        emit("Identity", table, name=name)
        model.graph.output.append(tensor_info(name, len(coder.anchors), width))
    return model


def activate(emit: Builder, coder: Coder, logits: str, classes: int, axis: int) -> str:
    """The scores of the classes, which lie along `axis`, without the background."""
    loss = coder.settings
    scores = ACTIVATIONS[loss.activation](emit, logits, axis)
    return emit("Slice", scores, [1], [classes + 1], [axis]) if loss.has_background else scores


def decode(emit: Builder, coder: Coder, offsets: str, per_anchor: PerAnchor) -> str:
    """From batch x row x 4 offsets to corners."""
    anchors = coder.anchors
    sides, unit = geometry.sides(anchors), np.ones_like(anchors) * coder.unit()
    if isinstance(coder.code, Corners):
        return emit("Add", emit("Mul", offsets, per_anchor(unit * coder.code.unit(anchors))), per_anchor(anchors))
    shift = emit("Mul", _columns(emit, offsets, 0, 2), per_anchor(unit[:, :2] * sides))
    centre = emit("Add", shift, per_anchor(geometry.centres(anchors)))
    growth = emit("Mul", _columns(emit, offsets, 2, 4), per_anchor(unit[:, 2:]))
    growth = emit("Clip", growth, -float(LARGEST_LOG), float(LARGEST_LOG))
    half = emit("Mul", emit("Exp", growth), per_anchor(sides / 2))
    return emit("Concat", emit("Sub", centre, half), emit("Add", centre, half), axis=2)


def _separate_gates(graph: onnx.GraphProto) -> None:
    """OpenCV takes any product with a HardSigmoid for a hard swish, even where the gate is another tensor's."""
    nodes = []
    for node in graph.node:
        nodes.append(node)
        if node.op_type == "HardSigmoid":
            output, inner = node.output[0], f"{node.output[0]}/gate"
            node.name = node.output[0] = inner
            nodes.append(onnx.helper.make_node("Identity", [inner], [output], output))
    del graph.node[:]
    graph.node.extend(nodes)


def _columns(emit: Builder, table: str, start: int, stop: int) -> str:
    return emit("Slice", table, [start], [stop], [2])
