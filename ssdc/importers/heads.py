"""Recover the taps of an SSD symbol, by walking back from its multibox operators."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

from ssdc.boxes.anchors import Priors
from ssdc.importers.symbol import Operator, Unsupported

REARRANGING = ("Flatten", "transpose", "Reshape", "softmax", "Softmax", "SoftmaxActivation", "SoftmaxOutput")
SUBTRACTIONS = ("elemwise_sub", "_sub", "_Minus", "_minus")
SCALAR_PRODUCTS = ("_mul_scalar", "_MulScalar")


@dataclass
class Head:
    offsets: Operator
    logits: Operator
    priors: list[Operator]
    source: Operator
    intermediate: Operator | None = None
    normalized: bool = False
    scale: Operator | None = None  # the learnt L2 scale
    factor: float = 1  # and the constant one

    @property
    def classes(self) -> float:
        """Without background. An anchor has four offsets."""
        return 4 * self.logits.number("num_filter") / self.offsets.number("num_filter") - 1

    def tap(self, cells: tuple[int, int], size: tuple[int, int]) -> dict[str, Any]:
        """The anchors as a tap's fields. MultiBoxPrior measures widths by the map's aspect, and we by the image's."""
        skew = (cells[1] / cells[0]) * (size[0] / size[1])
        groups = [
            Priors(
                tuple(round(value / math.sqrt(skew), 9) for value in prior.numbers("sizes", 1)),
                tuple(round(value / skew, 9) for value in prior.numbers("ratios", 1)),
            )
            for prior in self.priors
        ]
        tap: dict[str, Any] = {"sizes": list(groups[0].sizes), "ratios": list(groups[0].ratios)}
        if groups[1:]:
            tap = {"boxes": [[round(side * size[0], 4) for side in pair] for group in groups for pair in group.sides()]}
        first = self.priors[0]
        if min(steps := first.numbers("steps", -1, -1)) > 0:
            down, across = (round(step * side, 5) for step, side in zip(steps, size, strict=True))
            tap |= {"step": down} if down == across else {"step_h": down, "step_w": across}
        if (offsets := first.numbers("offsets", 0.5, 0.5)) != (0.5, 0.5):
            tap["offset"] = list(offsets)
        return tap | ({"clip": True} if first.flag("clip") else {})

    def layers(self) -> dict[str, Any]:
        """What lies between the tapped layer and the head, as a tap's fields."""
        fields: dict[str, Any] = {}
        if self.normalized:
            start = self.scale.numbers("__init__", 1)[-1] if self.scale else 1
            fields = {"normalize": start * self.factor} | ({} if self.scale else {"fix_scale": True})
        return fields | ({"interm_layer": int(self.intermediate.number("num_filter"))} if self.intermediate else {})


def find_heads(operators: list[Operator]) -> tuple[list[Head], Operator] | None:
    """The heads, and the operator that decodes or encodes their boxes; None if this is not an SSD."""
    by_op = {operator.op: operator for operator in operators}
    if multibox := by_op.get("MultiBoxDetection"):
        scores, offsets, anchors = multibox.inputs
        offset_convs = _leaves(offsets, "Convolution")
    elif multibox := by_op.get("MultiBoxTarget"):
        anchors, _, scores = multibox.inputs
        differences = (
            operator for operator in operators if operator.op in SUBTRACTIONS and multibox in operator.inputs
        )
        offset_convs = _leaves(next(differences).inputs[0], "Convolution")
    else:
        return None
    by_source = itertools.groupby(_leaves(anchors, "MultiBoxPrior"), lambda prior: prior.inputs[0])
    priors = [list(group) for _, group in by_source]
    return [_head(*level) for level in zip(offset_convs, _leaves(scores, "Convolution"), priors, strict=True)], multibox


def _leaves(start: Operator, wanted: str) -> list[Operator]:
    found, waiting, joins = [], [start], set()
    while waiting:
        operator = waiting.pop()
        if operator.op == wanted:
            found.append(operator)
        elif operator.op == "Concat" and operator not in joins:
            joins.add(operator)
            waiting += reversed(operator.inputs)
        elif operator.op in REARRANGING:
            waiting.append(operator.inputs[0])
        else:
            raise Unsupported(operator)
    return found


def _head(offsets: Operator, logits: Operator, priors: list[Operator]) -> Head:
    for conv in (offsets, logits):
        if not _is_plain_3x3(conv) or conv.inputs[0] is not offsets.inputs[0]:
            raise Unsupported(conv, "another shape or input than a 3x3 head's")
    head = Head(offsets, logits, priors, offsets.inputs[0])
    if head.source.op == "Activation" and _is_plain_3x3(conv := head.source.inputs[0]):
        behind = Head(offsets, logits, priors, conv.inputs[0], intermediate=conv)
        if _peel_normalization(behind) or conv.name.endswith("_inter_conv"):
            return behind
    _peel_normalization(head)
    return head


def _peel_normalization(head: Head) -> bool:
    operator, scale, factor = head.source, None, 1.0
    while operator.op in (*SCALAR_PRODUCTS, "broadcast_mul"):
        if operator.op in SCALAR_PRODUCTS:
            operator, factor = operator.inputs[0], factor * operator.number("scalar")
        else:
            scale, operator = sorted(operator.inputs, key=lambda source: source.op == "L2Normalization")
            if scale.op in SCALAR_PRODUCTS:
                scale, factor = scale.inputs[0], factor * scale.number("scalar")
    if operator.op != "L2Normalization":
        return False
    if operator.attributes.get("mode") != "channel":
        raise Unsupported(operator, f"mode={operator.attributes.get('mode', 'instance')}")
    head.source, head.normalized, head.scale, head.factor = operator.inputs[0], True, scale, factor
    return True


def _is_plain_3x3(conv: Operator) -> bool:
    window = [conv.pair(key, default) for key, default in (("kernel", 0), ("pad", 0), ("stride", 1), ("dilate", 1))]
    plain = conv.op == "Convolution" and conv.number("num_group", 1) == 1 and not conv.flag("no_bias")
    return plain and window == [[3, 3], [1, 1], [1, 1], [1, 1]]
