"""Assignment by geometry: an object gets the cells nearest its centre, on the levels whose anchors suit its size."""

import math

import numpy as np

from ssdc.boxes import geometry
from ssdc.boxes.anchors import Grid
from ssdc.boxes.objects import Objects
from ssdc.loss.assigners.base import Assigner, lie_on
from ssdc.loss.targets import Targets


class NearestCells(Assigner):
    def match(self, objects: Objects, targets: Targets) -> None:
        if not len(objects):
            return
        # Where two objects claim an anchor, the smaller has fewer to choose from, so it comes first.
        objects = objects[np.argsort(geometry.area(objects.boxes), kind="stable")]
        places, misfits = zip(*(_find_best_anchors(grid, objects.boxes) for grid in self.grids), strict=True)
        suits = _find_suitable_levels(np.array(misfits), self.settings.size_tolerance)

        first_row = 0
        for grid, place, suited in zip(self.grids, places, suits, strict=True):
            members = np.flatnonzero(suited)
            owners, cells = _find_nearest_cells(grid, objects.boxes[members], self.settings.cells)
            owners = members[owners]
            rows, first_claims = np.unique(first_row + cells * grid.per_cell + place[owners], return_index=True)
            self.teach(targets, rows, objects[owners[first_claims]])
            first_row += grid.count


def _find_best_anchors(grid: Grid, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each box, the anchor of a cell that is most like it, and the logarithm of its size over that anchor's."""
    ratios = np.log(geometry.sides(boxes)[:, None] * grid.image.xy / np.array(grid.sides()))
    best = np.abs(ratios).sum(axis=2).argmin(axis=1)
    return best, ratios[np.arange(len(boxes)), best].mean(axis=1)


def _find_suitable_levels(misfits: np.ndarray, tolerance: float) -> np.ndarray:
    """Level x object: whether the anchor is within a factor of `tolerance`. The best level always suits."""
    misfits = np.abs(misfits)
    return (misfits <= math.log(tolerance)) | (misfits == misfits.min(axis=0))


def _find_nearest_cells(grid: Grid, boxes: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `most` cells on each box, as pairs of a box's index and a cell's, in the order of the boxes."""
    radius = math.ceil(math.sqrt(most))
    around = np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1).T
    positions = grid.locate(boxes)[:, None] + around  # box x candidate x (column, row)
    cells = grid.boxes_of_cells(positions)

    exists = ((positions >= 0) & (positions < grid.cells.xy)).all(axis=2)
    usable = exists & lie_on(cells, boxes[:, None])
    usable[:, len(around) // 2] = True  # the nearest cell serves even a box that lies off the grid
    shifts = (geometry.centres(cells) - geometry.centres(boxes)[:, None]) * grid.image.xy
    distances = np.where(usable, np.square(shifts).sum(axis=2), np.inf)

    nearest = np.argsort(distances, axis=1, kind="stable")[:, :most]
    owners, ranks = np.nonzero(np.take_along_axis(usable, nearest, axis=1))
    columns, rows = positions[owners, nearest[owners, ranks]].T
    return owners, rows * grid.cells.width + columns
