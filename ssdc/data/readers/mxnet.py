"""MXNet's detection lists (.lst) and the records packed from them (.rec)."""

import struct
from collections.abc import Sequence
from pathlib import Path

from ssdc.data import recordio, text
from ssdc.data.class_numbers import class_number
from ssdc.data.entries import Entry, Reading
from ssdc.data.readers.base import Source, TableReader
from ssdc.data.records import Label, Picture
from ssdc.data.units import Unit
from ssdc.diagnostics import SsdcError

LAYOUT = "header width (2 or more), object width (5 or more), then each object's class and corners"
PADDING = -1  # as a class, which is also how a background image is written


class LstReader(TableReader):
    suffixes = (".lst",)
    unit = Unit.EITHER  # GluonCV's own loader takes both

    def recognises(self, path: Path) -> bool:
        """A list for classification has two numbers a line."""
        return any(len(_split_line(line)[0]) > 2 for line in text.head(path).splitlines())

    def parse(self, source: Source, reading: Reading) -> list[Entry]:
        entries, lines = [], text.lines(source.path)
        for index, line in lines:
            numbers, image = _split_line(line)
            entry = Entry(source.path, image, first_class=0)
            try:
                _add_labels(entry, numbers[1:], f"line {index}", reading)
                entries.append(entry)
            except ValueError as error:
                reading.report(source.path, f"line {index}: {error}", "left the line out")
        if lines and not entries:
            message = f"no line holds detection labels ({reading.problems[-1].problem})"
            raise SsdcError("syntax", message, source.path, help=f"write {LAYOUT}")
        return entries


class RecReader(TableReader):
    suffixes = (".rec",)
    unit = Unit.EITHER

    def recognises(self, path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(len(recordio.MAGIC)) == recordio.MAGIC

    def parse(self, source: Source, reading: Reading) -> list[Entry]:
        path, entries = source.path, []
        for offset, payload in recordio.payloads(path):
            place = f"the record at byte {offset:,}"
            entries.append(Entry(path, first_class=0, picture=Picture(path, offset)))
            try:
                _add_labels(entries[-1], recordio.unpack(payload)[1], place, reading)
            except ValueError, struct.error:
                message = f"{place} has no detection labels"
                raise SsdcError("syntax", message, path, help="pack it with im2rec's --pack-label") from None
        return entries


def _add_labels(entry: Entry, numbers: Sequence[float], place: str, reading: Reading) -> None:
    header, width = numbers[:2] if len(numbers) >= 2 else (0.0, 0.0)
    if not (header.is_integer() and width.is_integer() and 2 <= header <= len(numbers) and width >= 5):
        raise ValueError("it does not start with a header width and an object width")
    if (len(numbers) - header) % width:
        raise ValueError(f"{len(numbers) - header:g} numbers do not make objects of {width:g}")
    for start in range(int(header), len(numbers), int(width)):
        number, x1, y1, x2, y2, *extras = numbers[start : start + int(width)]
        try:
            if number != PADDING:
                entry.labels.append(Label(class_number(number), (x1, y1, x2, y2), difficult=extras[:1] == [1]))
        except ValueError as error:
            reading.lose_box(entry, place, error)


def _split_line(line: str) -> tuple[list[float], str]:
    cells = [cell.strip().strip('"') for cell in line.split(_separator(line)) if cell.strip()]
    numbers = []
    for cell in cells[:-1]:
        try:
            numbers.append(text.number(cell))
        except ValueError:
            break  # the path has a space in it
    return numbers, " ".join(cells[len(numbers) :])


def _separator(line: str) -> str | None:
    """None is any white space."""
    for mark in "\t;":
        if mark in line:
            return mark
    return None if " " in line.partition(",")[0] else ","
