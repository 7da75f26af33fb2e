"""MXNet's detection lists (.lst) and the records packed from them (.rec)."""

import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

from ssdc.data import recordio, text
from ssdc.data.readers.base import Reader, Splits
from ssdc.data.records import Label, Picture, Record
from ssdc.diagnostics import SsdcError

LAYOUT = "header width (2 or more), object width (5 or more), then each object's class and corners"


class LstReader(Reader):
    suffixes = (".lst",)

    def splits(self) -> Splits:
        return self.by_file(self.tree.files(*self.suffixes))

    def read(self, paths: Sequence[Path]) -> list[Record]:
        return [record for path in paths for record in self._records(path)]

    def _records(self, path: Path) -> Iterator[Record]:
        split, skipped, lines = self.tree.split_of(path, by_name=True), 0, text.lines(path)
        for index, line in lines:
            try:
                numbers, image = _split_line(line)
                yield self._record(numbers[1:], self.picture(image, path, split), path, f"line {index}")
            except ValueError as error:
                skipped += 1
                self.report(path, f"line {index}: {error}", "left the line out")
        if skipped and skipped == len(lines):
            raise SsdcError(
                "syntax", f"no line holds detection labels ({self.problems[-1].problem})", path, help=f"write {LAYOUT}"
            )

    def _record(self, numbers: Sequence[float], picture: Picture, path: Path, place: str) -> Record:
        header, width = (*numbers, 0.0, 0.0)[:2]
        if not (header.is_integer() and width.is_integer() and 2 <= header <= len(numbers) and width >= 5):
            raise ValueError("it does not start with a header width and an object width")
        if (len(numbers) - header) % width:
            raise ValueError(f"{len(numbers) - header:g} numbers do not make objects of {width:g}")
        labels = []
        for start in range(int(header), len(numbers), int(width)):
            number, x1, y1, x2, y2, *extras = numbers[start : start + int(width)]
            try:
                if number != -1:  # padding, which is also how a background image is written
                    labels.append(Label(self.name_of(number), (x1, y1, x2, y2), extras[:1] == [1]))
            except ValueError as error:
                self.lose_box(path, place, error)
        # GluonCV's own loader also takes corners in pixels.
        return Record(picture, tuple(labels), path, fractional=all(max(label.box) <= 1.5 for label in labels))


class RecReader(LstReader):
    suffixes = (".rec",)

    def _records(self, path: Path) -> Iterator[Record]:
        for offset, payload in recordio.payloads(path):
            place = f"the record at byte {offset:,}"
            try:
                yield self._record(recordio.unpack(payload)[1], Picture(path, offset), path, place)
            except (ValueError, struct.error):
                message = f"{place} has no detection labels"
                raise SsdcError("syntax", message, path, help="pack it with im2rec's --pack-label") from None


def _split_line(line: str) -> tuple[list[float], str]:
    separator = next((mark for mark in "\t;" if mark in line), None if " " in line.partition(",")[0] else ",")
    cells = [cell.strip().strip('"') for cell in line.split(separator) if cell.strip()]
    numbers = []
    for cell in cells[:-1]:
        try:
            numbers.append(text.number(cell))
        except ValueError:
            break  # the path has a space in it
    return numbers, " ".join(cells[len(numbers) :])
