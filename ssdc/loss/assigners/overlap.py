"""SSD's own matching: each object takes its best anchor, and the other anchors join an object they overlap enough."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace, device

from ssdc.boxes.matching import IGNORED, UNMATCHED, match
from ssdc.boxes.objects import Objects
from ssdc.loss.assigners.base import Assigner, split_by_image
from ssdc.loss.targets import LEFT_OUT, NEGATIVE, Predicted, Targets, Truth, on_host


class NothingYet(NamedTuple):
    """Matching on predictions can prepare nothing."""


class ByOverlap(Assigner):
    def match(self, objects: Objects, targets: Targets) -> None:
        self._match_with(self.coder.anchors, objects, targets)

    def prepare(self, images: Sequence[Objects]) -> Targets | NothingYet:
        return super().prepare(images) if self.settings.use_prior_for_matching else NothingYet()

    def assign(self, truth: Truth, predicted: Predicted) -> Targets:
        if self.settings.use_prior_for_matching:
            return truth.arrays
        targets = self.start_targets(truth.objects)
        for objects, own, boxes in zip(truth.objects, split_by_image(targets), on_host(predicted.boxes), strict=True):
            self._match_with_predictions(boxes, self.select_taught(objects), own)
        xp = array_namespace(predicted.logits)
        return Targets(*(xp.asarray(array, device=device(predicted.logits)) for array in targets))

    def _match_with_predictions(self, boxes: np.ndarray, objects: Objects, targets: Targets) -> None:
        """`boxes` is anchor x slot x 4. With a box for each class, each class is matched by itself."""
        if self.slots == 1:
            self._match_with(boxes[:, 0], objects, targets)
            return
        for index in np.unique(objects.classes):
            self._match_with(boxes[:, index + self.settings.has_background], objects[objects.classes == index], targets)

    def _match_with(self, candidates: np.ndarray, objects: Objects, targets: Targets) -> None:
        settings = self.settings
        threshold = {"PER_PREDICTION": settings.overlap_threshold, "BIPARTITE": None}[settings.match_type]
        boxes = objects.boxes.astype(candidates.dtype)
        partner, overlap = match(candidates, boxes, threshold, settings.ignore_cross_boundary_bbox)

        left_out = partner == IGNORED
        if settings.mining_type == "MAX_NEGATIVE":
            left_out |= overlap >= settings.neg_overlap
        targets.labels[left_out & (targets.labels == NEGATIVE)] = LEFT_OUT

        rows = np.flatnonzero(partner > UNMATCHED)
        self.teach(targets, rows, objects[partner[rows]])
        if settings.bp_inside:
            slot = targets.labels[rows] if self.slots > 1 else 0
            targets.trained[rows, slot] = (candidates[rows] >= 0) & (candidates[rows] <= 1)
