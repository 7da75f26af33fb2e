"""From a network's offsets and logits for one image to its detections."""

from dataclasses import replace

import numpy as np

from ssdc.boxes import geometry
from ssdc.boxes.objects import Found
from ssdc.boxes.suppression import MOST_VOTERS, VOTERS_SCORE, rank, suppress, vote
from ssdc.coder import Coder
from ssdc.config.settings import Detect, cap


def detections(offsets: np.ndarray, scores: np.ndarray, coder: Coder, settings: Detect) -> tuple[Found, bool]:
    """Detections by falling score, in fractions of the input, and whether a cap cut any off.

    Only the candidates that pass the threshold are decoded.
    """
    first_class, threshold = int(coder.settings.has_background), settings.confidence_threshold
    lowest = min(threshold, VOTERS_SCORE * threshold) if settings.vote_threshold else threshold
    rows, classes, best_left_out = _candidates(scores[first_class:], replace(settings, confidence_threshold=lowest))
    slot = 0 if coder.settings.share_location else classes + first_class
    boxes = coder.decode(offsets.reshape(len(offsets), -1, 4)[rows, slot], rows)
    boxes = boxes.clip(0, 1) if settings.clip else boxes
    candidates = Found(boxes, classes, scores[classes + first_class, rows])
    if coder.largest_sides is not None:
        candidates = candidates[(geometry.sides(boxes) <= coder.largest_sides[rows]).all(axis=1)]

    survivors = _suppress(candidates[candidates.scores > threshold], settings)
    kept = survivors[: cap(settings.keep_top_k)]
    if settings.vote_threshold:
        kept = vote(kept, candidates[:MOST_VOTERS], settings.vote_threshold)
    return kept, best_left_out > threshold or len(kept) < len(survivors)


def _suppress(found: Found, settings: Detect) -> Found:
    rivalry = np.zeros_like(found.classes) if settings.force_suppress else found.classes
    groups = [np.flatnonzero(rivalry == group) for group in np.unique(rivalry)]
    survivors = [group[suppress(found.boxes[group], settings.nms_threshold, settings.eta)] for group in groups]
    return found[np.sort(np.concatenate([np.empty(0, int), *survivors]))]


def _candidates(scores: np.ndarray, settings: Detect) -> tuple[np.ndarray, np.ndarray, float]:
    """The anchors and classes that go to suppression, best first, and the best score that `top_k` left out.

    `top_k` is per image, or per class as in Caffe.
    """
    if settings.best_class_only:
        rows = np.flatnonzero(scores.max(axis=0) > settings.confidence_threshold)
        classes = scores[:, rows].argmax(axis=0)
    else:
        classes, rows = np.nonzero(scores > settings.confidence_threshold)
    order, most = rank(scores[classes, rows]), cap(settings.top_k)
    if settings.best_class_only or most is None:
        order = order[:most]
    else:
        by_class = np.argsort(classes[order], kind="stable")
        start_of_class = np.searchsorted(classes, classes)  # `nonzero` gave them sorted
        place_in_class = np.arange(len(order)) - start_of_class
        order = order[np.sort(by_class[place_in_class < most])]
    left_out = np.delete(scores[classes, rows], order)
    return rows[order], classes[order], float(left_out.max(initial=-np.inf))
