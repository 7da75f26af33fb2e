"""Which detections are right, and the average precision of a class."""

from dataclasses import dataclass

import numpy as np

from ssdc.boxes.geometry import iou
from ssdc.boxes.objects import Found, Objects
from ssdc.boxes.suppression import rank
from ssdc.config.settings import Eval

FALSE, TRUE, NEITHER = 0, 1, -1


def ignored(truth: Objects, settings: Eval) -> np.ndarray:
    return (truth.difficult | truth.crowd) & (not settings.evaluate_difficult_gt)


def is_hit(overlaps: np.ndarray, settings: Eval) -> np.ndarray:
    return overlaps > settings.iou if settings.strict_iou else overlaps >= settings.iou


def judge(found: Found, truth: Objects, settings: Eval) -> np.ndarray:
    """The outcome of each detection in one image. It looks only at its best object, claimed or not."""
    outcome = np.full(len(found), FALSE)
    if not len(found) or not len(truth):
        return outcome
    same_class = found.classes[:, None] == truth.classes
    overlaps = iou(found.boxes, truth.boxes, settings.plus_one) * same_class
    best_object, hits_it = overlaps.argmax(axis=1), is_hit(overlaps.max(axis=1), settings)

    # Of the detections that hit an object, the one with the highest score claims it. The others are false.
    by_score = rank(found.scores)
    hits = by_score[hits_it[by_score]]
    _, first_on_each_object = np.unique(best_object[hits], return_index=True)
    outcome[hits[first_on_each_object]] = TRUE

    object_is_ignored = ignored(truth, settings)[best_object]
    outcome[hits_it & object_is_ignored] = NEITHER
    return outcome


@dataclass(frozen=True)
class Curve:
    """One class's detections by falling score."""

    scores: np.ndarray
    hits: np.ndarray  # true positives so far
    objects: int

    @classmethod
    def of(cls, scores: np.ndarray, outcomes: np.ndarray, objects: int) -> Curve:
        order = rank(scores)
        order = order[outcomes[order] != NEITHER]
        return cls(scores[order], np.cumsum(outcomes[order]), objects)

    @property
    def precision(self) -> np.ndarray:
        return self.hits / np.arange(1, len(self.hits) + 1)

    @property
    def envelope(self) -> np.ndarray:
        """The best precision at each recall or a higher one."""
        return np.maximum.accumulate(self.precision[::-1])[::-1]

    @property
    def recall(self) -> np.ndarray:
        return self.hits / self.objects

    def average_precision(self, metric: str) -> float:
        precision = self.precision
        if metric == "voc07":
            # Whole numbers, since a recall of 0.3 in floating point may fall short of three tenths.
            reaches = [10 * self.hits >= tenths * self.objects for tenths in range(11)]
            return float(np.mean([precision[reached].max(initial=0) for reached in reaches]))
        recall_gained = np.diff(self.recall, prepend=0)
        heights = precision if metric == "integral" else self.envelope
        return float(recall_gained @ heights)

    def count_at(self, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many detections reach each threshold, and how many of those are hits."""
        detections = np.searchsorted(-self.scores, -thresholds, side="right")
        return detections, np.append(0, self.hits)[detections]

    def measure_f1(self, thresholds: np.ndarray) -> np.ndarray:
        detections, hits = self.count_at(thresholds)
        return 2 * hits / (detections + self.objects)

    def best_f1(self) -> dict[str, float | None]:
        """The operating point with the best F1, among those that a threshold can reach."""
        if not self.hits.any():
            return {"precision": 0.0, "recall": 0.0, "f1": 0.0, "threshold": None}
        detections = np.arange(1, len(self.hits) + 1)
        f1 = 2 * self.hits / (detections + self.objects)
        is_last_of_its_score = np.diff(self.scores, append=-np.inf) < 0
        best = np.where(is_last_of_its_score, f1, 0).argmax()
        figures = {"precision": self.precision, "recall": self.recall, "f1": f1, "threshold": self.scores}
        return {name: float(values[best]) for name, values in figures.items()}
