"""Choose the anchors that enter the loss. Each way gives a mask, image x anchor."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace, device

from ssdc.boxes import geometry
from ssdc.boxes.geometry import Array
from ssdc.boxes.suppression import rank, suppress
from ssdc.config.loss import MiningNms
from ssdc.loss.targets import LEFT_OUT, NEGATIVE, Predicted, Targets, on_host

SMALLEST_AREA = 1e-5


class AnchorLosses(NamedTuple):
    """Both are image x anchor."""

    confidence: Array
    location: Array


def take_all(losses: AnchorLosses, predicted: Predicted, targets: Targets) -> Array:
    return targets.labels != LEFT_OUT


def take_hard_negatives(losses: AnchorLosses, predicted: Predicted, targets: Targets) -> Array:
    """Every positive, and a few negatives for each."""
    quota = predicted.coder.settings.neg_pos_ratio * _count_positives(targets)
    negatives = _take_hardest(losses.confidence, targets.labels == NEGATIVE, quota, predicted, targets)
    return negatives | (targets.labels >= 0)


def take_hard_examples(losses: AnchorLosses, predicted: Predicted, targets: Targets) -> Array:
    """A fixed number of anchors, positive or not."""
    quota = array_namespace(targets.matches).full_like(_count_positives(targets), predicted.coder.settings.sample_size)
    return _take_hardest(losses.confidence + losses.location, targets.labels != LEFT_OUT, quota, predicted, targets)


MINERS: dict[str, Callable[[AnchorLosses, Predicted, Targets], Array]] = {
    "NONE": take_all,
    "MAX_NEGATIVE": take_hard_negatives,
    "HARD_EXAMPLE": take_hard_examples,
}


def mark_highest(scores: Array, quota: Array) -> Array:
    """The `quota` highest scores along the last axis; of equal ones, the earlier. No shape depends on the data."""
    xp, count = array_namespace(scores), scores.shape[-1]
    ascending = xp.sort(scores, axis=-1, stable=False)
    cut = xp.take_along_axis(ascending, (count - quota).clip(0, count - 1), axis=-1)
    above, tied = scores > cut, scores == cut
    room_for_ties = quota - xp.sum(above, axis=-1, keepdims=True)
    return above | (tied & (tied.cumsum(-1) <= room_for_ties))


def _count_positives(targets: Targets) -> Array:
    return array_namespace(targets.matches).sum(targets.matches, axis=1, keepdims=True)


def _take_hardest(loss: Array, eligible: Array, quota: Array, predicted: Predicted, targets: Targets) -> Array:
    xp, settings = array_namespace(loss), predicted.coder.settings
    quota = xp.where(_count_positives(targets) > 0, xp.floor(quota), xp.full_like(quota, settings.min_negatives))
    if settings.nms_param and settings.nms_param.nms_threshold > 0:
        boxes = predicted.boxes[:, :, 0]
        if settings.use_prior_for_nms:
            boxes = xp.broadcast_to(predicted.coder.anchors, boxes.shape)
        images = zip(on_host(eligible), on_host(loss), on_host(boxes), strict=True)
        survivors = np.stack([_find_survivors(*image, nms=settings.nms_param) for image in images])
        eligible = xp.asarray(survivors, device=device(loss))
    return eligible & mark_highest(xp.where(eligible, loss, -xp.ones_like(loss)), xp.astype(quota, xp.int64))


def _find_survivors(eligible: np.ndarray, loss: np.ndarray, boxes: np.ndarray, *, nms: MiningNms) -> np.ndarray:
    rows = np.flatnonzero(eligible)
    rows = rows[rank(loss[rows])][: nms.top_k]
    rows = rows[geometry.area(boxes[rows]) >= SMALLEST_AREA]
    survivors = np.zeros_like(eligible)
    survivors[rows[suppress(boxes[rows], nms.nms_threshold)]] = True
    return survivors
