"""How long jobs tell a watcher how far they are. Nothing is shown unless a watcher is set."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[int, str], None]  # units just finished, and a short status
Watcher = Callable[[str, int | None], AbstractContextManager[Advance]]


@contextmanager
def unwatched(title: str, total: int | None) -> Iterator[Advance]:
    yield lambda done, status: None


watcher: ContextVar[Watcher] = ContextVar("watcher", default=unwatched)


def task(title: str, total: int | None) -> AbstractContextManager[Advance]:
    return watcher.get()(title, total)


def each[Item](title: str, total: int | None, items: Iterable[Item]) -> Iterator[Item]:
    with task(title, total) as advance:
        for item in items:
            yield item
            advance(1, "")
