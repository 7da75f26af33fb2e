"""One image's detections, as a caller gets them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ssdc.data.records import Box


class Detection(NamedTuple):
    name: str
    score: float
    box: Box  # x1, y1, x2, y2 in pixels of the image as it is displayed


class Detections(list[Detection]):
    """A list, best first, that also gives its columns as arrays."""

    def __init__(self, detections: Iterable[Detection], class_names: Sequence[str]) -> None:
        super().__init__(detections)
        self._class_names = class_names

    @property
    def boxes(self) -> np.ndarray:
        return np.array([detection.box for detection in self], float).reshape(-1, 4)

    @property
    def scores(self) -> np.ndarray:
        return np.array([detection.score for detection in self], float)

    @property
    def classes(self) -> np.ndarray:
        """Indices into the detector's `classes`."""
        return np.array([self._class_names.index(detection.name) for detection in self], int)
