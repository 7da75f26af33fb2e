"""A level's anchors: the same few boxes, repeated on a grid."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ssdc.boxes import geometry


class Priors(NamedTuple):
    """Every size at the first ratio, then the first size at each later ratio. Sizes are in pixels."""

    sizes: tuple[float, ...]
    ratios: tuple[float, ...]

    def sides(self) -> list[tuple[float, float]]:
        pairs = [(size, self.ratios[0]) for size in self.sizes] + [(self.sizes[0], r) for r in self.ratios[1:]]
        return [(size * math.sqrt(ratio), size / math.sqrt(ratio)) for size, ratio in pairs]


@dataclass(frozen=True)
class Grid:
    """Pairs are (y, x), and lengths are in pixels of `image`."""

    priors: tuple[Priors, ...] = ()
    cells: tuple[int, int] = (0, 0)
    image: tuple[int, int] = (1, 1)
    step: tuple[float, float] = (1, 1)
    offset: tuple[float, float] = (0.5, 0.5)
    clip: bool = False
    variance: tuple[float, float, float, float] = (0.1, 0.1, 0.2, 0.2)

    def sides(self) -> list[tuple[float, float]]:
        """The width and height of each anchor of a cell."""
        return [side for priors in self.priors for side in priors.sides()]

    @property
    def per_cell(self) -> int:
        return len(self.sides())

    @property
    def count(self) -> int:
        return math.prod(self.cells) * self.per_cell

    def anchors(self) -> np.ndarray:
        """Corners as fractions of the image, by row, column and place in the cell."""
        rows, columns = ((np.arange(self.cells[axis]) + self.offset[axis]) * self.step[axis] for axis in (0, 1))
        centres = np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 1, 2)
        return self._boxes(centres).reshape(-1, 4).astype(np.float32)

    def best_overlap(self, boxes: np.ndarray) -> np.ndarray:
        """Each box's highest IoU with an anchor, found in the nearest cell, where unclipped anchors fit best."""
        step, offset, cells, image = (np.array(pair[::-1]) for pair in (self.step, self.offset, self.cells, self.image))
        cell = np.rint(geometry.centres(boxes) * image / step - offset).clip(0, cells - 1)
        anchors, boxes = self._boxes(((cell + offset) * step)[:, None]), boxes[:, None]
        common = np.concatenate([np.maximum(anchors, boxes)[..., :2], np.minimum(anchors, boxes)[..., 2:]], axis=-1)
        shared = geometry.area(common)
        return (shared / (geometry.area(anchors) + geometry.area(boxes) - shared)).max(axis=1)

    def _boxes(self, centres: np.ndarray) -> np.ndarray:
        boxes = geometry.from_centres(centres, np.array(self.sides())) / (self.image[::-1] * 2)
        return boxes.clip(0, 1) if self.clip else boxes
