"""Score a split's detections by the chosen metric."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ssdc.boxes.objects import Found, Objects
from ssdc.config.settings import Eval
from ssdc.data.records import Dataset, Record
from ssdc.evaluate.coco import coco_figures
from ssdc.evaluate.confusion import Pairs
from ssdc.evaluate.errors import Errors
from ssdc.evaluate.precision import Curve, ignored, judge

THRESHOLDS = np.arange(2, 99) / 100
SMOOTHING = 3  # thresholds to each side


@dataclass(frozen=True)
class Evaluation:
    """Classes with no objects have no AP, and are left out."""

    settings: Eval
    map: float
    classes: dict[str, dict[str, Any]]
    more: dict[str, float]  # COCO's other figures
    curves: dict[str, Curve]
    names: list[str]  # of the class numbers in `found` and `truth`
    split: str
    records: Sequence[Record]
    found: Sequence[Found]
    truth: Sequence[Objects]
    report: dict[str, Any] = field(default_factory=dict)  # the facts of the report, if one was asked for

    @property
    def metric(self) -> str:
        return self.settings.metric

    def to_json(self) -> dict[str, Any]:
        return {
            "metric": self.metric,
            "map": self.map,
            **self.more,
            "images": len(self.records),
            "classes": self.classes,
            **self.report,
        }

    @cached_property
    def errors(self) -> Errors:
        return Errors.of(self.found, self.truth, self.settings)

    @cached_property
    def pairs(self) -> Pairs:
        return Pairs.at(self.threshold, self.errors)

    @cached_property
    def threshold(self) -> float:
        """The score threshold with the best F1 over the classes. Where many tie, it is the middle one."""
        if not any(curve.hits.any() for curve in self.curves.values()):
            return 0.5
        f1 = np.mean([curve.measure_f1(THRESHOLDS) for curve in self.curves.values()], axis=0)
        # A validation set is small, so a narrow peak is luck.
        smoothed = np.convolve(np.pad(f1, SMOOTHING, "edge"), np.ones(2 * SMOOTHING + 1), "valid")
        best = THRESHOLDS[np.isclose(smoothed, smoothed.max())]
        return float(best[len(best) // 2])


def score(dataset: Dataset, found: Sequence[Found], settings: Eval, order: np.ndarray | None = None) -> Evaluation:
    """`found` has an entry for each validation image. `order` breaks ties in score, where image order should not."""
    records = dataset.splits["val"].records
    truth = [replace(dataset.objects(record), boxes=record.pixel_boxes()) for record in records]
    rows = slice(None) if order is None else order
    outcomes = np.concatenate([judge(*image, settings) for image in zip(found, truth, strict=True)])[rows]
    classes = np.concatenate([image.classes for image in found])[rows]
    scores = np.concatenate([image.scores for image in found])[rows]
    counted = np.concatenate([objects.classes[~ignored(objects, settings)] for objects in truth])

    curves = {
        dataset.classes[index]: Curve.of(scores[classes == index], outcomes[classes == index], int(objects))
        for index, objects in zip(*np.unique(counted, return_counts=True), strict=True)
    }
    by_class: dict[str, dict[str, Any]] = {
        name: {"ap": curve.average_precision(settings.metric), **curve.best_f1(), "objects": curve.objects}
        for name, curve in curves.items()
    }
    more = {"map": float(np.mean([figures["ap"] for figures in by_class.values()] or 0))}
    if settings.metric == "coco":
        more, precisions = coco_figures(dataset, found)
        by_class = {name: figures | {"ap": precisions[name]} for name, figures in by_class.items()}
    split = dataset.splits["val"].name
    return Evaluation(settings, more.pop("map"), by_class, more, curves, dataset.classes, split, records, found, truth)
