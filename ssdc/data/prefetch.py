"""Work ahead on threads. OpenCV and NumPy release the GIL, and so does waiting for a worker process."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait

from ssdc.diagnostics import StallError


def prefetch[Job, Result](
    work: Callable[[Job], Result], jobs: Iterable[Job], workers: int, ahead: int = 0, patience: float = 120
) -> Iterator[Result]:
    """`map`, in order, with `ahead` results in the making. A result that takes over `patience` seconds is an error."""
    if not workers:
        yield from map(work, jobs)
        return
    # Not daemon threads: Python kills those as it ends, and killing one inside OpenCV or PyTorch aborts the process.
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > max(ahead, workers):
                yield _result(pending.popleft(), patience)
        while pending:
            yield _result(pending.popleft(), patience)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _result[Result](future: Future[Result], patience: float) -> Result:
    if not future.done() and wait([future], patience).not_done:
        message = f"a loader worker gave nothing for {patience:g} seconds"
        raise StallError("stalled", message, help="check the disk that holds the images, or raise train.stall_seconds")
    return future.result()
