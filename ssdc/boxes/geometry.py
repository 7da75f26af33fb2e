"""Areas and overlaps. The pairwise functions give a row per box of `a` and a column per box of `b`."""

from typing import Any

import numpy as np

Array = Any  # NumPy's, or a backend's own on its device
TINY = 1e-12  # keeps an area from being zero, and is not lost in float32 when squared


def sides(boxes: Array) -> Array:
    """Width and height."""
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: Array) -> Array:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def from_centres(centres: np.ndarray, sides: np.ndarray) -> np.ndarray:
    return np.concatenate([centres - sides / 2, centres + sides / 2], axis=-1)


def area(boxes: np.ndarray, plus_one: bool = False) -> np.ndarray:
    width, height = boxes[..., 2] - boxes[..., 0], boxes[..., 3] - boxes[..., 1]
    return _extent(width, plus_one) * _extent(height, plus_one)


def intersection(a: np.ndarray, b: np.ndarray, plus_one: bool = False) -> np.ndarray:
    x1, y1, x2, y2 = np.ascontiguousarray(b.T)
    width = np.minimum(a[:, 2, None], x2) - np.maximum(a[:, 0, None], x1)
    height = np.minimum(a[:, 3, None], y2) - np.maximum(a[:, 1, None], y1)
    return _extent(width, plus_one) * _extent(height, plus_one)


def iou(a: np.ndarray, b: np.ndarray, plus_one: bool = False) -> np.ndarray:
    """With `plus_one`, pixel boxes include both of their edges, as in the VOC devkit."""
    shared = intersection(a, b, plus_one)
    return shared / np.maximum(area(a, plus_one)[:, None] + area(b, plus_one) - shared, 1e-30)


def paired_iou(a: Array, b: Array) -> Array:
    """Of each box with the one at the same place in the other array, on any device. The arrays broadcast."""

    def shared_length(low: int, high: int) -> Array:
        return (a[..., high].clip(None, b[..., high]) - a[..., low].clip(b[..., low], None)).clip(0, None)

    def own_area(boxes: Array) -> Array:
        return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])

    shared = shared_length(0, 2) * shared_length(1, 3)
    return shared / (own_area(a) + own_area(b) - shared).clip(TINY, None)


def cover(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The share of each box of `a` that lies in each of `b`."""
    return intersection(a, b) / np.maximum(area(a)[:, None], 1e-30)


def project(boxes: np.ndarray, window: np.ndarray) -> np.ndarray:
    """The boxes as fractions of `window`, clamped to it."""
    x1, y1, x2, y2 = window
    return ((boxes - [x1, y1, x1, y1]) / [x2 - x1, y2 - y1, x2 - x1, y2 - y1]).clip(0, 1)


def locate(fractions: np.ndarray, window: np.ndarray) -> np.ndarray:
    """The reverse of `project`."""
    x1, y1, x2, y2 = window
    return fractions * [x2 - x1, y2 - y1, x2 - x1, y2 - y1] + [x1, y1, x1, y1]


def mirror(fractions: np.ndarray) -> np.ndarray:
    x1, y1, x2, y2 = fractions.T
    return np.column_stack([1 - x2, y1, 1 - x1, y2])


def _extent(length: np.ndarray, plus_one: bool) -> np.ndarray:
    return np.where(length >= 0, length + 1, 0) if plus_one else np.maximum(length, 0)
