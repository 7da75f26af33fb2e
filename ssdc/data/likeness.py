"""Find images that look alike, such as the frames of one clip, in near-linear time.

An image's look is its coarsest pattern of light and dark, as in pHash. Random planes through the looks give each a
hash; images are sorted by it, and only neighbours in that order are compared. Other planes catch what one order misses.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from ssdc import host, progress
from ssdc.data import images
from ssdc.data.prefetch import prefetch
from ssdc.data.records import Record
from ssdc.diagnostics import SsdcError

THUMBNAIL = 32  # pixels a side
FREQUENCIES = 10  # each way
# The least correlation of two looks. Grouping too many costs little, so it asks for less than calling two twins does.
SAME_SCENE = 0.75
TWIN = 0.85
ORDERS = 16
HASH_BITS = 32
WINDOW = 512  # neighbours that are all compared with each other
# Photographs share their lowest frequencies, such as a bright sky, so each counts by how high it is.
WEIGHTS = np.hypot(*np.indices((FREQUENCIES, FREQUENCIES))).astype(np.float32)
FLAT = 1  # a pattern weaker than this is only rounding


def looks_of(records: Sequence[Record]) -> np.ndarray:
    """A row for each image, of length 1. A flat image has zeros, and is like no other."""
    threads = host.thread_count(None)
    looks = prefetch(_look_of, records, threads if threads > 1 else 0, ahead=4 * threads)
    return np.array(list(progress.each("Comparing images", len(records), looks))).reshape(-1, WEIGHTS.size)


def group(looks: np.ndarray, least: float = SAME_SCENE) -> list[list[int]]:
    """The rows, in groups that are joined by chains of pairs with a correlation of `least` or more."""
    leader_of = np.arange(len(looks))
    groups = {row: [row] for row in range(len(looks))}
    for members, correlation in _neighbourhoods(looks):
        leaders = leader_of[members]
        to_join = (correlation >= least) & (leaders[:, None] != leaders)
        for place in np.flatnonzero(to_join.any(axis=1)):
            joining = {leader_of[members[place]], *np.unique(leader_of[members[to_join[place]]])}
            largest, *others = sorted(joining, key=lambda leader: -len(groups[leader]))
            for other in others:
                leader_of[groups[other]] = largest
                groups[largest] += groups.pop(other)
    return list(groups.values())


def have_twins(looks: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each of `looks`, whether one of `others` is like it."""
    found = np.zeros(len(looks) + len(others), bool)
    for members, correlation in _neighbourhoods(np.concatenate([looks, others])):
        found[members] |= (correlation[:, members >= len(looks)] >= TWIN).any(axis=1)
    return found[: len(looks)]


def _look_of(record: Record) -> np.ndarray:
    reduction = images.reduction_for(min(record.shape), THUMBNAIL)
    try:
        pixels = images.decode(record.picture, reduction)
    except SsdcError:  # damage deep in a file is for the loader to report
        return np.zeros(WEIGHTS.size, np.float32)
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    thumbnail = cv2.resize(grey, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA)
    pattern = (cv2.dct(thumbnail)[:FREQUENCIES, :FREQUENCIES] * WEIGHTS).ravel()
    strength = np.linalg.norm(pattern)
    return pattern / strength if strength > FLAT else np.zeros_like(pattern)


def _neighbourhoods(looks: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Sets of images with near hashes, and the correlation of each with each."""
    rng = np.random.default_rng(0)
    centred = looks - looks.mean(axis=0)  # or what a dataset's images share would set most bits
    for _ in range(ORDERS if len(looks) > WINDOW else 1):
        planes = rng.standard_normal((looks.shape[1], HASH_BITS), np.float32)
        hashes = (centred @ planes > 0) @ (1 << np.arange(HASH_BITS, dtype=np.int64))
        order = np.argsort(hashes, kind="stable")
        for start in range(0, len(order), WINDOW * 3 // 4):
            members = order[start : start + WINDOW]
            yield members, looks[members] @ looks[members].T
