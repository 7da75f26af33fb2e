"""Errors that point at a config key or a file, and say how to fix it."""

import difflib
from collections.abc import Iterable, Sequence
from os import PathLike


class SsdcError(Exception):
    """A mistake that the user can put right. `where` is a key as they would type it, or a file."""

    exit_status = 2

    def __init__(
        self,
        code: str,
        message: str,
        where: str | PathLike[str] = "",
        *,
        shown: Sequence[str] = (),
        note: str = "",
        help: str = "",
    ) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.where = str(where)
        self.shown = shown
        self.note = note
        self.help = help

    def __str__(self) -> str:
        lines = [f"error[{self.code}]: {self.message}"]
        if self.where:
            lines.append(f"  --> {self.where}")
        lines += [f"   |  {line}" for line in self.shown]
        lines += [f"   = {kind}: {text}" for kind, text in (("note", self.note), ("help", self.help)) if text]
        return "\n".join(lines)


class RunError(SsdcError):
    """A failure at run time, with nothing wrong in what was asked."""

    exit_status = 1


class StallError(RunError):
    """A thread is stuck, and Python will wait for it when the program ends."""


def nearest(name: object, known: Iterable[str], count: int = 3) -> list[str]:
    """The known names most like `name`, best first, whatever their case."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = difflib.get_close_matches(folded := str(name).casefold(), by_folded, count)
    likeness = [difflib.SequenceMatcher(None, match, folded).ratio() for match in matches]
    return [by_folded[match] for match, like in zip(matches, likeness, strict=True) if like > likeness[0] - 0.1]


def suggest(name: object, known: Iterable[str], template: str = "{}") -> str:
    """A help line for a misspelt name, with each candidate set into `template`."""
    known = list(known)
    if close := nearest(name, known):
        return f"did you mean {' or '.join(template.replace('{}', match) for match in close)} ?"
    return f"choose from {listing(known, 20)}" if known else "remove it"


def listing(items: Iterable[object], most: int = 5) -> str:
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def count(number: int, noun: str) -> str:
    """`1 box`, `2,000 boxes`."""
    suffix = "" if number == 1 else "es" if noun.endswith(("x", "s", "tch")) else "s"
    return f"{number:,} {noun}{suffix}"


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
