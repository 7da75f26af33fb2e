"""Non-maximum suppression, and the vote that sharpens its survivors."""

from dataclasses import replace

import cv2
import numpy as np

from ssdc.boxes.geometry import iou, sides
from ssdc.boxes.objects import Found

VOTERS_SCORE = 0.5  # of the score of the box that they vote on, at least
MOST_VOTERS = 1024
OWN_VOTE = 1e-6  # keeps a box that has no voters as it is


def rank(scores: np.ndarray) -> np.ndarray:
    """Indices by falling score, with ties in their given order."""
    return np.argsort(-scores, kind="stable")


def suppress(boxes: np.ndarray, threshold: float, eta: float = 1) -> np.ndarray:
    """The indices that survive, of boxes that come best first."""
    if len(boxes) < 2:
        return np.arange(len(boxes))
    # OpenCV's routine is Caffe's, adaptive threshold included. Its scores must be positive, so it is given ranks.
    rectangles = np.hstack([boxes[:, :2], np.maximum(sides(boxes), 1e-7)]).tolist()
    return np.asarray(cv2.dnn.NMSBoxes(rectangles, list(range(len(boxes), 0, -1)), 0, threshold, eta))


def vote(winners: Found, voters: Found, threshold: float) -> Found:
    """Each box becomes the mean, by score, of the boxes of its class that overlap it by more than `threshold`."""
    agree = (iou(winners.boxes, voters.boxes) > threshold) & (winners.classes[:, None] == voters.classes)
    weights = voters.scores * (agree & (voters.scores > VOTERS_SCORE * winners.scores[:, None]))
    total = weights.sum(axis=1, keepdims=True) + OWN_VOTE
    return replace(winners, boxes=(weights @ voters.boxes + OWN_VOTE * winners.boxes) / total)
