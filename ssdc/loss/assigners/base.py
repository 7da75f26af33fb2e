"""What the assigners share."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ssdc.boxes import geometry
from ssdc.boxes.anchors import Grid
from ssdc.boxes.objects import Objects
from ssdc.coder import Coder
from ssdc.loss.targets import LEFT_OUT, NEGATIVE, NEGATIVE_BUT_FOR, Predicted, Targets, Truth

MOST_IN_A_CROWD = 0.5  # of an anchor's area


class Assigner:
    """One that needs no predictions only writes `match`, and then does all its work in the loader."""

    def __init__(self, coder: Coder, grids: Sequence[Grid], slots: int) -> None:
        self.coder, self.settings, self.grids, self.slots = coder, coder.settings, grids, slots

    def match(self, objects: Objects, targets: Targets) -> None:
        """Fill in one image's targets for the objects that are taught."""
        raise NotImplementedError

    def prepare(self, images: Sequence[Objects]) -> Any:
        """The work that needs no predictions, as a named tuple of arrays. It runs in the loader."""
        targets = self.start_targets(images)
        for objects, own in zip(images, split_by_image(targets), strict=True):
            self.match(self.select_taught(objects), own)
        return targets

    def assign(self, truth: Truth, predicted: Predicted) -> Targets:
        """The rest of the work. It runs in the step, on the backend's device."""
        return truth.arrays

    def select_taught(self, objects: Objects) -> Objects:
        untaught = objects.cut | (objects.crowd & self.settings.ignore_crowds)
        if not self.settings.use_difficult_gt:
            untaught = untaught | objects.difficult | objects.crowd
        return objects[~untaught]

    def start_labels(self, images: Sequence[Objects]) -> np.ndarray:
        """Every anchor is a negative, unless it lies on something that is neither taught nor background."""
        labels = np.full((len(images), len(self.coder.anchors)), NEGATIVE, np.int32)
        for own, objects in zip(labels, images, strict=True):
            if self.settings.ignore_crowds and objects.crowd.any():
                in_crowds = geometry.cover(self.coder.anchors, objects.boxes[objects.crowd])
                own[in_crowds.max(axis=1) > MOST_IN_A_CROWD] = LEFT_OUT
            if objects.cut.any():
                self._leave_out_cut(objects[objects.cut], own)
        return labels

    def _leave_out_cut(self, cut: Objects, labels: np.ndarray) -> None:
        """Only their own class. A large object is nearly always cut, and its parts must not pass for something else."""
        for index in np.unique(cut.classes):
            rows = lie_on(self.cells, cut.boxes[cut.classes == index, None]).any(axis=0)
            column = index + self.settings.has_background
            labels[rows] = np.where(labels[rows] == NEGATIVE, NEGATIVE_BUT_FOR - column, LEFT_OUT)

    def start_targets(self, images: Sequence[Objects]) -> Targets:
        labels = self.start_labels(images)
        offsets = np.zeros((*labels.shape, self.slots, 4), np.float32)
        return Targets(labels, offsets, np.zeros(offsets.shape, bool), np.zeros(labels.shape, np.float32))

    def teach(self, targets: Targets, rows: np.ndarray, objects: Objects) -> None:
        """Make each of one image's anchors in `rows` answer for the object at the same place in `objects`."""
        columns = objects.classes + self.settings.has_background
        slot = columns if self.slots > 1 else 0
        targets.labels[rows] = columns
        targets.offsets[rows, slot] = self.coder.encode(objects.boxes.astype(self.coder.anchors.dtype), rows)
        targets.trained[rows, slot] = True
        targets.matches[rows] += 1

    @cached_property
    def cells(self) -> np.ndarray:
        """The cell of each anchor, as a box in fractions of the input."""
        return np.concatenate([grid.cell_boxes().repeat(grid.per_cell, axis=0) for grid in self.grids])


def lie_on(cells: geometry.Array, boxes: geometry.Array) -> geometry.Array:
    """Whether a cell's centre is in a box. Where a box is narrower than a cell, the cell of its centre counts."""
    distance = abs(geometry.centres(cells) - geometry.centres(boxes))
    near = (2 * distance <= geometry.sides(boxes)) | (2 * distance <= geometry.sides(cells))
    return near[..., 0] & near[..., 1]


def split_by_image(targets: Targets) -> Iterable[Targets]:
    """Views, so that what is written to one image's targets lands in the batch's."""
    return (Targets(*arrays) for arrays in zip(*targets, strict=True))
