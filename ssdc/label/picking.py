"""Rank images by what correcting them would teach: much that the model is unsure of, and unlike those before them."""

import heapq
from collections.abc import Iterator, Sequence

import numpy as np

from ssdc.boxes.objects import Found

LOWEST_SCORE = 0.5  # of the threshold; a detection below that is surely nothing
LEAST_GAIN = 1e-3  # so that images with no doubt in them are ranked by their looks
LOOKING = 10  # the time to look an image over, in boxes checked


def doubts_of(found: Found, threshold: float) -> np.ndarray:
    """For each detection: 1 at the threshold, where it is as likely wrong as right, and less on either side."""
    return np.interp(found.scores, [LOWEST_SCORE * threshold, threshold, (1 + threshold) / 2], [0, 1, 0])


def rank(found: Sequence[Found], looks: np.ndarray, threshold: float) -> Iterator[int]:
    """The images' indices, best first. `looks` has a row for each, as `data.likeness` makes them.

    The doubt about a class counts by its square root over all that are picked. So a crowd of one class is worth
    little more than a few of it, and a rare class gets its turn. That is set against the work of correcting it.
    """
    doubts = [_sum_by_class(each.classes, doubts_of(each, threshold)) for each in found]
    covered = np.zeros(1 + max((classes.max(initial=0) for classes, _ in doubts), default=0))
    efforts = [LOOKING + int((each.scores > threshold).sum()) for each in found]
    picked_looks, picked = np.empty_like(looks), 0

    def worth(index: int) -> float:
        classes, amounts = doubts[index]
        gain = (np.sqrt(covered[classes] + amounts) - np.sqrt(covered[classes])).sum()
        likeness = (picked_looks[:picked] @ looks[index]).max(initial=0)
        return float((gain + LEAST_GAIN) * max(1 - likeness, 0) / efforts[index])

    # An image's worth only falls as others are picked, so only the one at the head needs working out again.
    queue = [(-worth(index), index) for index in range(len(found))]
    heapq.heapify(queue)
    while queue:
        _, index = heapq.heappop(queue)
        current = -worth(index), index
        if queue and current > queue[0]:
            heapq.heappush(queue, current)
            continue
        classes, amounts = doubts[index]
        covered[classes] += amounts
        picked_looks[picked] = looks[index]
        picked += 1
        yield index


def _sum_by_class(classes: np.ndarray, amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    present, places = np.unique(classes, return_inverse=True)
    return present, np.bincount(places, amounts)
