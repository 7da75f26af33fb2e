"""The objects of one image, and the detections in one, as arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np


@dataclass(frozen=True)
class _Table:
    boxes: np.ndarray
    classes: np.ndarray  # from 0, with no background

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))

    @classmethod
    def join(cls, tables: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(table, column.name) for table in tables]) for column in fields(cls)))


@dataclass(frozen=True)
class Objects(_Table):
    difficult: np.ndarray
    crowd: np.ndarray
    cut: np.ndarray  # so much is out of view that it is neither taught nor background


@dataclass(frozen=True)
class Found(_Table):
    scores: np.ndarray

    def rows(self) -> Iterator[tuple[int, float, list[float]]]:
        return zip(self.classes.tolist(), self.scores.tolist(), self.boxes.tolist(), strict=True)


def padded_labels(batch: Sequence[Objects], width: int) -> np.ndarray:
    """MXNet's image x object x 6 labels: class, corners, difficult; rows of -1 pad."""
    labels = np.full((len(batch), width, 6), -1, np.float32)
    for rows, objects in zip(labels, batch, strict=True):
        shown = objects[~objects.cut]
        rows[: len(shown)] = np.column_stack([shown.classes, shown.boxes, shown.difficult | shown.crowd])
    return labels
