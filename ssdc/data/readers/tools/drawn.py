"""Shapes that were drawn in a tool: a broken one costs only itself, and one with no area is counted."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ssdc.data import text
from ssdc.data.entries import Entry, Reading
from ssdc.diagnostics import SsdcError

WRONG_STRUCTURE = (LookupError, TypeError, AttributeError)


class NoAreaError(Exception):
    """A point or a line. Its argument is the tool's word for that kind of shape."""


@contextmanager
def reading_shape(entry: Entry, position: int, reading: Reading) -> Iterator[None]:
    place = f"shape {position} of {entry.reference}" if entry.reference else f"shape {position}"
    try:
        yield
    except NoAreaError as shape:
        reading.pass_over(entry, str(shape))
    except ValueError as error:
        reading.lose_box(entry, place, error)
    except WRONG_STRUCTURE as error:
        reading.lose_box(entry, place, _describe(error))


@contextmanager
def reading_export(path: Path, tool: str) -> Iterator[None]:
    try:
        yield
    except (*WRONG_STRUCTURE, ValueError) as error:
        message = f"the file is not as {tool} exports it: {_describe(error)}"
        raise SsdcError("syntax", message, path, help="export it again") from None


def numbers(fields: Mapping[str, Any], *keys: str) -> list[float]:
    return [text.number(fields[key]) for key in keys]


def class_name(stated: object) -> str:
    """Raises ValueError for what is not one."""
    name = str(stated).strip() if isinstance(stated, str | int) else ""
    if not name:
        raise ValueError("it names no class")
    return name


def _describe(error: Exception) -> str:
    return f"`{error.args[0]}` is missing" if isinstance(error, KeyError) else "a part of it has the wrong form"
