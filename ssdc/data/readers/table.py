"""CSV with a row a box: pixel columns under their usual names, or Open Images."""

import csv
import io
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ssdc import files
from ssdc.config import limits
from ssdc.data import text
from ssdc.data.images import SUFFIXES
from ssdc.data.readers.base import Reader, Splits
from ssdc.data.records import Label, Record
from ssdc.diagnostics import SsdcError

HEADINGS = {
    "image": ("filename", "image", "imagename", "imagepath", "file", "filepath", "path", "imageid", "img", "frame"),
    "class": ("class", "classname", "label", "labelname", "category", "categoryname", "name", "classid", "type"),
    "x1": ("xmin", "x1", "left", "x", "bboxx", "bboxxmin"),
    "y1": ("ymin", "y1", "top", "y", "bboxy", "bboxymin"),
    "x2": ("xmax", "x2", "right", "bboxxmax"),
    "y2": ("ymax", "y2", "bottom", "bboxymax"),
    "w": ("bboxwidth", "boxwidth", "bboxw", "w", "width"),
    "h": ("bboxheight", "boxheight", "bboxh", "h", "height"),
    "width": ("imagewidth", "imgwidth", "width"),
    "height": ("imageheight", "imgheight", "height"),
    "difficult": ("difficult",),
    "crowd": ("iscrowd", "isgroupof", "crowd"),
}
HEADERLESS = {"image": 0, "x1": 1, "y1": 2, "x2": 3, "y2": 4, "class": 5}  # keras-retinanet's
NUMBERS = ("x1", "y1", "x2", "y2", "w", "h", "width", "height")
GROUPED = re.compile(r"[1-9]\d?[,.]\d{3}")
TITLE_ROWS = 20


@dataclass(frozen=True)
class Layout:
    delimiter: str
    first_row: int
    columns: dict[str, int]


class CsvReader(Reader):
    suffixes = (".csv", ".tsv")

    def splits(self) -> Splits:
        return self.by_file(path for path in self.tree.files(*self.suffixes) if _layout(text.head(path)))

    def read(self, paths: Sequence[Path]) -> list[Record]:
        records = [record for path in paths for record in self._read(path)]
        return records + list(self.unlabelled(records) if len(self.splits()) == 1 else ())

    @cached_property
    def _descriptions(self) -> dict[str, str]:
        """Open Images names its classes by ids such as /m/01g317, in a table of their own."""
        tables = [path for path in self.tree.files(".csv") if re.search("class.*desc", path.name, re.I)]
        rows = csv.reader(line for path in tables for _, line in text.lines(path))
        return {row[0]: row[1] for row in rows if len(row) > 1}

    def _read(self, path: Path) -> Iterator[Record]:
        labels: dict[str, list[Label]] = defaultdict(list)
        sizes = {}
        for line, cells in _rows(path):
            try:
                if not cells["image"]:
                    raise ValueError("the row names no image")
                if any(cells.get(corner) for corner in ("x1", "y1", "x2", "y2")):
                    label = self._label(cells)
                    labels[cells["image"]].append(label)
                sizes[cells["image"]] = text.size(cells.get("height"), cells.get("width"))
            except ValueError as error:
                self.lose_box(path, f"line {line}", error)
        fractional = all(max(label.box) <= 1.5 for group in labels.values() for label in group)
        split = self.tree.split_of(path, by_name=True)
        for image, size in sizes.items():
            yield Record(self.picture(image, path, split), tuple(labels[image]), path, size, fractional)

    def _label(self, cells: dict[str, str]) -> Label:
        if not cells["class"]:
            raise ValueError("the row names no class")
        x1, y1 = text.number(cells["x1"]), text.number(cells["y1"])
        if "x2" in cells:
            x2, y2 = text.number(cells["x2"]), text.number(cells["y2"])
        else:
            x2, y2 = x1 + text.number(cells["w"]), y1 + text.number(cells["h"])
        name = self._descriptions.get(cells["class"], cells["class"])
        return Label(name, (x1, y1, x2, y2), text.flag(cells.get("difficult")), text.flag(cells.get("crowd")))


def _rows(path: Path) -> list[tuple[int, dict[str, str]]]:
    content = files.read_text(path, limits.LABEL_TABLE_MB)
    if not (layout := _layout(content[:65_536])):
        raise SsdcError(
            "columns",
            "no header names an image, a class and a box",
            path,
            help="head the columns filename, class, xmin, ymin, xmax, ymax",
        )
    reader = csv.reader(io.StringIO(content, newline=None), delimiter=layout.delimiter, skipinitialspace=True)
    try:
        rows = [
            (reader.line_num, {key: "".join(row[at : at + 1]).strip() for key, at in layout.columns.items()})
            for row in itertools.islice(reader, layout.first_row, None)
            if any(map(str.strip, row)) and not _columns(row)  # joined files repeat their header
        ]
    except csv.Error as error:
        raise SsdcError("syntax", f"line {reader.line_num}: {error}", path, help="check its quotes") from None
    _ungroup_thousands(rows, layout.delimiter, path)
    return rows


def _layout(start: str) -> Layout | None:
    lines = [line[:4096] for line in start.splitlines()[:TITLE_ROWS]]
    for delimiter in ",;\t|":
        for index, row in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True)):
            if columns := _columns(row):
                return Layout(delimiter, index + 1, columns)
            if (
                len(row) == 6
                and row[0].casefold().endswith(SUFFIXES)
                and all(re.fullmatch(r"[-\d.,]+", c) for c in row[1:5])
            ):
                # With a number for a class too, there is no telling which column it is.
                return None if row[5].strip().isdigit() else Layout(delimiter, 0, HEADERLESS)
    return None


def _columns(row: list[str]) -> dict[str, int] | None:
    if len(row) < 6 or any(cell[:1].isdigit() for cell in row):
        return None
    position = {re.sub(r"\(.*\)|[^a-z0-9]", "", cell.casefold()): index for index, cell in enumerate(row)}
    found = {key: position[name] for key, known in HEADINGS.items() for name in known[::-1] if name in position}
    if not found.keys() >= {"image", "class", "x1", "y1"}:
        return None
    if found.keys() >= {"x2", "y2"}:
        return found
    if found.keys() >= {"w", "h"}:
        return {key: at for key, at in found.items() if key in ("w", "h") or at not in (found["w"], found["h"])}
    return None


def _ungroup_thousands(rows: list[tuple[int, dict[str, str]]], delimiter: str, path: Path) -> None:
    """`1,234` or `1.234` could be over a thousand or under two. The file's other numbers say which mark is decimal."""
    marked = [(line, cells, key) for line, cells in rows for key in NUMBERS if re.search("[,.]", cells.get(key, ""))]
    doubtful = [(line, cells, key) for line, cells, key in marked if GROUPED.fullmatch(cells[key])]
    certain = (cells[key] for _, cells, key in marked if not GROUPED.fullmatch(cells[key]))
    decimal = {max(",.", key=cell.rfind) for cell in certain}
    for line, cells, key in doubtful:
        cell, mark = cells[key], cells[key][-4]
        if not decimal and (mark, delimiter) != (".", ","):
            message = f"line {line}: `{cell}` could be {cell.replace(mark, '')} or {cell.replace(mark, '.')}"
            raise SsdcError("ambiguous", message, path, help="save the numbers without thousands separators")
        if decimal and mark not in decimal:
            cells[key] = cell.replace(mark, "")
