"""Make one batch, in a thread or in a worker process."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ssdc.boxes.objects import Objects
from ssdc.config.settings import Settings
from ssdc.data.augment import mosaic
from ssdc.data.augment.transform import Decode, Transform
from ssdc.data.cache import Reserve, SharedCache
from ssdc.data.records import Picture
from ssdc.data.shared_memory import SharedList
from ssdc.size import Size

Prepare = Callable[[Sequence[Objects]], Any]
Fetch = Callable[[int], tuple[Decode, Size, Objects]]  # a training image, by its index
Made = tuple[np.ndarray, Sequence[Objects], Any]  # the pixels, the objects, and what `Prepare` made of them


class Order(NamedTuple):
    """The samples of one batch: the image of each, and its place in the epoch, which seeds it."""

    epoch: int
    images: list[int]
    places: list[int]


class ObjectsByImage(Sequence[Objects]):
    """A batch's objects, held as one table: unpickling a table for each image would be half the parent's work."""

    def __init__(self, images: Sequence[Objects]) -> None:
        self._all = Objects.join(images)
        self._rows = list(itertools.pairwise(itertools.accumulate(map(len, images), initial=0)))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, image: Any) -> Any:
        first, end = self._rows[image]
        return self._all[first:end]


class BatchMaker:
    def __init__(self, settings: Settings, class_weights: np.ndarray, images: int, fetch: Fetch) -> None:
        self._seed, self._mosaic, self._views = settings.seed, settings.augment.mosaic, settings.augment.views
        self._transform, self._images, self._fetch = Transform(settings, class_weights), images, fetch

    def make(self, prepare: Prepare, order: Order) -> Made:
        pixels, objects = zip(
            *map(partial(self._sample, order.epoch), order.images, order.places, strict=True), strict=True
        )
        by_image = ObjectsByImage(objects)
        return np.stack(pixels), by_image, prepare(by_image)

    def _sample(self, epoch: int, image: int, place: int) -> tuple[np.ndarray, Objects]:
        rng = np.random.default_rng([self._seed, epoch, place, 1])
        if self._views:
            rng = np.random.default_rng([self._seed, image, int(rng.integers(self._views)), 2])
        if not self._mosaic or rng.random() >= self._mosaic.prob:
            return self._augment(image, rng)
        others = rng.integers(self._images, size=mosaic.PARTS - 1).tolist()
        return mosaic.assemble([self._augment(each, rng) for each in (image, *others)], self._mosaic, rng)

    def _augment(self, image: int, rng: np.random.Generator) -> tuple[np.ndarray, Objects]:
        return self._transform.for_training(*self._fetch(image), rng)


@dataclass(frozen=True)
class Briefing:
    """All that a worker process needs to make batches."""

    settings: Settings
    class_weights: np.ndarray
    images: SharedList[tuple[Picture, Size, Objects]]
    cache: SharedCache
    prepare: Prepare

    def begin(self, reserve: Reserve) -> Callable[[Order], Made]:
        def fetch(image: int) -> tuple[Decode, Size, Objects]:
            picture, size, objects = self.images[image]
            return partial(self.cache.decode, reserve, image, picture), size, objects

        return partial(BatchMaker(self.settings, self.class_weights, len(self.images), fetch).make, self.prepare)
