"""The statistics of a dataset's training split that the planner reads."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ssdc.boxes import geometry
from ssdc.data.records import Dataset
from ssdc.data.sampling import weigh_classes
from ssdc.size import Size

SMALL, LARGE, NEARLY_ALL = 0.15, 0.9, 0.95  # shares of the objects, from the smallest up
RARITY = 0.5  # a score is a mean over classes, but a handful of odd boxes should not set the plan


@dataclass(frozen=True)
class Survey:
    images: int
    validation_images: int
    classes: int
    image_size: Size  # of a typical image
    sides: np.ndarray  # each box's width and height, as fractions of its image's
    weights: np.ndarray  # of each box

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        records = dataset.splits["train"].records
        objects = [dataset.objects(record) for record in records]
        classes = np.concatenate([each.classes for each in objects])
        sides = geometry.sides(np.concatenate([each.boxes for each in objects]))
        weights = weigh_classes(classes, len(dataset.classes), RARITY)[classes]
        image_size = _find_typical_size(np.array([record.shape for record in records], float))
        validation_images = len(dataset.splits["val"].records) if "val" in dataset.splits else 0
        return cls(len(records), validation_images, len(dataset.classes), image_size, sides, weights)

    def object_size(self, share: float, image: Size) -> float:
        """The length in pixels that this share of the objects stay under, in an image of that size."""
        return self._quantile(np.sqrt(self.sides.prod(axis=1) * image.area), share)

    def object_sides(self, share: float, image: Size) -> tuple[float, float]:
        """Likewise the height and the width, each by itself."""
        widths, heights = (self.sides * image.xy).T
        return self._quantile(heights, share), self._quantile(widths, share)

    def _quantile(self, lengths: np.ndarray, share: float) -> float:
        order = np.argsort(lengths)
        passed = np.cumsum(self.weights[order]) / self.weights.sum()
        return float(np.interp(share, passed, lengths[order]))


def _find_typical_size(sizes: np.ndarray) -> Size:
    """The median area, in the mean shape. So a mix of upright and wide photographs comes out nearly square."""
    heights, widths = sizes.T
    side = np.sqrt(np.median(heights * widths))
    stretch = np.exp(np.log(widths / heights).mean() / 2)
    return Size(round(side / stretch), round(side * stretch))
