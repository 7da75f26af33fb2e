"""Decoded images. A cache keeps what fits and evicts nothing, the best policy for shuffled passes over one set."""

import threading
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from ssdc import files
from ssdc.data import images
from ssdc.data.records import Picture, Record
from ssdc.data.sampling import IMAGES_IN_A_POOL
from ssdc.data.shared_memory import SharedMemory

Key = tuple[int, int]  # an image's index, and that of its reduction
Reserve = Callable[[Key, int], tuple[int | None, int]]


class ImageCache:
    """For the threads of one process."""

    def __init__(self, megabytes: int, pools: bool = False) -> None:
        self.room = megabytes * files.MEGABYTE
        self._images: dict[tuple[Picture, int], np.ndarray] = {}
        self._lock = threading.Lock()
        # Of those that do not fit, the latest stay while a pool's windows are cut, at the two reductions of a zoom.
        self._decode_again = lru_cache(2 * IMAGES_IN_A_POOL if pools else 0)(images.decode)

    def decode(self, picture: Picture, reduction: int) -> np.ndarray:
        if (pixels := self._images.get((picture, reduction))) is None:
            pixels = self._decode_again(picture, reduction)
            if self.take_room(pixels.nbytes):
                self._images[picture, reduction] = pixels
        return pixels

    def take_room(self, size: int) -> bool:
        with self._lock:
            fits = size <= self.room
            if fits:
                self.room -= size
        return fits


class SharedCache:
    """For worker processes. Each has a copy of this object, and all the copies see the same images."""

    def __init__(self, records: Sequence[Record], most_bytes: int) -> None:
        # All the smaller reductions of an image together take less room than the image itself.
        self._room = min(most_bytes, 2 * sum(3 * record.shape.area for record in records))
        self._shape = (len(records), len(images.REDUCTIONS), 3)
        self.pixels = SharedMemory(self._room)
        self.index = SharedMemory(np.int64().nbytes * int(np.prod(self._shape)))

    def decode(self, reserve: Reserve, number: int, picture: Picture, reduction: int) -> np.ndarray:
        key = (number, images.REDUCTIONS.index(reduction))
        entry = self.index.bytes.view(np.int64).reshape(self._shape)[key]  # where it ends, its height and its width
        if end := int(entry[0]):
            _, height, width = entry.tolist()
            return self.pixels.bytes[end - 3 * height * width : end].reshape(height, width, 3)
        pixels = images.decode(picture, reduction)
        if pixels.nbytes <= self._room:
            start, self._room = reserve(key, pixels.nbytes)
            if start is not None:
                self.pixels.bytes[start : start + pixels.nbytes] = pixels.reshape(-1)
                entry[1:] = pixels.shape[:2]
                entry[0] = start + pixels.nbytes  # last, since this is what tells the others that it is there
        return pixels


class Allotter:
    """Hands out the room in a shared cache. It stays in the parent, so the workers need no lock between them."""

    def __init__(self, shared: SharedCache, own: ImageCache) -> None:
        """The two caches have one budget, which is that of `own`."""
        self._own, self._size, self._used = own, len(shared.pixels.bytes), 0
        self._reserved: set[Key] = set()
        self._lock = threading.Lock()

    def reserve(self, key: Key, size: int) -> tuple[int | None, int]:
        """Where to put an image, unless it does not fit or another worker has it; and how much room is left."""
        with self._lock:
            start = None
            if key not in self._reserved and self._used + size <= self._size and self._own.take_room(size):
                start, self._used = self._used, self._used + size
                self._reserved.add(key)
            return start, min(self._own.room, self._size - self._used)
