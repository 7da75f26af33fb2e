"""Leave to other programs the cores that they are using.

Every layer waits for its slowest thread, so one thread that has to share its core makes a whole step several times as
slow. Doing without that thread costs far less.
"""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psutil

from ssdc import host
from ssdc.backends.protocol import Backend
from ssdc.diagnostics import count

log = logging.getLogger(__name__)
SECONDS_BETWEEN_LOOKS = 2
TAKEN = 0.6  # a core counts as taken once others use this much of it


class Usage(NamedTuple):
    """In seconds so far."""

    clock: float
    by_others: float  # on the cores that this process may use


def measure_usage() -> Usage:
    allowed = host.allowed_cores()
    cores = [times for index, times in enumerate(psutil.cpu_times(percpu=True)) if index in allowed]
    seconds = sum(times.user + times.system + getattr(times, "nice", 0) for times in cores)
    for process in (psutil.Process(), *psutil.Process().children()):
        with suppress(psutil.Error):  # it has just ended
            own = process.cpu_times()
            seconds -= own.user + own.system
    return Usage(time.monotonic(), seconds)


class Crowding:
    def __init__(self, backend: Backend, may_yield: bool) -> None:
        self._backend, self._may_yield, self._is_told = backend, may_yield, False
        self._threads = self._all_threads = backend.count_threads()
        self._usage = measure_usage()

    @contextmanager
    def stepping(self) -> Iterator[None]:
        """A kernel that is set up on fewer threads has no room for more, so all other work gets all of them."""
        try:
            yield
        finally:
            self._backend.use_threads(self._all_threads)

    def note_step(self) -> None:
        if not self._may_yield:
            return
        if time.monotonic() - self._usage.clock >= SECONDS_BETWEEN_LOOKS:
            self._threads = self._count_free_cores()
        self._backend.use_threads(self._threads)
        if self._threads < self._all_threads and not self._is_told:
            self._is_told = True
            log.info(
                "Other programs are busy, so training leaves them %s. With threads=%d it would repeat exactly",
                count(self._all_threads - self._threads, "core"),
                self._all_threads,
            )

    def _count_free_cores(self) -> int:
        before, self._usage = self._usage, measure_usage()
        taken = (self._usage.by_others - before.by_others) / (self._usage.clock - before.clock)
        free = len(host.allowed_cores()) - math.floor(taken + 1 - TAKEN)
        fewest = math.ceil(self._all_threads / 2)  # on a machine that is full, each thread still wins a share of it
        return min(max(free, fewest), self._all_threads)
