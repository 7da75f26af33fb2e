"""Sort errors into kinds, and measure what mending them would bring, as TIDE does (Bolya et al., 2020)."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np

from ssdc.boxes.geometry import area, iou
from ssdc.boxes.objects import Found, Objects
from ssdc.boxes.suppression import rank
from ssdc.config.settings import Eval
from ssdc.evaluate.precision import FALSE, NEITHER, TRUE, Curve, ignored, is_hit, judge

BACKGROUND_IOU = 0.1  # a detection that overlaps no object by more than this is on the background
NONE = -1  # in place of a row or a class


class Kind(IntEnum):
    WRONG_CLASS = 0
    POOR_BOX = 1
    BOTH = 2  # a poor box of the wrong class
    DUPLICATE = 3
    BACKGROUND = 4
    MISS = 5
    RIGHT = 6
    IGNORED = 7  # a difficult object or a crowd, or a detection of one

    @property
    def key(self) -> str:
        return self.name.lower()


ERRORS = tuple(kind for kind in Kind if kind < Kind.RIGHT)


@dataclass(frozen=True)
class Rows:
    """The detections or the objects of a whole split, image after image."""

    starts: np.ndarray  # the first row of each image, and then the end
    classes: np.ndarray
    lengths: np.ndarray  # in pixels: the side of a square with the box's area

    @classmethod
    def of(cls, tables: Sequence[Found] | Sequence[Objects]) -> Self:
        return cls(
            np.cumsum([0, *map(len, tables)]),
            np.concatenate([table.classes for table in tables]),
            np.sqrt(np.concatenate([area(table.boxes) for table in tables])),
        )

    @cached_property
    def images(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


@dataclass(frozen=True)
class Errors:
    """The verdict on every detection of a split, whatever its score."""

    detections: Rows
    scores: np.ndarray
    kinds: np.ndarray
    targets: np.ndarray  # the row of the object that each detection is aimed at, if any
    objects: Rows
    is_counted: np.ndarray  # of each object
    metric: str

    @classmethod
    def of(cls, found: Sequence[Found], truth: Sequence[Objects], settings: Eval) -> Self:
        detections, objects = Rows.of(found), Rows.of(truth)
        verdicts = [sort_detections(*image, settings) for image in zip(found, truth, strict=True)]
        kinds, rows_in_image = map(np.concatenate, zip(*verdicts, strict=True))
        targets = np.where(rows_in_image == NONE, NONE, objects.starts[detections.images] + rows_in_image)
        scores = np.concatenate([image.scores for image in found])
        is_counted = ~np.concatenate([ignored(image, settings) for image in truth])
        return cls(detections, scores, kinds, targets, objects, is_counted, settings.metric)

    def find_best(self, candidates: np.ndarray) -> np.ndarray:
        """For each object, the row of the detection with the highest score among the candidates aimed at it."""
        rows = np.flatnonzero(candidates & (self.targets != NONE))
        rows = rows[rank(self.scores[rows])]
        objects, first_on_each = np.unique(self.targets[rows], return_index=True)
        best = np.full(len(self.is_counted), NONE)
        best[objects] = rows[first_on_each]
        return best

    def measure(self) -> np.ndarray:
        """The AP of each class that has objects, in the order of their numbers."""
        return self.mend(np.zeros(len(self.kinds), bool), np.zeros(len(self.is_counted), bool))

    def mend_kind(self, kind: Kind) -> np.ndarray:
        return self.mend(self.kinds == kind, np.full(len(self.is_counted), kind is Kind.MISS))

    def mend(self, detections: np.ndarray, objects: np.ndarray) -> np.ndarray:
        """Each class's AP if the errors among these detections and objects were put right.

        The best try at an object that was not found becomes a hit, and any other false detection goes. So does an
        object that nothing is aimed at.
        """
        is_right = self.kinds == Kind.RIGHT
        outcomes = np.select([is_right, detections | (self.kinds == Kind.IGNORED)], [TRUE, NEITHER], FALSE)
        tries = self._best_tries[self._best_tries != NONE]
        hits = tries[detections[tries]]
        outcomes[hits] = TRUE
        classes = self.detections.classes.copy()
        classes[hits] = self.objects.classes[self.targets[hits]]

        is_missed = ~self._is_found & (self._best_tries == NONE)
        present = np.unique(self.objects.classes[self.is_counted])
        remaining = self.objects.classes[self.is_counted & ~(objects & is_missed)]
        totals = np.bincount(remaining, minlength=present.max(initial=0) + 1)

        by_class = self._by_score[np.argsort(classes[self._by_score], kind="stable")]
        starts, ends = np.searchsorted(classes[by_class], [present, present + 1])
        precisions = np.ones(len(present))  # for a class that has nothing left to find
        for place in np.flatnonzero(totals[present]):
            rows = by_class[starts[place] : ends[place]]
            curve = Curve.of(self.scores[rows], outcomes[rows], totals[present[place]])
            precisions[place] = curve.average_precision(self.metric)
        return precisions

    @cached_property
    def _by_score(self) -> np.ndarray:
        return rank(self.scores)

    @cached_property
    def _is_found(self) -> np.ndarray:
        return self.find_best(self.kinds == Kind.RIGHT) != NONE

    @cached_property
    def _best_tries(self) -> np.ndarray:
        """For each object that was not found, the detection that a better class or box would make a hit."""
        best = self.find_best(np.isin(self.kinds, (Kind.WRONG_CLASS, Kind.POOR_BOX)))
        return np.where(self._is_found, NONE, best)


def sort_detections(found: Found, truth: Objects, settings: Eval) -> tuple[np.ndarray, np.ndarray]:
    """The kind of each detection in one image, and the row of the object that it is aimed at."""
    if not len(found) or not len(truth):
        return np.full(len(found), Kind.BACKGROUND, np.int8), np.full(len(found), NONE)
    outcomes = judge(found, truth, settings)
    overlaps = iou(found.boxes, truth.boxes, settings.plus_one) * ~ignored(truth, settings)
    same_class = found.classes[:, None] == truth.classes
    own, other = overlaps * same_class, overlaps * ~same_class
    best_own, best_other = own.max(axis=1), other.max(axis=1)

    rules = {  # the first that holds decides
        Kind.RIGHT: outcomes == TRUE,
        Kind.IGNORED: outcomes == NEITHER,
        Kind.POOR_BOX: (best_own >= BACKGROUND_IOU) & ~is_hit(best_own, settings),
        Kind.WRONG_CLASS: is_hit(best_other, settings),
        Kind.DUPLICATE: is_hit(best_own, settings),
        Kind.BOTH: best_other > BACKGROUND_IOU,
    }
    kinds = np.select(list(rules.values()), list(rules), Kind.BACKGROUND).astype(np.int8)
    is_aimed_at_own = (kinds == Kind.RIGHT) | (kinds == Kind.POOR_BOX) | (kinds == Kind.DUPLICATE)
    is_aimed_at_other = (kinds == Kind.WRONG_CLASS) | (kinds == Kind.BOTH)
    return kinds, np.select([is_aimed_at_own, is_aimed_at_other], [own.argmax(axis=1), other.argmax(axis=1)], NONE)
