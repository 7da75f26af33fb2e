"""Memory that a process shares with its workers. It has no name on disk, so it goes when they do, even if killed."""

import mmap
import os
import pickle
import secrets
import sys
import tempfile
from collections.abc import Iterable
from typing import Any

import numpy as np


class SharedMemory:
    """Zeros, which take room only once they are written. A worker that unpickles this gets the same memory.

    For that it must have inherited `descriptors`.
    """

    def __init__(self, size: int) -> None:
        self._size = max(1, size)
        self._handle: int | str
        if sys.platform == "win32":
            self._handle, self.descriptors = f"ssdc-{secrets.token_hex(16)}", list[int]()
        else:
            self._file = _open_nameless_file()
            self._file.truncate(self._size)
            self._handle, self.descriptors = self._file.fileno(), [self._file.fileno()]
        self.bytes = _map(self._handle, self._size)

    def __getstate__(self) -> tuple[int | str, int]:
        return self._handle, self._size

    def __setstate__(self, state: tuple[int | str, int]) -> None:
        self.bytes = _map(*state)


class SharedList[Item]:
    """A list that is stored once, however many workers read it."""

    def __init__(self, items: Iterable[Item]) -> None:
        pickled = [pickle.dumps(item, pickle.HIGHEST_PROTOCOL) for item in items]
        self._edges = np.cumsum([0, *map(len, pickled)])
        self.memory = SharedMemory(int(self._edges[-1]))
        self.memory.bytes[: self._edges[-1]] = np.frombuffer(b"".join(pickled), np.uint8)

    def __len__(self) -> int:
        return len(self._edges) - 1

    def __getitem__(self, index: int) -> Item:
        return pickle.loads(self.memory.bytes[self._edges[index] : self._edges[index + 1]].data)


def _open_nameless_file() -> Any:
    if hasattr(os, "memfd_create"):  # unlike /dev/shm, a container does not limit this to 64 MB
        return open(os.memfd_create("ssdc"), "r+b")
    return tempfile.TemporaryFile()


def _map(handle: int | str, size: int) -> np.ndarray:
    if sys.platform == "win32":
        return np.frombuffer(mmap.mmap(-1, size, tagname=str(handle)), np.uint8)
    return np.frombuffer(mmap.mmap(int(handle), size), np.uint8)
