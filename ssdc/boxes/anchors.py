"""A level's anchors: the same few boxes, repeated on a grid."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ssdc.boxes import geometry
from ssdc.size import Size

NO_CELLS, ONE_PIXEL = Size(0, 0), Size(1, 1)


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
    cells: Size = NO_CELLS
    image: Size = ONE_PIXEL
    step: tuple[float, float] = (1, 1)
    offset: tuple[float, float] = (0.5, 0.5)
    clip: bool = False
    variance: tuple[float, float, float, float] = (0.1, 0.1, 0.2, 0.2)
    longest: float | None = None  # a box with a longer side is not reported

    def sides(self) -> list[tuple[float, float]]:
        """The width and height of each anchor of a cell."""
        return [side for priors in self.priors for side in priors.sides()]

    @property
    def per_cell(self) -> int:
        return len(self.sides())

    @property
    def count(self) -> int:
        return self.cells.area * self.per_cell

    def anchors(self) -> np.ndarray:
        """Corners as fractions of the image, by row, column and place in the cell."""
        return self._anchors_at(self._positions()).reshape(-1, 4).astype(np.float32)

    def cell_boxes(self) -> np.ndarray:
        """The cells themselves, as fractions of the image, by row and column."""
        return self.boxes_of_cells(self._positions()).astype(np.float32)

    def boxes_of_cells(self, positions: np.ndarray) -> np.ndarray:
        """The cells at these pairs of column and row."""
        return geometry.from_centres(self._centres_at(positions), np.flip(self.step)) / self.image.box_scale

    def locate(self, boxes: np.ndarray) -> np.ndarray:
        """The column and row of the cell nearest to each box's centre."""
        exact = geometry.centres(boxes) * self.image.xy / np.flip(self.step) - np.flip(self.offset)
        return np.rint(exact).astype(int).clip(0, np.subtract(self.cells.xy, 1))

    def best_overlap(self, boxes: np.ndarray) -> np.ndarray:
        """Each box's highest IoU with an anchor, found in the nearest cell, where unclipped anchors fit best."""
        return geometry.paired_iou(self._anchors_at(self.locate(boxes)), boxes[:, None]).max(axis=1)

    def _positions(self) -> np.ndarray:
        columns, rows = np.meshgrid(np.arange(self.cells.width), np.arange(self.cells.height))
        return np.column_stack([columns.ravel(), rows.ravel()])

    def _centres_at(self, positions: np.ndarray) -> np.ndarray:
        return (positions + np.flip(self.offset)) * np.flip(self.step)

    def _anchors_at(self, positions: np.ndarray) -> np.ndarray:
        """Cell x anchor x 4."""
        boxes = geometry.from_centres(self._centres_at(positions)[:, None], np.array(self.sides()))
        boxes = boxes / self.image.box_scale
        return boxes.clip(0, 1) if self.clip else boxes
