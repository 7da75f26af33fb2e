"""Call a function in worker processes, which do not share Python's lock.

They are new interpreters that talk over standard input and output. `multiprocessing` would either fork, which MXNet
does not survive, or run the user's script again. Only ssdc's own objects are pickled, and only into these pipes.
"""

import os
import pickle
import queue
import sys
import traceback
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Any, NamedTuple

import numpy as np

from ssdc import processes
from ssdc.data.shared_memory import SharedMemory
from ssdc.diagnostics import RunError

Ask = Callable[..., Any]  # in a worker: call the parent's `answer` with these arguments

SMALLEST_ON_A_TRAY = 4096  # bytes
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}


class Question(NamedTuple):
    arguments: tuple[Any, ...]


class Failure(NamedTuple):
    error: Exception


class Reply(NamedTuple):
    """A result. Its large arrays lie on the worker's tray, which is shared memory and much quicker than a pipe.

    Those that the tray has no room for stay in the pickle.
    """

    pickled: bytes
    spans: list[tuple[int, int]]

    @classmethod
    def pack(cls, result: object, tray: np.ndarray) -> Reply:
        spans: list[tuple[int, int]] = []

        def stays_in_pickle(buffer: pickle.PickleBuffer) -> bool:
            content, start = buffer.raw(), spans[-1][1] if spans else 0
            if not SMALLEST_ON_A_TRAY <= len(content) <= len(tray) - start:
                return True
            tray[start : start + len(content)] = np.frombuffer(content, np.uint8)
            spans.append((start, start + len(content)))
            return False

        return cls(pickle.dumps(result, pickle.HIGHEST_PROTOCOL, buffer_callback=stays_in_pickle), spans)

    def unpack(self, tray: np.ndarray) -> Any:
        return pickle.loads(self.pickled, buffers=[tray[start:end].copy() for start, end in self.spans])


class Workers[Job, Result]:
    """Threads call this as they would the function itself. The processes end when it is dropped, or ssdc ends."""

    def __init__(
        self,
        count: int,
        begin: Callable[[Ask], Callable[[Job], Result]],
        answer: Ask,
        shared: Sequence[SharedMemory],
        tray_bytes: int,
    ) -> None:
        """Each worker gets its function from `begin`, which may hold the memory that is listed in `shared`."""
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        for _ in range(count):
            worker = _Worker(begin, answer, shared, SharedMemory(tray_bytes))
            weakref.finalize(self, worker.end)
            self._idle.put(worker)

    def __call__(self, job: Job) -> Result:
        worker = self._idle.get()
        try:
            return worker.do(job)
        finally:
            self._idle.put(worker)


class _Worker:
    """The parent's end of one process."""

    def __init__(
        self, begin: Callable[[Ask], Any], answer: Ask, shared: Sequence[SharedMemory], tray: SharedMemory
    ) -> None:
        self._tray, self._answer = tray, answer
        # It goes with the first job, so that no worker waits for another to start.
        self._briefing: object = (begin, self._tray)
        self._process = processes.start_worker(
            f"import {__name__} as workers; workers.serve()",
            ONE_THREAD,
            [descriptor for memory in (*shared, self._tray) for descriptor in memory.descriptors],
        )
        assert self._process.stdin and self._process.stdout
        self._outward, self._inward = self._process.stdin, self._process.stdout

    def do(self, job: object) -> Any:
        try:
            if self._briefing:
                _send(self._briefing, self._outward)
                self._briefing = None
            _send(job, self._outward)
            while isinstance(message := pickle.load(self._inward), Question):
                _send(self._answer(*message.arguments), self._outward)
        except EOFError, OSError, pickle.UnpicklingError:
            remedy = "if memory ran out, lower train.workers or train.cache_mb; train.workers=0 needs no worker"
            raise RunError("lost-worker", "a loader worker ended early", help=remedy) from None
        if isinstance(message, Failure):
            raise message.error
        return message.unpack(self._tray.bytes)

    def end(self) -> None:
        self._process.kill()
        with suppress(OSError):  # what was being sent has nowhere to go
            self._outward.close()
        self._inward.close()
        self._process.wait()


def serve() -> None:
    """The whole life of a worker."""
    processes.end_with_parent()
    inward, outward = sys.stdin.buffer, open(os.dup(sys.stdout.fileno()), "wb")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # so that no library prints into a message

    def ask(*arguments: object) -> Any:
        _send(Question(arguments), outward)
        return pickle.load(inward)

    with suppress(EOFError, OSError, pickle.UnpicklingError):  # the parent has gone
        begin, tray = pickle.load(inward)
        work = begin(ask)
        while True:
            _send(_attempt(work, pickle.load(inward), tray.bytes), outward)
    os._exit(0)


def _attempt(work: Callable[[Any], object], job: object, tray: np.ndarray) -> Reply | Failure:
    try:
        return Reply.pack(work(job), tray)
    except Exception as error:
        error.add_note(f"In a worker process:\n{traceback.format_exc()}")
        return Failure(error)


def _send(message: object, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()
