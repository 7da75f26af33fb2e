"""Turn an image's objects into what each anchor should predict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ssdc.boxes import geometry
from ssdc.boxes.matching import IGNORED, UNMATCHED, match
from ssdc.boxes.objects import Objects
from ssdc.loss.codec import Codec

Array = Any  # NumPy's, or a backend's own on its device
NEGATIVE, LEFT_OUT = -1, -2


@dataclass(frozen=True)
class Targets:
    """For a batch. A slot is one predicted box: an anchor has one, or one per class."""

    labels: Array  # image x anchor: the score column of a positive, else NEGATIVE or LEFT_OUT
    offsets: Array  # image x anchor x slot x 4
    trained: Array  # like `offsets`: whether each number enters the loss
    matches: Array  # image x anchor: how many slots have an object
    objects: Sequence[Objects]

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        labels, offsets, trained, matches = map(np.concatenate, zip(*(part._arrays() for part in parts), strict=True))
        return cls(labels, offsets, trained, matches, [objects for part in parts for objects in part.objects])

    def moved(self, move: Callable[[Array], Array]) -> Self:
        labels, offsets, trained, matches = map(move, self._arrays())
        return type(self)(labels, offsets, trained, matches, self.objects)

    def _arrays(self) -> tuple[Array, ...]:
        return self.labels, self.offsets, self.trained, self.matches


def assign(objects: Objects, codec: Codec, slots: int, predicted: np.ndarray | None = None) -> Targets:
    """The targets of one image. `predicted` offsets, anchor x slot x 4, stand in for the anchors in matching."""
    settings, count = codec.settings, len(codec.anchors)
    crowds = objects.crowd & settings.ignore_crowds
    taught = objects[~crowds & (~(objects.difficult | objects.crowd) | settings.use_difficult_gt)]
    columns = taught.classes + settings.has_background
    threshold = settings.overlap_threshold if settings.match_type == "PER_PREDICTION" else None

    labels = np.full(count, NEGATIVE, np.int32)
    offsets = np.zeros((count, slots, 4), np.float32)
    trained = np.zeros((count, slots, 4), bool)
    matches = np.zeros(count, np.float32)
    left_out = geometry.cover(codec.anchors, objects.boxes[crowds]).max(axis=1) > 0.5 if crowds.any() else False

    if predicted is None or slots == 1:
        rounds = [(codec.anchors if predicted is None else codec.decode(predicted[:, 0]), np.arange(len(taught)))]
    else:
        rounds = [(codec.decode(predicted[:, c]), np.flatnonzero(columns == c)) for c in np.unique(columns)]
    for candidates, members in rounds:
        boxes = taught.boxes[members].astype(candidates.dtype)
        index, overlap = match(candidates, boxes, threshold, settings.ignore_cross_boundary_bbox)
        rows = np.flatnonzero(index > UNMATCHED)
        labels[rows] = columns[members][index[rows]]
        slot = labels[rows] if slots > 1 else 0
        offsets[rows, slot] = codec.encode(boxes[index[rows]], rows)
        trained[rows, slot] = (candidates[rows] >= 0) & (candidates[rows] <= 1) if settings.bp_inside else True
        matches[rows] += 1
        left_out |= (index == IGNORED) | ((overlap >= settings.neg_overlap) & (settings.mining_type == "MAX_NEGATIVE"))
    labels[left_out & (labels == NEGATIVE)] = LEFT_OUT
    return Targets(labels[None], offsets[None], trained[None], matches[None], [objects])
