"""Receive from a source on a thread of its own, so that the source never waits for detection."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

MOST_BYTES = 128 << 20
POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Arrival[Item]:
    number: int
    time: float  # by `time.monotonic`
    size: int
    item: Item


class Backlog[Item]:
    """What has arrived and is not yet taken. When it is full, a live source loses the oldest, and another waits."""

    def __init__(self, most_items: int, is_live: bool) -> None:
        self.is_live = is_live
        self.received = 0
        self.closed = threading.Event()
        self._most_items = most_items
        self._waiting: deque[Arrival[Item]] = deque()
        self._bytes = 0
        self._has_ended = False
        self._failure: Exception | None = None
        self._change = threading.Condition()

    def __len__(self) -> int:
        return len(self._waiting)

    def put(self, item: Item, size: int = 0) -> None:
        with self._change:
            while not self.closed.is_set() and (len(self) >= self._most_items or self._bytes > MOST_BYTES):
                if self.is_live:
                    self._pop()
                else:
                    self._change.wait()
            self._waiting.append(Arrival(self.received, time.monotonic(), size, item))
            self.received += 1
            self._bytes += size
            self._change.notify()

    def end(self, failure: Exception | None = None) -> None:
        with self._change:
            self._has_ended = True
            self._failure = self._failure or failure
            self._change.notify()

    def take_from(self, receive: Callable[[], None], stop: threading.Event) -> Iterator[Arrival[Item]]:
        """Run `receive`, and yield what it puts until it ends or `stop` is set. It is to return once `closed` is."""

        def work() -> None:
            try:
                receive()
            except Exception as error:  # it is raised again in the thread that takes
                self.end(error)
            self.end()

        # A daemon, because nothing can wake a thread that waits for a silent pipe.
        threading.Thread(target=work, daemon=True).start()
        while not stop.is_set():
            with self._change:
                if not self._change.wait_for(lambda: self._waiting or self._has_ended, POLL_SECONDS):
                    continue
                if not self._waiting:
                    if self._failure:
                        raise self._failure
                    return
                arrival = self._pop()
                self._change.notify()
            yield arrival

    def close(self) -> None:
        with self._change:
            self.closed.set()
            self._change.notify()

    def _pop(self) -> Arrival[Item]:
        arrival = self._waiting.popleft()
        self._bytes -= arrival.size
        return arrival
