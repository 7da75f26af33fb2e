"""Decide which candidate box answers for which object."""

import numpy as np

from ssdc.boxes.geometry import iou

UNMATCHED, IGNORED = -1, -2
NO_OVERLAP = 1e-6


def match(
    candidates: np.ndarray, objects: np.ndarray, threshold: float | None, ignore_cross_boundary: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate's object, and its overlap with that object, or its best overlap if it has none.

    Every object first takes one candidate. With a `threshold`, the rest join their best object if they reach it.
    """
    index = np.full(len(candidates), UNMATCHED)
    if ignore_cross_boundary:
        index[((candidates < 0) | (candidates > 1)).any(axis=1)] = IGNORED
    if not len(objects):
        return index, np.zeros(len(candidates), candidates.dtype)
    overlaps = iou(objects, candidates)
    overlaps[:, index == IGNORED] = 0
    best = overlaps.max(axis=0)
    for target, candidate in _bipartite(overlaps):
        index[candidate], best[candidate] = target, overlaps[target, candidate]
    if threshold is not None:
        joining = (index == UNMATCHED) & (best >= threshold) & (best > NO_OVERLAP)
        index[joining] = overlaps[:, joining].argmax(axis=0)
    return index, best


def _bipartite(overlaps: np.ndarray) -> list[tuple[int, int]]:
    """Greedy pairs by falling overlap; ties go to the lower candidate, then the lower object."""
    favourite, overlap = overlaps.argmax(axis=1), overlaps.max(axis=1)
    free = np.ones(overlaps.shape[1], bool)
    pairs = []
    while (highest := overlap.max()) > NO_OVERLAP:
        target = int(np.where(overlap == highest, favourite, len(free)).argmin())
        candidate = int(favourite[target])
        if free[candidate]:
            pairs.append((target, candidate))
            free[candidate], overlap[target] = False, 0
        else:
            left = overlaps[target] * free
            favourite[target], overlap[target] = left.argmax(), left.max()
    return pairs
