"""A generated dataset: shapes of several classes, sizes and overlaps on cluttered backgrounds."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

from ssdc.boxes import geometry
from ssdc.config.settings import Data
from ssdc.data.records import Dataset, Label, Picture, Record, Split
from ssdc.size import Size

SIDE = 192
MOST_HIDDEN = 0.3
_TURN = np.linspace(0, 2 * np.pi, 40, endpoint=False)
# Outlines that fill the unit square.
OUTLINES = {
    "box": np.array([[0, 0], [1, 0], [1, 1], [0, 1]]),
    "cross": np.array([[1, 0], [2, 0], [2, 1], [3, 1], [3, 2], [2, 2], [2, 3], [1, 3], [1, 2], [0, 2], [0, 1], [1, 1]])
    / 3,
    "disc": np.column_stack([1 + np.cos(_TURN), 1 + np.sin(_TURN)]) / 2,
    "triangle": np.array([[0.5, 0], [1, 1], [0, 1]]),
}


def generate(settings: Data, seed: int) -> Dataset:
    counts = {"train": settings.train_images, "val": settings.val_images}
    splits = {
        role: Split(role, [_record(f"{role}_{index:05}", [seed, stream, index]) for index in range(size)])
        for stream, (role, size) in enumerate(counts.items())
    }
    return Dataset("shapes", Path("shapes"), list(OUTLINES), splits)


def _record(name: str, seed: list[int]) -> Record:
    rng = np.random.default_rng([*seed, 0])
    boxes = np.empty((0, 4))
    for _ in range(rng.integers(1, 6)):
        sides = SIDE * np.exp(rng.uniform(np.log(0.13), np.log(0.55)) + rng.uniform(-0.25, 0.25, 2))
        corner = rng.uniform(0, SIDE - sides)
        box = np.concatenate([corner, corner + sides]).round()[None]
        if np.maximum(geometry.cover(box, boxes).sum(), geometry.cover(boxes, box).max(initial=0)) <= MOST_HIDDEN:
            boxes = np.vstack([boxes, box])
    labels = tuple(Label(str(rng.choice(list(OUTLINES))), (x1, y1, x2, y2)) for x1, y1, x2, y2 in boxes.tolist())
    path = Path(f"{name}.png")
    return Record(Picture(path, paint=partial(_paint, labels, seed)), labels, path, Size(SIDE, SIDE))


def _paint(labels: tuple[Label, ...], seed: list[int]) -> np.ndarray:
    rng = np.random.default_rng([*seed, 1])
    image = cv2.resize(rng.integers(30, 150, (5, 5, 3), np.uint8), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    for _ in range(12):
        start, end = rng.integers(0, SIDE, (2, 2)).tolist()
        cv2.line(image, start, end, rng.integers(0, 256, 3).tolist(), int(rng.integers(1, 3)), cv2.LINE_AA)
        cv2.circle(image, start, int(rng.integers(1, 5)), rng.integers(0, 256, 3).tolist(), -1, cv2.LINE_AA)
    for label in labels:
        x1, y1, x2, y2 = label.box
        outline = (OUTLINES[label.name] * [x2 - x1 - 1, y2 - y1 - 1] + [x1, y1]).round().astype(np.int32)
        colour = rng.permutation([rng.integers(190, 256), rng.integers(0, 256), rng.integers(0, 256)])
        cv2.fillPoly(image, [outline], colour.tolist(), cv2.LINE_AA)
    return cv2.add(image, rng.integers(0, 24, image.shape, np.uint8))
