"""Recover an SSD from a symbol, by walking back from its multibox operators."""

import itertools
import math
from pathlib import Path
from typing import Any

from ssdc.backends.mxnet import params
from ssdc.boxes.anchors import Grid, Priors
from ssdc.config.settings import Settings
from ssdc.diagnostics import SsdcError
from ssdc.importers.foreign import Entry, Head, Ssd, missing_size_error
from ssdc.importers.joins import find_leaves
from ssdc.importers.mxnet import symbol
from ssdc.importers.mxnet.layers import translate
from ssdc.importers.mxnet.symbol import Operator
from ssdc.size import Size

REARRANGING = ("Flatten", "transpose", "Reshape", "softmax", "Softmax", "SoftmaxActivation", "SoftmaxOutput")
SUBTRACTIONS = ("elemwise_sub", "_sub", "_Minus", "_minus")


def read_mxnet(path: Path, checkpoint: Path | None, asked: Settings) -> Ssd:
    if not asked.data_shape:
        raise missing_size_error("a symbol does not say what size it was trained at")
    operators = symbol.read(path)
    multibox, all_offsets, scores, anchors = _find_multibox(operators, path)
    offset_convs, logit_convs = _leaves(all_offsets, "Convolution"), _leaves(scores, "Convolution")
    by_source = itertools.groupby(_leaves(anchors, "MultiBoxPrior"), lambda prior: prior.inputs[0])
    priors = [list(group) for _, group in by_source]
    layers = translate([*offset_convs, *logit_convs], asked.size, params.read(checkpoint) if checkpoint else None)

    variance = multibox.numbers("variances", *Grid.variance)
    heads = []
    for offsets, logits, own_priors in zip(offset_convs, logit_convs, priors, strict=True):
        tap = _describe_anchors(own_priors, layers[offsets].shape.size, asked.size)
        tap |= {} if variance == Grid.variance else {"variance": list(variance)}
        name, found, _ = offsets.name.partition("_loc_pred")
        heads.append(Head(layers[offsets], layers[logits], tap, name if found else ""))

    # An anchor has four offsets, and a score for the background too.
    settings = {"num_classes": 4 * heads[0].logits.shape.channels / heads[0].offsets.shape.channels - 1}
    return Ssd(path.name.removesuffix("-symbol.json"), heads, settings | _read_settings(multibox, operators))


def _find_multibox(operators: list[Operator], path: Path) -> tuple[Operator, Operator, Operator, Operator]:
    """The operator that decodes or encodes boxes, and those that give the offsets, the scores and the anchors."""
    by_op = {operator.op: operator for operator in operators}
    if multibox := by_op.get("MultiBoxDetection"):
        scores, offsets, anchors = multibox.inputs
        return multibox, offsets, scores, anchors
    if multibox := by_op.get("MultiBoxTarget"):
        anchors, _, scores = multibox.inputs
        difference = next(each for each in operators if each.op in SUBTRACTIONS and multibox in each.inputs)
        return multibox, difference.inputs[0], scores, anchors
    last = operators[-1]
    message = f"this is a classifier or another network, not an SSD: it ends in {last.op} `{last.name}`"
    raise SsdcError("not-ssd", message, path, help="import a symbol that has MultiBoxPrior operators")


def _leaves(start: Operator, wanted: str) -> list[Operator]:
    leaves = find_leaves(start, lambda operator: operator.op, REARRANGING)
    for operator in leaves:
        if operator.op != wanted:
            raise operator.refuse()
    return leaves


def _describe_anchors(priors: list[Operator], cells: Size, size: Size) -> Entry:
    """MultiBoxPrior measures widths by the map's aspect, and we by the image's."""
    skew = (cells.width / cells.height) * (size.height / size.width)
    groups = [
        Priors(
            tuple(round(value / math.sqrt(skew), 9) for value in prior.numbers("sizes", 1)),
            tuple(round(value / skew, 9) for value in prior.numbers("ratios", 1)),
        )
        for prior in priors
    ]
    tap: Entry = {"sizes": list(groups[0].sizes), "ratios": list(groups[0].ratios)}
    if groups[1:]:
        tap = {"boxes": [[round(side * size.height, 4) for side in pair] for group in groups for pair in group.sides()]}
    first = priors[0]
    if min(steps := first.numbers("steps", -1, -1)) > 0:
        down, across = (round(step * side, 5) for step, side in zip(steps, size, strict=True))
        tap |= {"step": down} if down == across else {"step_h": down, "step_w": across}
    if (offsets := first.numbers("offsets", 0.5, 0.5)) != (0.5, 0.5):
        tap["offset"] = list(offsets)
    return tap | ({"clip": True} if first.flag("clip") else {})


def _read_settings(multibox: Operator, operators: list[Operator]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    if multibox.op == "MultiBoxDetection":
        settings |= {
            "detect.confidence_threshold": multibox.number("threshold", 0.01),
            "detect.nms_threshold": multibox.number("nms_threshold", 0.5),
            "detect.top_k": int(multibox.number("nms_topk", -1)),
            "detect.force_suppress": multibox.flag("force_suppress"),
            "detect.clip": multibox.flag("clip", True),
        }
    if any(operator.name == "data.scaled" for operator in operators):  # our own export normalises for itself
        settings |= {"input.mean": [0, 0, 0], "input.std": "1/255", "input.order": "RGB"}
    return settings
