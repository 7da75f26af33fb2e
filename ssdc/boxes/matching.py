"""Decide which candidate box answers for which object."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ssdc.boxes import geometry

UNMATCHED, IGNORED = -1, -2
NO_OVERLAP = 1e-6
NEIGHBOURS = 8  # objects that are compared with the candidates together


class Best(NamedTuple):
    """For each box, the one of the other kind that it overlaps most; of equals, the first."""

    partner: np.ndarray
    overlap: np.ndarray


def match(
    candidates: np.ndarray, objects: np.ndarray, threshold: float | None, ignore_cross_boundary: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate's object, and its overlap with that object, or its best overlap if it has none.

    Every object first takes one candidate. With a `threshold`, the rest join their best object if they reach it.
    """
    index = np.full(len(candidates), UNMATCHED)
    if ignore_cross_boundary:
        index[((candidates < 0) | (candidates > 1)).any(axis=1)] = IGNORED
    of_candidates, of_objects = _best_of_each(candidates, objects, index != IGNORED)
    best = of_candidates.overlap
    for target, candidate, overlap in _bipartite(candidates, objects, of_objects, index != IGNORED):
        index[candidate], best[candidate] = target, overlap
    if threshold is not None:
        joining = (index == UNMATCHED) & (best >= threshold) & (best > NO_OVERLAP)
        index[joining] = of_candidates.partner[joining]
    return index, best


def _best_of_each(candidates: np.ndarray, objects: np.ndarray, usable: np.ndarray) -> tuple[Best, Best]:
    """Comparing neighbours only with the candidates that touch them keeps a crowded image cheap."""
    of_candidates, of_objects = (Best(np.zeros(len(b), int), np.zeros(len(b), b.dtype)) for b in (candidates, objects))
    x1, y1, x2, y2 = np.ascontiguousarray(candidates.T)
    for group in _neighbourhoods(objects):
        (left, top), (right, bottom) = objects[group, :2].min(axis=0), objects[group, 2:].max(axis=0)
        near = np.flatnonzero(usable & (x2 > left) & (y2 > top) & (x1 < right) & (y1 < bottom))
        if not len(near):
            continue
        overlaps = geometry.iou(objects[group], candidates.take(near, axis=0))
        of_objects.partner[group], of_objects.overlap[group] = near[overlaps.argmax(axis=1)], overlaps.max(axis=1)
        new, old = overlaps.max(axis=0), of_candidates.overlap[near]
        rivals = np.flatnonzero((new >= old) & (new > 0))
        rows, owners = near[rivals], group[overlaps[:, rivals].argmax(axis=0)]
        wins = (new[rivals] > old[rivals]) | (owners < of_candidates.partner[rows])
        of_candidates.partner[rows[wins]], of_candidates.overlap[rows] = owners[wins], new[rivals]
    return of_candidates, of_objects


def _neighbourhoods(objects: np.ndarray) -> Iterator[np.ndarray]:
    """The objects' indices, cut into bands from top to bottom and those into groups from left to right."""
    x, y = geometry.centres(objects).T
    cuts = max(1, round(math.sqrt(len(objects) / NEIGHBOURS)))
    for band in filter(len, np.array_split(np.argsort(y), cuts)):
        yield from map(np.sort, np.array_split(band[np.argsort(x[band])], cuts))


def _bipartite(
    candidates: np.ndarray, objects: np.ndarray, of_objects: Best, free: np.ndarray
) -> Iterator[tuple[int, int, float]]:
    """Greedy pairs by falling overlap; ties go to the lower candidate, then the lower object."""
    favourite, overlap = of_objects
    while (highest := overlap.max(initial=0)) > NO_OVERLAP:
        target = int(np.where(overlap == highest, favourite, len(free)).argmin())
        candidate = int(favourite[target])
        if free[candidate]:
            yield target, candidate, highest
            free[candidate], overlap[target] = False, 0
        else:
            left = geometry.iou(objects[target, None], candidates)[0] * free
            favourite[target], overlap[target] = left.argmax(), left.max()
