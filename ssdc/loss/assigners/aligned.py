"""Task-aligned assignment: an object gets the anchors on it whose predictions are already both sure and close.

It follows TOOD (Feng et al., 2021). The whole batch is assigned at once on the backend's device, and no shape
depends on the predictions, so the host never waits.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace, device

from ssdc.boxes import geometry
from ssdc.boxes.geometry import Array
from ssdc.boxes.objects import Objects
from ssdc.loss.assigners.base import Assigner, lie_on
from ssdc.loss.mining import mark_highest
from ssdc.loss.targets import Predicted, Targets, Truth

OVERLAP_POWER = 6
SMALLEST = 1e-9  # keeps a logarithm finite
NO_CLAIM = -1e9


class Padded(NamedTuple):
    """Each image's objects, padded to as many as the most crowded image has."""

    boxes: Array  # image x object x 4
    columns: Array  # image x object: the column of its class's score
    present: Array  # image x object: false for the padding
    labels: Array  # image x anchor: as if no object were taught
    cells: Array  # anchor x 4


class TaskAligned(Assigner):
    def prepare(self, images: Sequence[Objects]) -> Padded:
        taught = [self.select_taught(objects) for objects in images]
        shape = (len(taught), max(1, *map(len, taught)))
        boxes = np.tile(np.array([0, 0, 1, 1], np.float32), (*shape, 1))
        columns, present = np.zeros(shape, np.int64), np.zeros(shape, bool)
        for image, objects in enumerate(taught):
            boxes[image, : len(objects)] = objects.boxes
            columns[image, : len(objects)] = objects.classes + self.settings.has_background
            present[image, : len(objects)] = True
        return Padded(boxes, columns, present, self.start_labels(images), self.cells)

    def assign(self, truth: Truth, predicted: Predicted) -> Targets:
        padded: Padded = truth.arrays
        xp = array_namespace(predicted.logits)
        images = xp.arange(padded.boxes.shape[0], device=device(padded.boxes))[:, None]

        # These are image x object x anchor.
        boxes = padded.boxes[:, :, None]
        overlap = geometry.paired_iou(boxes, predicted.boxes[:, None, :, 0])
        scores = xp.permute_dims(predicted.scores, (0, 2, 1))[images, padded.columns]
        alignment = xp.log(scores + SMALLEST) + OVERLAP_POWER * xp.log(overlap + SMALLEST)
        eligible = lie_on(padded.cells, boxes) & padded.present[:, :, None]
        quota = xp.full_like(padded.columns[:, :, None], self.settings.cells)
        claims = eligible & mark_highest(xp.where(eligible, alignment, xp.full_like(alignment, NO_CLAIM)), quota)

        # An anchor that several objects claim goes to the one that its box overlaps most.
        owner = xp.argmax(claims * (1 + overlap), axis=1)
        positive = xp.any(claims, axis=1)
        labels = xp.where(positive, xp.astype(padded.columns[images, owner], padded.labels.dtype), padded.labels)
        offsets = (predicted.coder.encode(padded.boxes[images, owner]) * positive[:, :, None])[:, :, None]
        trained = xp.broadcast_to(positive[:, :, None, None], offsets.shape)
        return Targets(labels, offsets, trained, xp.astype(positive, offsets.dtype))
