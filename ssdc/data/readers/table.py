"""CSV with a row a box: pixel columns under their usual names, or Open Images."""

import csv
import io
import itertools
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ssdc import files
from ssdc.config import limits
from ssdc.data import outlines, text
from ssdc.data.entries import Entry, Reading
from ssdc.data.folder_names import role_of
from ssdc.data.images import SUFFIXES
from ssdc.data.readers.base import WHOLE, Folder, Source, TableReader
from ssdc.data.records import Label
from ssdc.data.units import Unit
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
    "rotation": ("rotation", "angle"),
}
# A column with one of these headings gives the splits if it holds their names.
SPLIT_HEADINGS = ("split", "splitname", "datasplit", "subset", "set", "partition", "usage", "mluse", "dataset", "phase")
HEADERLESS = {"image": 0, "x1": 1, "y1": 2, "x2": 3, "y2": 4, "class": 5}  # keras-retinanet's
NUMBERS = ("x1", "y1", "x2", "y2", "w", "h", "width", "height")
GROUPED = re.compile(r"[1-9]\d?[,.]\d{3}")
TITLE_ROWS = 20

Row = tuple[int, dict[str, str]]  # its line, and its cells by their meaning


@dataclass(frozen=True)
class Layout:
    delimiter: str
    first_row: int
    columns: dict[str, int]


class CsvReader(TableReader):
    suffixes = (".csv", ".tsv")
    unit = Unit.EITHER
    lists_every_image = False

    def __init__(self, folder: Folder) -> None:
        super().__init__(folder)
        self._parts: dict[Path, list[str]] = {}

    def recognises(self, path: Path) -> bool:
        return _layout(text.head(path)) is not None

    def parts_of(self, path: Path) -> list[str]:
        if path not in self._parts:
            layout = _layout(text.head(path))
            may_have_splits = layout and layout.columns.keys() & SPLIT_HEADINGS
            rows = _rows(path) if may_have_splits else []
            self._parts[path] = list(dict.fromkeys(cells["part"] for _, cells in rows if "part" in cells))
        return self._parts[path]

    def parse(self, source: Source, reading: Reading) -> list[Entry]:
        entries: dict[str, Entry] = {}
        for line, cells in _rows(source.path):
            if source.part and cells["part"] != source.part:
                continue
            if not (image := cells["image"]):
                reading.lose_box(Entry(source.path), f"line {line}", "the row names no image")
                continue
            entry = entries.setdefault(image, Entry(source.path, image))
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
        name = self._descriptions.get(cells["class"], cells["class"])
        box = outlines.around_turned((x1, y1, x2, y2), text.number(cells.get("rotation") or 0))
        return Label(name, box, text.flag(cells.get("difficult")), text.flag(cells.get("crowd")))


def _rows(path: Path) -> list[Row]:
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
            (reader.line_num, _cells(row, layout))
            for row in itertools.islice(reader, layout.first_row, None)
            if any(map(str.strip, row)) and not _columns(row)  # joined files repeat their header
        ]
    except csv.Error as error:
        raise SsdcError("syntax", f"line {reader.line_num}: {error}", path, help="check its quotes") from None
    _ungroup_thousands(rows, layout.delimiter, path)
    _deal_into_splits(rows)
    _refuse_doubtful_angles(rows, path)
    return rows


def _cells(row: list[str], layout: Layout) -> dict[str, str]:
    return {key: row[at].strip() if at < len(row) else "" for key, at in layout.columns.items()}


def _deal_into_splits(rows: list[Row]) -> None:
    """Give each row its `part`, if a column names splits. A row that names none is in the split of its image."""
    for heading in SPLIT_HEADINGS:
        if any(role_of(cells.get(heading)) for _, cells in rows):
            of_image = {cells["image"]: cells[heading] for _, cells in rows if cells[heading]}
            for _, cells in rows:
                stated = (cells[heading] or of_image.get(cells["image"], WHOLE)).casefold()
                cells["part"] = role_of(stated) or stated
            return


def _refuse_doubtful_angles(rows: list[Row], path: Path) -> None:
    angles = {cells.get("rotation", "") for _, cells in rows}
    turned = [angle for angle in angles if angle.strip("-0.,")]
    if turned and all(re.fullmatch(r"-?[0-6][.,]\d+", angle) for angle in turned):
        message = f"the boxes are rotated by angles such as {min(turned)}, which could be degrees or radians"
        raise SsdcError("ambiguous", message, path, help="write the angles in degrees, or remove their column")


def _layout(start: str) -> Layout | None:
    lines = [line[:4096] for line in start.splitlines()[:TITLE_ROWS]]
    for delimiter in ",;\t|":
        for index, row in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True)):
            if columns := _columns(row):
                return Layout(delimiter, index + 1, columns)
            if _is_headerless(row):
                # With a number for a class too, there is no telling which column it is.
                return None if row[5].strip().isdigit() else Layout(delimiter, 0, HEADERLESS)
    return None


def _is_headerless(row: list[str]) -> bool:
    if len(row) != len(HEADERLESS) or not row[0].casefold().endswith(SUFFIXES):
        return False
    return all(re.fullmatch(r"[-\d.,]+", cell) for cell in row[1:5])


def _columns(row: list[str]) -> dict[str, int] | None:
    if len(row) < 6 or any(cell[:1].isdigit() for cell in row):
        return None
    position = {re.sub(r"\(.*\)|[^a-z0-9]", "", cell.casefold()): index for index, cell in enumerate(row)}
    found = {heading: position[heading] for heading in SPLIT_HEADINGS if heading in position}
    for key, known in HEADINGS.items():
        if present := [heading for heading in known if heading in position]:
            found[key] = position[present[0]]
    if not found.keys() >= {"image", "class", "x1", "y1"}:
        return None
    if found.keys() >= {"x2", "y2"}:
        return found
    if found.keys() >= {"w", "h"}:
        # `width` and `height` are then the box's, and not the image's.
        return {key: at for key, at in found.items() if key in ("w", "h") or at not in (found["w"], found["h"])}
    return None


def _ungroup_thousands(rows: list[Row], delimiter: str, path: Path) -> None:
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
