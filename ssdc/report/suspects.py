"""Labels that are probably wrong, judged by where a model is sure of something else."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from ssdc.boxes.geometry import cover, iou
from ssdc.boxes.objects import Found, Objects
from ssdc.boxes.suppression import suppress
from ssdc.data.records import Record
from ssdc.evaluate.errors import BACKGROUND_IOU
from ssdc.evaluate.score import Evaluation

LOWEST_SURE, HIGHEST_SURE = 0.25, 0.6  # a detection is sure from the model's best threshold up, within these
SAME_OBJECT = 0.5  # the IoU of two boxes
LEAST_DOUBT = 0.6  # of a sure score
SuspectKind = Literal["missing_label", "wrong_class", "poor_box"]


class Opinion(NamedTuple):
    """What the model, or a label, says is there."""

    name: str
    box: list[float]

    def to_json(self) -> dict[str, Any]:
        return {"class": self.name, "box": [round(value, 1) for value in self.box]}


class Suspect(NamedTuple):
    record: Record
    split: str
    kind: SuspectKind
    doubt: float  # the detection's score, less whatever speaks for the labels
    score: float
    detected: Opinion
    label: Opinion | None

    def to_json(self) -> dict[str, Any]:
        return {
            "image": str(self.record.picture),
            "kind": self.kind,
            **self.detected.to_json(),
            "score": round(self.score, 4),
            "label": self.label.to_json() if self.label else None,
            "split": self.split,
        }


class Dispute(NamedTuple):
    kind: SuspectKind
    doubt: float
    detection: int  # rows in one image
    label: int | None


def find_suspects(evaluations: Sequence[Evaluation]) -> list[Suspect]:
    """The likeliest mistake first. The first evaluation says what score is sure."""
    sure = min(max(evaluations[0].threshold, LOWEST_SURE), HIGHEST_SURE)
    suspects = [suspect for evaluation in evaluations for suspect in _search(evaluation, sure)]
    return sorted(suspects, key=lambda suspect: -suspect.doubt)


def _search(evaluation: Evaluation, sure: float) -> Iterator[Suspect]:
    def opinion(table: Found | Objects, row: int) -> Opinion:
        return Opinion(evaluation.names[table.classes[row]], table.boxes[row].tolist())

    for record, found, truth in zip(evaluation.records, evaluation.found, evaluation.truth, strict=True):
        for kind, doubt, row, label_row in find_disputes(found, truth, sure):
            label = None if label_row is None else opinion(truth, label_row)
            yield Suspect(record, evaluation.split, kind, doubt, float(found.scores[row]), opinion(found, row), label)


def find_disputes(found: Found, truth: Objects, sure: float) -> list[Dispute]:
    """In one image, with one for each object at most."""
    overlaps, same_class = iou(found.boxes, truth.boxes), found.classes[:, None] == truth.classes
    agrees = (overlaps >= SAME_OBJECT) & same_class
    support = (agrees * found.scores[:, None]).max(axis=0, initial=0)  # how sure the model is of each label as it is

    unlabelled = np.flatnonzero((found.scores >= sure) & ~agrees.any(axis=1))
    disputes = [_explain(found, row, truth, overlaps[row], support) for row in unlabelled.tolist()]
    disputes = sorted((each for each in disputes if each.doubt >= LEAST_DOUBT * sure), key=lambda each: -each.doubt)
    return [disputes[place] for place in suppress(found.boxes[[each.detection for each in disputes]], SAME_OBJECT)]


def _explain(found: Found, row: int, truth: Objects, overlaps: np.ndarray, support: np.ndarray) -> Dispute:
    """Which mistake in the labels would make this detection right."""
    box, score = found.boxes[row, None], float(found.scores[row])
    same_class = truth.classes == found.classes[row]
    is_doubted = (support < score / 2) & ~truth.crowd

    rivals = overlaps * (~same_class & (support < score) & ~truth.crowd)
    if rivals.max(initial=0) >= SAME_OBJECT:
        label = int(rivals.argmax())
        return Dispute("wrong_class", score - float(support[label]), row, label)

    # A part of a labelled object, or a box around several, is the model's mistake. So is a box that is nearly right.
    nesting = np.maximum(cover(box, truth.boxes)[0], cover(truth.boxes, box)[:, 0])
    is_taken = ~is_doubted & (same_class | (overlaps >= SAME_OBJECT))
    doubt = score * (1 - float((nesting * is_taken).max(initial=0)) ** 2)
    strays = overlaps * (same_class & is_doubted)
    if strays.max(initial=0) >= BACKGROUND_IOU:
        label = int(strays.argmax())
        return Dispute("poor_box", doubt * (1 - float(strays[label])), row, label)
    return Dispute("missing_label", doubt, row, None)
