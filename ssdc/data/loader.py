"""Batches for training, which depend on the seed and the epoch alone."""

import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Generic, TypeVar

import numpy as np

from ssdc import files, host
from ssdc.boxes.objects import Objects
from ssdc.config.settings import Settings
from ssdc.data import images
from ssdc.data.augment import mosaic
from ssdc.data.augment.transform import Transform
from ssdc.data.prefetch import prefetch
from ssdc.data.records import Dataset, Picture, Record
from ssdc.data.sampling import IMAGES_IN_A_POOL, ImageSampler

Prepared = TypeVar("Prepared")


class ImageCache:
    """Keeps what fits and evicts nothing, which is the best policy for shuffled passes over the same images."""

    def __init__(self, megabytes: int, pools: bool = False) -> None:
        self._room = megabytes * files.MEGABYTE
        self._images: dict[tuple[Picture, int], np.ndarray] = {}
        self._lock = threading.Lock()
        # Of those that do not fit, the latest stay while a pool's windows are cut, at the two reductions of a zoom.
        self._decode_again = lru_cache(2 * IMAGES_IN_A_POOL if pools else 0)(images.decode)

    def decode(self, picture: Picture, reduction: int) -> np.ndarray:
        if (pixels := self._images.get((picture, reduction))) is None:
            pixels = self._decode_again(picture, reduction)
            with self._lock:
                if pixels.nbytes <= self._room:
                    self._room -= pixels.nbytes
                    self._images[picture, reduction] = pixels
        return pixels


@dataclass(frozen=True)
class Batch(Generic[Prepared]):
    images: np.ndarray
    objects: list[Objects]
    records: list[Record]
    prepared: Prepared


class Loader:
    def __init__(self, dataset: Dataset, settings: Settings, batch_size: int) -> None:
        self._dataset, self._settings, self._batch_size = dataset, settings, batch_size
        self._records = dataset.splits["train"].records
        window = settings.augment.window if settings.augment.window_size else None
        self._sampler = ImageSampler(dataset, window)
        self._transform = Transform(settings, self._sampler.class_weights)
        self.cache = ImageCache(settings.train.cache_mb, self._sampler.pools)
        self.steps = math.ceil(self._sampler.samples / batch_size)

    @property
    def most_objects(self) -> int:
        """In one sample."""
        images_in_a_sample = mosaic.PARTS if self._settings.augment.mosaic else 1
        return images_in_a_sample * max(len(record.labels) for record in self._records)

    def epoch(
        self, epoch: int, prepare: Callable[[list[Objects]], Prepared], process: int = 0, processes: int = 1
    ) -> Iterator[Batch[Prepared]]:
        """One process's slices of the epoch's batches. The last batch is filled up from the first ones."""
        settings = self._settings.train
        order = self._sampler.draw(np.random.default_rng([self._settings.seed, epoch]))
        places = np.arange(self.steps * self._batch_size).reshape(self.steps * settings.accumulate, processes, -1)

        def load(slots: np.ndarray) -> Batch[Prepared]:
            indices = order[slots % len(order)].tolist()
            records = [self._records[index] for index in indices]
            pixels, objects = zip(*map(partial(self._sample, epoch), indices, slots.tolist()), strict=True)
            return Batch(np.stack(pixels), list(objects), records, prepare(list(objects)))

        workers = worker_count(self._settings)
        return prefetch(load, places[:, process], workers, workers + 1, settings.stall_seconds)

    def _sample(self, epoch: int, index: int, slot: int) -> tuple[np.ndarray, Objects]:
        record, rng = self._records[index], np.random.default_rng([self._settings.seed, epoch, slot, 1])
        if views := self._settings.augment.views:
            rng = np.random.default_rng([self._settings.seed, index, rng.integers(views), 2])
        settings = self._settings.augment.mosaic
        if not settings or rng.random() >= settings.prob:
            return self._augment(record, rng)
        others = [self._records[index] for index in rng.integers(len(self._records), size=mosaic.PARTS - 1)]
        return mosaic.assemble([self._augment(each, rng) for each in (record, *others)], settings, rng)

    def _augment(self, record: Record, rng: np.random.Generator) -> tuple[np.ndarray, Objects]:
        decode = partial(self.cache.decode, record.picture)
        return self._transform.for_training(decode, record.shape, self._dataset.objects(record), rng)


def worker_count(settings: Settings) -> int:
    """On a CPU the network needs the cores; a GPU needs them all to keep it fed."""
    if settings.train.workers is not None:
        return settings.train.workers
    threads = host.thread_count(settings.threads)
    return max(1, threads // 4) if settings.device[0].startswith("cpu") else min(threads, 16)
