"""CSV with a row a box: pixel columns under their usual names, or Open Images."""

import csv
import re
import sys
from functools import cache, cached_property
from pathlib import Path

from ssdc.data import outlines, text
from ssdc.data.entries import Entry, Reading
from ssdc.data.readers.base import Folder, Source, TableReader
from ssdc.data.readers.table_rows import SPLIT_HEADINGS, Table, find_layout
from ssdc.data.records import Label
from ssdc.data.units import Unit


class CsvReader(TableReader):
    suffixes = (".csv", ".tsv")
    unit = Unit.EITHER
    lists_every_image = False

    def __init__(self, folder: Folder) -> None:
        super().__init__(folder)
        self._table = cache(Table)

    def recognises(self, path: Path) -> bool:
        return find_layout(text.head(path)) is not None

    def parts_of(self, path: Path) -> list[str]:
        layout = find_layout(text.head(path))
        may_have_splits = layout and layout.columns.keys() & SPLIT_HEADINGS
        rows = self._table(path).rows() if may_have_splits else []
        return list(dict.fromkeys(cells["part"] for _, cells in rows if "part" in cells))

    def parse(self, source: Source, reading: Reading) -> list[Entry]:
        entries: dict[str, Entry] = {}
        for line, cells in self._table(source.path).rows():
            if source.part and cells["part"] != source.part:
                continue
            if not (image := cells["image"]):
                reading.lose_box(Entry(source.path), f"line {line}", "the row names no image")
                continue
            entry = entries.get(image) or entries.setdefault(image, Entry(source.path, image))
            entry.size = text.size(cells.get("height"), cells.get("width"))
            try:
                if any(cells.get(corner) for corner in ("x1", "y1", "x2", "y2")):
                    entry.labels.append(self._label(cells))
            except ValueError as error:
                reading.lose_box(entry, f"line {line}", error)
        return list(entries.values())

    @cached_property
    def _descriptions(self) -> dict[str, str]:
        """Open Images names its classes by ids such as /m/01g317, in a table of their own."""
        tables = [path for path in self.tree.files(".csv") if re.search("class.*desc", path.name, re.I)]
        rows = csv.reader(line for path in tables for _, line in text.lines(path))
        return {row[0]: row[1] for row in rows if len(row) > 1}

    def _label(self, cells: dict[str, str]) -> Label:
        if not cells["class"]:
            raise ValueError("the row names no class")
        x1, y1 = text.number(cells["x1"]), text.number(cells["y1"])
        if "x2" in cells:
            x2, y2 = text.number(cells["x2"]), text.number(cells["y2"])
        else:
            x2, y2 = x1 + text.number(cells["w"]), y1 + text.number(cells["h"])
        name = sys.intern(self._descriptions.get(cells["class"], cells["class"]))  # one copy for all its rows
        box = outlines.around_turned((x1, y1, x2, y2), text.number(cells.get("rotation") or 0))
        return Label(name, box, text.flag(cells.get("difficult")), text.flag(cells.get("crowd")))
