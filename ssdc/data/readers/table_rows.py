"""The rows of a CSV, however it was saved. A table may have millions, so they are never all held."""

import csv
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ssdc import files
from ssdc.config import limits
from ssdc.data.folder_names import role_of
from ssdc.data.images import SUFFIXES
from ssdc.data.readers.base import WHOLE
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
START_CHARACTERS = 65_536

Row = tuple[int, dict[str, str]]  # its line, and its cells by their meaning


@dataclass(frozen=True)
class Layout:
    delimiter: str
    first_row: int
    columns: dict[str, int]


class Table:
    """What takes the whole file to tell is found first, and then the rows are read one by one."""

    def __init__(self, path: Path) -> None:
        layout = find_layout(files.read_text(path, limits.LABEL_TABLE_MB)[:START_CHARACTERS])
        if not layout:
            remedy = "head the columns filename, class, xmin, ymin, xmax, ymax"
            raise SsdcError("columns", "no header names an image, a class and a box", path, help=remedy)
        self._path, self._layout = path, layout
        self._grouping_marks = self._find_grouping_marks()
        self._split_heading = next(filter(self._names_splits, SPLIT_HEADINGS), None)
        self._split_of_image = self._find_stated_splits(self._split_heading) if self._split_heading else {}
        self._refuse_doubtful_angles()

    def rows(self) -> Iterator[Row]:
        """Each has a `part` if a column names splits. A row that names none is in the split of its image."""
        for line, cells in self._rows_as_written():
            for mark, key in itertools.product(self._grouping_marks, NUMBERS):
                if GROUPED.fullmatch(cells.get(key, "")):
                    cells[key] = cells[key].replace(mark, "")
            if self._split_heading:
                stated = (cells[self._split_heading] or self._split_of_image.get(cells["image"], WHOLE)).casefold()
                cells["part"] = role_of(stated) or stated
            yield line, cells

    def _rows_as_written(self) -> Iterator[Row]:
        columns = self._layout.columns.items()
        with self._path.open(encoding="utf-8-sig") as file:
            reader = csv.reader(file, delimiter=self._layout.delimiter, skipinitialspace=True)
            try:
                for row in itertools.islice(reader, self._layout.first_row, None):
                    if any(map(str.strip, row)) and not _columns(row):  # joined files repeat their header
                        yield reader.line_num, {key: row[at].strip() if at < len(row) else "" for key, at in columns}
            except csv.Error as error:
                message = f"line {reader.line_num}: {error}"
                raise SsdcError("syntax", message, self._path, help="check its quotes") from None

    def _column(self, key: str) -> Iterator[str]:
        return (cells[key] for _, cells in self._rows_as_written()) if key in self._layout.columns else iter(())

    def _names_splits(self, heading: str) -> bool:
        return any(map(role_of, self._column(heading)))

    def _find_stated_splits(self, heading: str) -> dict[str, str]:
        return {cells["image"]: cells[heading] for _, cells in self._rows_as_written() if cells[heading]}

    def _find_grouping_marks(self) -> set[str]:
        """`1,234` or `1.234` could be over a thousand or under two. The other numbers say which mark is decimal."""
        keys = [key for key in NUMBERS if key in self._layout.columns]
        decimal: set[str] = set()
        first_doubtful: dict[str, tuple[int, str]] = {}  # by mark
        for line, cells in self._rows_as_written():
            for cell in map(cells.__getitem__, keys):
                if GROUPED.fullmatch(cell):
                    first_doubtful.setdefault(cell[-4], (line, cell))
                elif (last_mark := max(cell.rfind(","), cell.rfind("."))) >= 0:
                    decimal.add(cell[last_mark])
        if decimal:
            return first_doubtful.keys() - decimal
        for mark, (line, cell) in first_doubtful.items():
            if (mark, self._layout.delimiter) != (".", ","):
                message = f"line {line}: `{cell}` could be {cell.replace(mark, '')} or {cell.replace(mark, '.')}"
                raise SsdcError("ambiguous", message, self._path, help="save the numbers without thousands separators")
        return set()

    def _refuse_doubtful_angles(self) -> None:
        turned = {angle for angle in self._column("rotation") if angle.strip("-0.,")}
        if turned and all(re.fullmatch(r"-?[0-6][.,]\d+", angle) for angle in turned):
            message = f"the boxes are rotated by angles such as {min(turned)}, which could be degrees or radians"
            remedy = "write the angles in degrees, or remove their column"
            raise SsdcError("ambiguous", message, self._path, help=remedy)


def find_layout(start: str) -> Layout | None:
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
