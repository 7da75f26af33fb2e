"""From a network's offsets and logits for one image to its detections."""

import numpy as np

from ssdc.boxes.objects import Found
from ssdc.boxes.suppression import ranked, suppress
from ssdc.coder import Coder
from ssdc.config.settings import Detect, cap


def detections(offsets: np.ndarray, scores: np.ndarray, coder: Coder, settings: Detect) -> tuple[Found, bool]:
    """Detections by falling score, in fractions of the input, and whether a cap cut any off.

    Only the candidates that pass the threshold are decoded.
    """
    first_class = int(coder.settings.has_background)
    rows, classes, capped = _candidates(scores[first_class:], settings)
    slot = 0 if coder.settings.share_location else classes + first_class
    boxes = coder.decode(offsets.reshape(len(offsets), -1, 4)[rows, slot], rows)
    found = Found(boxes.clip(0, 1) if settings.clip else boxes, classes, scores[classes + first_class, rows])

    rivalry = np.zeros_like(classes) if settings.force_suppress else classes
    groups = [np.flatnonzero(rivalry == group) for group in np.unique(rivalry)]
    survivors = [group[suppress(found.boxes[group], settings.nms_threshold, settings.eta)] for group in groups]
    kept = np.sort(np.concatenate([np.empty(0, int), *survivors]))
    most = cap(settings.keep_top_k)
    return found[kept[:most]], capped or len(kept[:most]) < len(kept)


def _candidates(scores: np.ndarray, settings: Detect) -> tuple[np.ndarray, np.ndarray, bool]:
    """The anchors and classes that go to suppression, best first. `top_k` is per image, or per class as in Caffe."""
    if settings.best_class_only:
        rows = np.flatnonzero(scores.max(axis=0) > settings.confidence_threshold)
        classes = scores[:, rows].argmax(axis=0)
    else:
        classes, rows = np.nonzero(scores > settings.confidence_threshold)
    order, most = ranked(scores[classes, rows]), cap(settings.top_k)
    if settings.best_class_only or most is None:
        order = order[:most]
    else:
        by_class = np.argsort(classes[order], kind="stable")
        place = np.arange(len(order)) - np.searchsorted(classes, classes)
        order = order[np.sort(by_class[place < most])]
    return rows[order], classes[order], len(order) < len(rows)
