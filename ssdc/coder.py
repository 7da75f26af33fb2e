"""What a network's offsets and logits mean. Training, detection and export all read them through this."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from array_api_compat import array_namespace

from ssdc.boxes.coding import BOX_CODES, BoxCode
from ssdc.boxes.geometry import Array
from ssdc.config.loss import Loss
from ssdc.ir.graph import Graph

Rows = Array | slice | tuple[slice, None]  # an index into the anchors
EVERY_ROW = slice(None)
EVERY_SLOT = (slice(None), None)  # for offsets that are anchor x slot x 4


def softmax(logits: Array, axis: int) -> Array:
    xp = array_namespace(logits)
    odds = xp.exp(logits - xp.max(logits, axis=axis, keepdims=True))
    return odds / xp.sum(odds, axis=axis, keepdims=True)


def sigmoid(logits: Array, axis: int) -> Array:
    return 0.5 + 0.5 * array_namespace(logits).tanh(logits / 2)  # which cannot overflow


ACTIVATIONS = {"softmax": softmax, "sigmoid": sigmoid}


@dataclass(frozen=True)
class Coder:
    anchors: Array
    variances: Array  # four for each anchor
    settings: Loss
    largest_sides: np.ndarray | None = None  # of the box that each anchor may report

    @classmethod
    def of(cls, graph: Graph, settings: Loss) -> Self:
        return cls(graph.anchors(), graph.variances(), settings, graph.largest_sides())

    def move(self, to_device: Callable[[np.ndarray], Array]) -> Self:
        return replace(self, anchors=to_device(self.anchors), variances=to_device(self.variances))

    @property
    def code(self) -> BoxCode:
        return BOX_CODES[self.settings.code_type]

    def unit(self, rows: Rows = EVERY_ROW) -> Array:
        """The raw offset that a prediction of 1 stands for."""
        return 1 if self.settings.encode_variance_in_target else self.variances[rows]

    def encode(self, boxes: Array, rows: Rows = EVERY_ROW) -> Array:
        return self.code.encode(boxes, self.anchors[rows]) / self.unit(rows)

    def decode(self, offsets: Array, rows: Rows = EVERY_ROW) -> Array:
        return self.code.decode(offsets * self.unit(rows), self.anchors[rows])

    def pull_back(self, slope: Array, offsets: Array, rows: Rows = EVERY_ROW) -> Array:
        """From the slope of a loss along the decoded corners to its slope along the offsets."""
        return self.code.pull_back(slope, offsets * self.unit(rows), self.anchors[rows]) * self.unit(rows)

    def scores(self, logits: np.ndarray) -> np.ndarray:
        """From one image's anchor x column to column x anchor, since NumPy is much quicker along the longer axis."""
        return ACTIVATIONS[self.settings.activation](np.ascontiguousarray(logits.T), axis=0)
