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


@dataclass(frozen=True)
class Objects(_Table):
    difficult: np.ndarray
    crowd: np.ndarray
    instances: np.ndarray  # counts from 0 within each class


@dataclass(frozen=True)
class Found(_Table):
    scores: np.ndarray

    def rows(self) -> Iterator[tuple[int, float, list[float]]]:
        return zip(self.classes.tolist(), self.scores.tolist(), self.boxes.tolist(), strict=True)


def target_table(batch: Sequence[Objects]) -> np.ndarray:
    """Caffe's N x 8 labels: image, label, instance, corners, difficult; grouped by class as each first appears."""
    tables = []
    for image, objects in enumerate(batch):
        _, first, group = np.unique(objects.classes, return_index=True, return_inverse=True)
        rows = objects[np.argsort(first[group], kind="stable")]
        flag = rows.difficult | rows.crowd
        tables.append(np.column_stack([np.full(len(rows), image), rows.classes + 1, rows.instances, rows.boxes, flag]))
    table = np.concatenate(tables).astype(np.float32)
    return table if len(table) else np.full((1, 8), -1, np.float32)


def padded_labels(batch: Sequence[Objects], width: int) -> np.ndarray:
    """MXNet's image x object x 6 labels: class, corners, difficult; rows of -1 pad."""
    labels = np.full((len(batch), width, 6), -1, np.float32)
    for rows, objects in zip(labels, batch, strict=True):
        rows[: len(objects)] = np.column_stack([objects.classes, objects.boxes, objects.difficult | objects.crowd])
    return labels
