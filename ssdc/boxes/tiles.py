"""Cut a large image into overlapping tiles, and merge what was found in them. Everything is in the image's pixels."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ssdc.boxes import geometry
from ssdc.boxes.objects import Found
from ssdc.boxes.suppression import rank
from ssdc.size import Size

MOST_STRETCH = 1.2  # a tile grows or shrinks by this much to fit an image of nearly its size
COARSER = 3  # each further layer of tiles is this many times as large
LEFT_TO_COARSER = 0.6  # a layer reports only objects longer than this share of the previous layer's tiles
NEAR_AN_EDGE = 0.02  # of a tile's side
CORE_MARGIN = 0.25  # of a box's side, since two tiles never quite agree on where its centre is
SAME_OBJECT = 0.5  # the IoU of two boxes, as far as both of their tiles show them
PIECE_OF = 0.7  # the share of a cut box that must lie in another to be a piece of it
TRUST_IN_CUT = 0.5  # a cut box's score counts this much against a whole one's


class Tile(NamedTuple):
    window: np.ndarray
    core: np.ndarray  # the part that it sees better than its neighbours do
    smallest: np.ndarray  # an object must be this wide or this tall for the tile to answer for it


def lay_tiles(image: Size, tile: Size, overlap: float) -> Iterator[Tile]:
    """Tiles of the given size, then layers of ever larger ones for large objects, up to one for the whole image."""
    sides, smallest = np.array(tile.xy), np.zeros(2)
    while True:
        columns, rows = (_cut(length, side, overlap) for length, side in zip(image.xy, sides.tolist(), strict=True))
        for row, column in itertools.product(rows, columns):
            window, core = np.stack([column, row], axis=1).reshape(2, 4)
            yield Tile(window, core, smallest)
        if len(rows) == len(columns) == 1:
            return
        smallest, sides = LEFT_TO_COARSER * sides, np.ceil(sides * min(COARSER, max(image.xy / sides))).astype(int)


def merge(tiles: Sequence[Tile], found: Sequence[Found], image: Size, threshold: float, any_class: bool) -> Found:
    """One image's detections, best first. Only tiles that overlap are compared, so time grows with their number."""
    windows = np.array([tile.window for tile in tiles])
    parts = [_Part.of(tile, own, image) for tile, own in zip(tiles, found, strict=True)]
    neighbours = [
        [other for other in np.flatnonzero(geometry.intersection(window[None], windows)[0]) if other != index]
        for index, window in enumerate(windows)
    ]
    whole = [part.complete([parts[other] for other in near]) for part, near in zip(parts, neighbours, strict=True)]

    kept = []
    for index, (part, near) in enumerate(zip(whole, neighbours, strict=True)):
        beaten = np.zeros(len(part.found), bool)
        for other in near:
            beaten |= part.loses_to(whole[other], threshold, any_class, loses_ties=bool(other < index))
        kept.append(part.found[~beaten])
    merged = Found.join(kept)
    return merged[rank(merged.scores)]


@dataclass(frozen=True)
class _Part:
    """One tile's detections."""

    tile: Tile
    found: Found
    cut: np.ndarray  # whether each reaches an edge past which the image goes on

    @classmethod
    def of(cls, tile: Tile, found: Found, image: Size) -> _Part:
        found = found[(geometry.sides(found.boxes) >= tile.smallest).any(axis=1)]
        is_inner_edge = np.concatenate([tile.window[:2] > 0, tile.window[2:] < image.xy])
        gaps = (found.boxes - tile.window) * [1, 1, -1, -1] / np.tile(geometry.sides(tile.window), 2)
        return cls(tile, found, ((gaps < NEAR_AN_EDGE) & is_inner_edge).any(axis=1))

    def complete(self, neighbours: Sequence[_Part]) -> _Part:
        """The detections that this tile answers for, each cut one grown by the rest of its object."""
        centres, margins = geometry.centres(self.found.boxes), CORE_MARGIN * geometry.sides(self.found.boxes)
        in_core = ((centres + margins >= self.tile.core[:2]) & (centres - margins <= self.tile.core[2:])).all(axis=1)
        found, cut = self.found[in_core], self.cut[in_core]
        pieces, grown = found[cut], found.boxes[cut]
        for other in neighbours if len(pieces) else ():
            rest = other.find_rest(pieces, self.tile.window)
            grown = np.hstack([np.minimum(grown[:, :2], rest[:, :2]), np.maximum(grown[:, 2:], rest[:, 2:])])
        boxes = found.boxes.copy()
        boxes[cut] = grown
        return _Part(self.tile, replace(found, boxes=boxes), cut)

    def find_rest(self, pieces: Found, window: np.ndarray) -> np.ndarray:
        """For each piece from the tile at `window`, this tile's box of the same object, or else the piece's own."""
        if not len(self.found):
            return pieces.boxes
        shown = _clip(pieces.boxes, self.tile.window), _clip(self.found.boxes, window)
        is_credible = self.found.scores >= TRUST_IN_CUT * pieces.scores[:, None]
        matches = (geometry.iou(*shown) > SAME_OBJECT) & (pieces.classes[:, None] == self.found.classes) & is_credible
        best = (matches * self.found.scores).argmax(axis=1)
        return np.where(matches.any(axis=1)[:, None], self.found.boxes[best], pieces.boxes)

    def loses_to(self, other: _Part, threshold: float, any_class: bool, loses_ties: bool) -> np.ndarray:
        """Whether each detection is a double of a better one in the other tile, or a piece of it."""
        if not len(self.found) or not len(other.found):
            return np.zeros(len(self.found), bool)
        own, theirs = self.found, other.found
        is_double = geometry.iou(own.boxes, theirs.boxes) > threshold
        is_piece = self.cut[:, None] & (geometry.cover(own.boxes, theirs.boxes) > PIECE_OF)
        are_rivals = any_class | (own.classes[:, None] == theirs.classes)
        lead = other.trust - self.trust[:, None]
        return np.asarray(((is_double | is_piece) & are_rivals & (lead >= 0 if loses_ties else lead > 0)).any(axis=1))

    @property
    def trust(self) -> np.ndarray:
        return self.found.scores * np.where(self.cut, TRUST_IN_CUT, 1)


def _cut(length: int, side: int, overlap: float) -> np.ndarray:
    """Along one axis, a row for each tile: where it starts and ends, and where its core does."""
    if length <= MOST_STRETCH * side:
        return np.array([[0, max(length, round(side / MOST_STRETCH)), 0, length]])
    count = 1 + math.ceil((length - side) / (side * (1 - overlap)))
    starts = np.linspace(0, length - side, count).round()
    seams = (starts[1:] + starts[:-1] + side) / 2
    return np.column_stack([starts, starts + side, [0, *seams], [*seams, length]])


def _clip(boxes: np.ndarray, window: np.ndarray) -> np.ndarray:
    return boxes.clip(np.tile(window[:2], 2), np.tile(window[2:], 2))
