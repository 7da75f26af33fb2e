"""What a user sees at one score threshold: which objects are found, confused or missed, and what else is detected."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from ssdc.evaluate.errors import NONE, Errors, Kind

MOST_CONFUSED = 30
Cell = tuple[int, int]  # the true class and the detected one; `NONE` is the background, or a miss


@dataclass(frozen=True)
class Pairs:
    """A row for each object with its detection, and for each of either that is alone."""

    images: np.ndarray
    objects: np.ndarray  # rows in `Errors`
    detections: np.ndarray
    true: np.ndarray  # classes
    detected: np.ndarray
    kinds: np.ndarray

    @classmethod
    def at(cls, threshold: float, errors: Errors) -> Self:
        is_shown = (errors.scores >= threshold) & (errors.kinds != Kind.IGNORED)
        objects = np.flatnonzero(errors.is_counted)
        right, confused, poorly_boxed = (
            errors.find_best(is_shown & (errors.kinds == kind))[objects]
            for kind in (Kind.RIGHT, Kind.WRONG_CLASS, Kind.POOR_BOX)
        )
        partners = np.where(right != NONE, right, confused)
        fates = np.select(
            [right != NONE, confused != NONE, poorly_boxed != NONE],
            [Kind.RIGHT, Kind.WRONG_CLASS, Kind.POOR_BOX],
            Kind.MISS,
        )
        alone = np.setdiff1d(np.flatnonzero(is_shown), partners)
        no_objects, detections = np.full(len(alone), NONE), np.concatenate([partners, alone])
        return cls(
            images=np.concatenate([errors.objects.images[objects], errors.detections.images[alone]]),
            objects=np.concatenate([objects, no_objects]),
            detections=detections,
            true=np.concatenate([errors.objects.classes[objects], no_objects]),
            detected=np.append(errors.detections.classes, NONE)[detections],
            kinds=np.concatenate([fates, errors.kinds[alone]]),
        )

    @property
    def is_error(self) -> np.ndarray:
        """A poor box has two rows, its object's and its own. It counts once."""
        return (self.kinds != Kind.RIGHT) & ((self.detections != NONE) | (self.kinds == Kind.MISS))

    def count_cells(self) -> Counter[Cell]:
        return Counter(zip(self.true.tolist(), self.detected.tolist(), strict=True))


def most_confused(cells: Counter[Cell]) -> list[int]:
    """The classes that a confusion matrix has room for, in their order, and then `NONE`."""
    mistakes: Counter[int] = Counter()
    for (true, detected), number in cells.items():
        for index in {true, detected} - {NONE}:
            mistakes[index] += number * (true != detected)
    return [*sorted(index for index, _ in mistakes.most_common(MOST_CONFUSED)), NONE]
