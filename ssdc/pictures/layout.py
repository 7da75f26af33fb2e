"""Find room for labels, so that they hide neither each other nor the objects."""

import numpy as np

MOST_HIDDEN = 0.2  # of any box, by all the labels together
MOST_COVERED = 0.06  # of the image, likewise; the first few labels are free
FREE_LABELS = 8
Corner = tuple[float, float]


class Layout:
    def __init__(self, boxes: np.ndarray, width: int, height: int) -> None:
        self._boxes, self._width, self._height = boxes, width, height
        self._room = MOST_HIDDEN * _area(boxes)  # what may still be hidden of each
        self._labels = np.empty((0, 4))

    def place_label(self, row: int, width: float, height: float) -> Corner | None:
        """Above its box, or else inside or below it."""
        is_full = _area(self._labels).sum() > MOST_COVERED * self._width * self._height
        if is_full and len(self._labels) >= FREE_LABELS:
            return None
        x1, y1, _, y2 = self._boxes[row].tolist()
        left = max(0, min(x1, self._width - width))
        for top in (y1 - height, max(0, y1), y2):
            label = np.array([left, top, left + width, top + height])
            hidden = _shared_area(label, self._boxes)
            is_in_view = 0 <= top <= self._height - height
            if is_in_view and (hidden <= self._room).all() and not _shared_area(label, self._labels).any():
                self._room -= hidden
                self._labels = np.vstack([self._labels, label])
                return left, top
        return None

    def place_key(self, width: float, height: float) -> Corner:
        """In the corner of the image where it hides least."""
        drawn = np.vstack([self._boxes, self._labels])

        def hides(corner: Corner) -> float:
            key = np.array([*corner, corner[0] + width, corner[1] + height])
            return float(np.sum(_shared_area(key, drawn) / _area(drawn).clip(1)))

        right, bottom = max(0, self._width - width), max(0, self._height - height)
        return min([(0, 0), (right, 0), (0, bottom), (right, bottom)], key=hides)


def _area(boxes: np.ndarray) -> np.ndarray:
    return np.prod((boxes[:, 2:] - boxes[:, :2]).clip(0), axis=1)


def _shared_area(box: np.ndarray, others: np.ndarray) -> np.ndarray:
    return _area(np.hstack([np.maximum(box[:2], others[:, :2]), np.minimum(box[2:], others[:, 2:])]))
