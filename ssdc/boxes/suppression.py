"""Non-maximum suppression."""

import cv2
import numpy as np

from ssdc.boxes.geometry import sides


def ranked(scores: np.ndarray) -> np.ndarray:
    """Indices by falling score, with ties in their given order."""
    return np.argsort(-scores, kind="stable")


def suppress(boxes: np.ndarray, threshold: float, eta: float = 1) -> np.ndarray:
    """The indices that survive, of boxes that come best first."""
    if len(boxes) < 2:
        return np.arange(len(boxes))
    # OpenCV's routine is Caffe's, adaptive threshold included. Its scores must be positive, so it is given ranks.
    rectangles = np.hstack([boxes[:, :2], np.maximum(sides(boxes), 1e-7)]).tolist()
    return np.asarray(cv2.dnn.NMSBoxes(rectangles, list(range(len(boxes), 0, -1)), 0, threshold, eta))
