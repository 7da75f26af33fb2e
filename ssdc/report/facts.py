"""The figures of a report, as `--json` gives them and the page shows them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ssdc.boxes.suppression import rank
from ssdc.config.settings import Settings
from ssdc.evaluate.errors import ERRORS, NONE
from ssdc.evaluate.history import History
from ssdc.evaluate.score import Evaluation

SIZES = {"small": 0, "medium": 32, "large": 96}  # COCO's least lengths, but in the pixels that the network sees
STEPS = np.arange(101) / 100  # of the threshold slider
MOST_WORST = 1000
Facts = dict[str, Any]


@dataclass(frozen=True)
class Context:
    """What a report knows besides the evaluation."""

    title: str
    settings: Settings | None = None  # a file of detections has none
    history: History = field(default_factory=list)
    leaks: Sequence[str] = ()  # what flatters the score, if anything
    is_training_data: bool = False
    training_sample: Evaluation | None = None  # searched for suspect labels too
    training_key: str = ""  # makes `eval` read the training split


def gather(evaluation: Evaluation, context: Context) -> Facts:
    """A gain is in mAP at `eval.iou`, and counts every score. A count is at the threshold."""
    errors, pairs = evaluation.errors, evaluation.pairs
    before, kinds = errors.measure(), pairs.kinds[pairs.is_error]
    gains = {kind: (errors.mend_kind(kind) - before).clip(0) for kind in ERRORS}
    return {
        "threshold": evaluation.threshold,
        "errors": {kind.key: {"count": int(np.sum(kinds == kind)), "gain": _mean(gains[kind])} for kind in ERRORS},
        "costs": {
            name: {
                "gain": float(1 - before[place]) / len(before),
                "chief_error": max(ERRORS, key=lambda kind: gains[kind][place]).key,
            }
            for place, name in enumerate(evaluation.curves)
        },
        "sizes": _by_size(evaluation, context.settings, before),
        "confusion": [
            {"true": _name(evaluation, true), "detected": _name(evaluation, detected), "count": number}
            for (true, detected), number in pairs.count_cells().most_common()
        ],
        "thresholds": _by_threshold(evaluation),
        "worst": _list_worst(evaluation),
    }


def rank_images(evaluation: Evaluation) -> np.ndarray:
    """The worst first: by the number of errors times their share, so that being crowded is not enough."""
    pairs, images = evaluation.pairs, len(evaluation.records)
    errors, rows = np.bincount(pairs.images, pairs.is_error, images), np.bincount(pairs.images, minlength=images)
    return rank(errors**2 / rows.clip(1))


def measure_scales(evaluation: Evaluation, settings: Settings | None) -> np.ndarray:
    """What the lengths in each image are multiplied by on their way into the network."""
    if settings is None:
        return np.ones(len(evaluation.records))
    tile = (settings.detect.tile or settings.size) if settings.detect.tiles else None
    return np.sqrt(settings.size.area / np.array([(tile or record.shape).area for record in evaluation.records]))


def _by_size(evaluation: Evaluation, settings: Settings | None, before: np.ndarray) -> Facts:
    errors, pairs, scales = evaluation.errors, evaluation.pairs, measure_scales(evaluation, settings)
    of_objects, of_boxes = (
        np.digitize(rows.lengths * scales[rows.images], list(SIZES.values())) - 1
        for rows in (errors.objects, errors.detections)
    )
    of_detections = np.where(errors.targets == NONE, of_boxes, np.append(of_objects, NONE)[errors.targets])
    found = pairs.objects[(pairs.objects != NONE) & (pairs.true == pairs.detected)]
    sizes = {}
    for index, name in enumerate(SIZES):
        if objects := int(np.sum(errors.is_counted & (of_objects == index))):
            sizes[name] = {
                "objects": objects,
                "recall": int(np.sum(of_objects[found] == index)) / objects,
                "gain": _mean((errors.mend(of_detections == index, of_objects == index) - before).clip(0)),
            }
    return sizes


def _by_threshold(evaluation: Evaluation) -> list[Facts]:
    """Over all the classes that have objects."""
    counts = np.zeros((2, len(STEPS)), int)
    for curve in evaluation.curves.values():
        counts += curve.count_at(STEPS)
    detections, hits = counts
    objects = sum(curve.objects for curve in evaluation.curves.values())
    return [
        {"threshold": step, "precision": right / shown if shown else None, "recall": right / max(1, objects)}
        for step, shown, right in zip(STEPS.tolist(), detections.tolist(), hits.tolist(), strict=True)
    ]


def _list_worst(evaluation: Evaluation) -> list[Facts]:
    pairs = evaluation.pairs
    counts = np.zeros((len(evaluation.records), len(ERRORS)), int)
    np.add.at(counts, (pairs.images[pairs.is_error], pairs.kinds[pairs.is_error]), 1)
    return [
        {
            "image": str(evaluation.records[image].picture),
            "errors": {kind.key: int(counts[image, kind]) for kind in ERRORS if counts[image, kind]},
        }
        for image in rank_images(evaluation)[:MOST_WORST]
        if counts[image].any()
    ]


def _name(evaluation: Evaluation, index: int) -> str | None:
    return None if index == NONE else evaluation.names[index]


def _mean(gains: np.ndarray) -> float:
    return float(gains.sum()) / max(1, len(gains))
