"""Work ahead on threads. OpenCV and NumPy release the GIL, and threads share one cache."""

import atexit
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from multiprocessing import TimeoutError as Stalled
from multiprocessing.pool import AsyncResult, ThreadPool
from typing import TypeVar

import cv2

from ssdc.diagnostics import RunError

Job = TypeVar("Job")
Result = TypeVar("Result")

SECONDS_TO_FINISH = 10
MOST_AT_WORK = 1024
_permits = threading.Semaphore(MOST_AT_WORK)


def prefetch(
    work: Callable[[Job], Result], jobs: Iterable[Job], workers: int, ahead: int = 0, patience: float = 120
) -> Iterator[Result]:
    """`map`, in order, with `ahead` results in the making. A result that takes over `patience` seconds is an error."""
    cv2.setNumThreads(0)  # its own pool would only compete with the network's
    if not workers:
        yield from map(work, jobs)
        return
    pending: deque[AsyncResult[Result]] = deque()
    # Unlike an executor's, a stalled thread of this pool cannot keep the process from ending.
    with ThreadPool(workers) as pool:
        try:
            for job in jobs:
                pending.append(pool.apply_async(_with_a_permit, (work, job)))
                if len(pending) > max(ahead, workers):
                    yield pending.popleft().get(patience)
            while pending:
                yield pending.popleft().get(patience)
        except Stalled:
            raise RunError(
                "stalled",
                f"a loader worker gave nothing for {patience:g} seconds",
                help="check the disk that holds the images, or raise train.stall_seconds",
            ) from None


def _with_a_permit(work: Callable[[Job], Result], job: Job) -> Result:
    with _permits:
        return work(job)


@atexit.register
def _take_back_the_permits() -> None:
    """Python kills the threads that are left as it ends, and killing one inside OpenCV aborts the process."""
    deadline = time.monotonic() + SECONDS_TO_FINISH
    for _ in range(MOST_AT_WORK):
        _permits.acquire(timeout=deadline - time.monotonic())
