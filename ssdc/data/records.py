"""What every reader yields, and what a dataset is."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ssdc.boxes.objects import Objects
from ssdc.size import Size

Box = tuple[float, float, float, float]
Files = Iterator[tuple[str, str | bytes]]  # of a dataset that is written: paths within its folder, and their content
UNNAMED_CLASS = "object"


class Label(NamedTuple):
    name: str
    box: Box
    difficult: bool = False
    crowd: bool = False
    area: float | None = None  # COCO's own figure, which its metric bins by
    score: float | None = None  # of a box that a model drew


@dataclass(frozen=True, slots=True)
class Picture:
    """Where an image comes from: a file, a record of a .rec file, or a function that paints it."""

    path: Path
    offset: int | None = None
    paint: Callable[[], np.ndarray] | None = None

    def __str__(self) -> str:
        return str(self.path) if self.offset is None else f"{self.path} at byte {self.offset}"


@dataclass(frozen=True, slots=True)
class Record:
    """An image and its labels. Once cleaned, `size` is as the image is displayed and boxes are in its pixels."""

    picture: Picture
    labels: tuple[Label, ...]
    source: Path  # the file that holds the labels
    size: Size | None = None
    fractional: bool = False
    id: int | str | None = None

    @property
    def shape(self) -> Size:
        assert self.size, "only cleaned records are measured"
        return self.size

    def pixel_boxes(self) -> np.ndarray:
        return np.array([label.box for label in self.labels], float).reshape(-1, 4)

    def fractions(self) -> np.ndarray:
        return self.pixel_boxes() / self.shape.box_scale


class Problem(NamedTuple):
    file: str
    problem: str
    action: str


@dataclass
class Split:
    name: str
    records: list[Record]
    dropped: int = 0  # boxes that were read and not kept

    @property
    def boxes(self) -> int:
        return sum(len(record.labels) for record in self.records)

    def labels(self) -> Iterator[Label]:
        return (label for record in self.records for label in record.labels)


@dataclass
class Dataset:
    format: str
    root: Path
    classes: list[str]
    splits: dict[str, Split]  # by role: train, val, test
    problems: list[Problem] = field(default_factory=list)
    category_ids: dict[str, int | str] = field(default_factory=dict)  # of the last COCO file read
    digests: dict[Picture, bytes] = field(default_factory=dict, compare=False)  # of the images identified so far
    # What the names and category ids of the files have become, for detections that were made before a renaming.
    renamed: dict[str, str] = field(default_factory=dict)
    renamed_ids: dict[str, str] = field(default_factory=dict)
    made_by: str | None = None  # the model that drew the boxes, if one did

    @cached_property
    def class_index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.classes)}

    def objects(self, record: Record) -> Objects:
        """Boxes are fractions of the image."""
        labels = record.labels
        return Objects(
            record.fractions(),
            np.array([self.class_index[label.name] for label in labels], int),
            np.array([label.difficult for label in labels], bool),
            np.array([label.crowd for label in labels], bool),
            np.zeros(len(labels), bool),
        )
