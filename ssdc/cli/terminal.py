"""Results go to standard output; notes, warnings and progress to standard error. No text is read as markup."""

import io
import json
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from ssdc import progress
from ssdc.diagnostics import SsdcError

CONTROLS = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)], "?")
PIPED_WIDTH = 200


def _console(stderr: bool) -> Console:
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else PIPED_WIDTH
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


out, err = _console(False), _console(True)


def say(text: object, style: str = "", console: Console = out) -> None:
    console.print(Text(str(text).translate(CONTROLS), style), soft_wrap=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2 if sys.stdout.isatty() else None))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A heading that starts with `>` heads a column of figures."""
    columns = [
        Column(name[1:], justify="right", no_wrap=True) if name.startswith(">") else Column(name, overflow="fold")
        for name in headings
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*(Text(f"{cell:,}" if type(cell) is int else str(cell).translate(CONTROLS)) for cell in row))
    out.print(table)


def print_error(error: SsdcError) -> None:
    first, *rest = str(error).splitlines()
    say(first, "bold red", err)
    for line in rest:
        say(line, console=err)


def watch() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal's encoding lacks
    logger = logging.getLogger("ssdc")
    logger.handlers, logger.propagate = [_Notes()], False
    logger.setLevel(logging.INFO)
    logging.getLogger().addHandler(logging.NullHandler())  # what libraries log is not for the user
    if err.is_terminal:
        progress.watcher.set(_bar)


def silence() -> None:
    logging.getLogger("ssdc").setLevel(logging.CRITICAL)
    out.quiet = True
    progress.watcher.set(progress.unwatched)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            say(f"warning: {record.getMessage()}", "yellow", err)
        else:
            say(record.getMessage(), console=err)


@contextmanager
def _bar(title: str, total: int | None) -> Iterator[progress.Advance]:
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    texts = [TextColumn(template, markup=False) for template in ("{task.description}", "{task.fields[status]}")]
    counts = [MofNCompleteColumn(), TimeRemainingColumn()] if total else []
    with Progress(
        texts[0],
        BarColumn(),
        *counts,
        texts[1],
        console=err,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=out.is_terminal,
    ) as bar:
        task = bar.add_task(title, total=total, status="")
        yield lambda done, status: bar.update(task, advance=done, status=status)
