"""Batches for training, which depend on the seed and the epoch alone."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ssdc import files, host
from ssdc.boxes.objects import Objects
from ssdc.config.settings import Settings
from ssdc.data.augment import mosaic
from ssdc.data.augment.transform import Decode, Transform
from ssdc.data.batches import BatchMaker, Briefing, Made, Order, Prepare
from ssdc.data.cache import Allotter, ImageCache, SharedCache
from ssdc.data.prefetch import prefetch
from ssdc.data.records import Dataset, Record
from ssdc.data.sampling import ImageSampler
from ssdc.data.shared_memory import SharedList
from ssdc.data.workers import Workers
from ssdc.size import Size

MOST_WORKERS = 24
TRAY_BYTES_A_PIXEL = 12  # three for the pixel itself, and the rest for targets


@dataclass(frozen=True)
class Batch[Prepared]:
    images: np.ndarray
    objects: Sequence[Objects]
    records: list[Record]
    prepared: Prepared


class Loader:
    """Worker processes start with the first epoch, and end when the loader is dropped."""

    def __init__(self, dataset: Dataset, settings: Settings, batch_size: int) -> None:
        self._dataset, self._settings, self._batch_size = dataset, settings, batch_size
        self._records = dataset.splits["train"].records
        window = settings.augment.window if settings.augment.window_size else None
        self._sampler = ImageSampler(dataset, window)
        self._transform = Transform(settings)
        self._running: dict[Prepare, Workers[Order, Made]] = {}
        self.cache = ImageCache(settings.train.cache_mb, self._sampler.pools)
        self.steps = math.ceil(self._sampler.samples / batch_size)
        self.workers = worker_count(settings)
        self.uses_processes = self._suits_processes()

    @property
    def most_objects(self) -> int:
        """In one sample."""
        images_in_a_sample = mosaic.PARTS if self._settings.augment.mosaic else 1
        return images_in_a_sample * max(len(record.labels) for record in self._records)

    def epoch[Prepared](
        self, epoch: int, prepare: Callable[[Sequence[Objects]], Prepared], process: int = 0, processes: int = 1
    ) -> Iterator[Batch[Prepared]]:
        """One process's slices of the epoch's batches. The last batch is filled up from the first ones.

        `prepare` may be pickled for the workers, so it should hold nothing of a framework's.
        """
        settings = self._settings.train
        drawn = self._sampler.draw(np.random.default_rng([self._settings.seed, epoch]))
        places = np.arange(self.steps * self._batch_size).reshape(self.steps * settings.accumulate, processes, -1)
        make = self._in_processes(prepare) if self.uses_processes else self._in_threads(prepare)

        def load(own_places: np.ndarray) -> Batch[Prepared]:
            images = drawn[own_places % len(drawn)].tolist()
            pixels, objects, prepared = make(Order(epoch, images, own_places.tolist()))
            return Batch(pixels, objects, [self._records[image] for image in images], prepared)

        # With two batches each in hand, no worker waits for a slower one.
        return prefetch(load, places[:, process], self.workers, 2 * self.workers, settings.stall_seconds)

    def _suits_processes(self) -> bool:
        """One thread keeps up with a few cores, and starts at once."""
        if self.workers < (1 if self._settings.on_gpu else 2):
            return False
        # Threads decode a pool that the cache has no room for once. Every process would decode it, and hold it, anew.
        return (
            not self._sampler.pools or self._estimate_decoded_bytes() <= self._settings.train.cache_mb * files.MEGABYTE
        )

    def _estimate_decoded_bytes(self) -> float:
        """An image is decoded at up to twice the scale that the network sees it at."""
        sizes = [record.shape for record in self._records]
        return sum(3 * size.area * min(1, 2 * self._transform.scale(size).max()) ** 2 for size in sizes)

    def _in_threads(self, prepare: Prepare) -> Callable[[Order], Made]:
        def fetch(image: int) -> tuple[Decode, Size, Objects]:
            record = self._records[image]
            return partial(self.cache.decode, record.picture), record.shape, self._dataset.objects(record)

        return partial(BatchMaker(self._settings, self._sampler.class_weights, len(self._records), fetch).make, prepare)

    def _in_processes(self, prepare: Prepare) -> Callable[[Order], Made]:
        if prepare not in self._running:
            self._running[prepare] = self._start_workers(prepare)
        return self._running[prepare]

    def _start_workers(self, prepare: Prepare) -> Workers[Order, Made]:
        images = SharedList((each.picture, each.shape, self._dataset.objects(each)) for each in self._records)
        cache = SharedCache(self._records, self.cache.room)
        briefing = Briefing(self._settings, self._sampler.class_weights, images, cache, prepare)
        sample = self._settings.augment.window_size or self._settings.size
        return Workers(
            self.workers,
            briefing.begin,
            answer=Allotter(cache, self.cache).reserve,
            shared=[images.memory, cache.pixels, cache.index],
            tray_bytes=TRAY_BYTES_A_PIXEL * sample.area * self._batch_size,
        )


def worker_count(settings: Settings) -> int:
    """On a CPU the network needs the cores. A GPU needs one for its steps, and the rest to keep it fed."""
    if settings.train.workers is not None:
        return settings.train.workers
    if settings.on_gpu:
        return min(max(1, (settings.threads or host.own_cores()) - 1), MOST_WORKERS)
    return max(1, host.thread_count(settings.threads) // 4)
