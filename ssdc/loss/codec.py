"""What a network's offsets mean."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ssdc.boxes import coding
from ssdc.config.loss import Loss
from ssdc.ir.graph import Graph


@dataclass(frozen=True)
class Codec:
    anchors: np.ndarray
    variances: np.ndarray
    settings: Loss

    @classmethod
    def of(cls, graph: Graph, settings: Loss) -> Self:
        return cls(graph.anchors(), graph.variances(), settings)

    def unit(self, rows: np.ndarray | slice) -> np.ndarray:
        """The raw offset that a prediction of 1 stands for."""
        return np.ones(4, np.float32) if self.settings.encode_variance_in_target else self.variances[rows]

    def encode(self, boxes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return coding.encode(boxes, self.anchors[rows], self.settings.code_type) / self.unit(rows)

    def decode(self, offsets: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return coding.decode(offsets * self.unit(rows), self.anchors[rows], self.settings.code_type)
