"""A run that ends early keeps what it has done, since a live source cannot be read again."""

import itertools
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from ssdc.diagnostics import RunError


class SourceLostError(RunError):
    """A camera or a stream failed."""


EARLY_ENDS = (GeneratorExit, KeyboardInterrupt, SourceLostError)  # the first is a caller's `break`


def until[Item](stop: threading.Event, items: Iterable[Item]) -> Iterator[Item]:
    return itertools.takewhile(lambda _: not stop.is_set(), items)


@contextmanager
def keeping_output() -> Iterator[ExitStack]:
    """A stack whose contexts take an early end for success."""
    with ExitStack() as stack:
        try:
            yield stack
        except EARLY_ENDS:
            stack.close()
            raise
