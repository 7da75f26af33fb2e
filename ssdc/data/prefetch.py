"""Work ahead on threads. OpenCV and NumPy release the GIL, and threads share one cache."""

import atexit
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from multiprocessing import TimeoutError as Stalled
from multiprocessing.pool import AsyncResult, ThreadPool
from typing import TypeVar
from weakref import WeakSet

import cv2

from ssdc.diagnostics import RunError

Job = TypeVar("Job")
Result = TypeVar("Result")

SECONDS_TO_FINISH = 10
_handed_out: WeakSet[AsyncResult] = WeakSet()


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
    with closing(ThreadPool(workers)) as pool:
        try:
            for job in jobs:
                pending.append(pool.apply_async(work, (job,)))
                _handed_out.add(pending[-1])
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


@atexit.register
def _let_workers_finish() -> None:
    """Python kills the threads that are left as it ends, and killing one inside OpenCV aborts the process."""
    deadline = time.monotonic() + SECONDS_TO_FINISH
    for result in list(_handed_out):
        result.wait(deadline - time.monotonic())
