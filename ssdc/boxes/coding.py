"""Boxes as offsets from anchors, before any division by the variances."""

import numpy as np

from ssdc.boxes.geometry import centres, from_centres, sides

LARGEST_LOG = 20  # an untrained head can predict offsets whose exponential overflows


def encode(boxes: np.ndarray, anchors: np.ndarray, code_type: str) -> np.ndarray:
    size = sides(anchors)
    if code_type == "CENTER_SIZE":
        return np.concatenate([(centres(boxes) - centres(anchors)) / size, np.log(sides(boxes) / size)], axis=-1)
    return (boxes - anchors) / (np.tile(size, 2) if code_type == "CORNER_SIZE" else 1)


def decode(offsets: np.ndarray, anchors: np.ndarray, code_type: str) -> np.ndarray:
    size = sides(anchors)
    if code_type == "CENTER_SIZE":
        growth = np.exp(np.minimum(offsets[..., 2:], LARGEST_LOG))
        return from_centres(centres(anchors) + offsets[..., :2] * size, growth * size)
    return anchors + offsets * (np.tile(size, 2) if code_type == "CORNER_SIZE" else 1)
