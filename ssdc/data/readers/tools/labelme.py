"""LabelMe, and the tools that write its format: a JSON file an image."""

import math
import re
from pathlib import Path
from typing import Any

from ssdc import files
from ssdc.config import limits
from ssdc.data import outlines, text
from ssdc.data.entries import Entry, Reading
from ssdc.data.readers.per_image import PerImageReader
from ssdc.data.readers.tools.drawn import NoAreaError, class_name, reading_export, reading_shape
from ssdc.data.records import Box, Label
from ssdc.diagnostics import SsdcError

# Either may come first, and hold more than the start of the file.
EARLY_KEY = re.compile(r'"(shapes|imageData)"\s*:')
OWN_KEY = re.compile(r'"(imagePath|imageData|shape_type|points)"\s*:')
WITHOUT_AREA = ("point", "points", "line", "linestrip")


class LabelMeReader(PerImageReader):
    suffixes = (".json",)

    def recognises(self, path: Path) -> bool:
        start = text.head(path).lstrip()
        return start.startswith("{") and bool(EARLY_KEY.search(start)) and text.contains(path, OWN_KEY)

    def is_emptied(self, path: Path) -> bool:
        return self.folder.pairing.has_image(path.stem) and not text.head(path).strip()

    def stated_image(self, path: Path) -> str:
        try:
            with reading_export(path, "LabelMe"):
                return str(files.read_json(path, limits.LABEL_TABLE_MB)["imagePath"])
        except SsdcError:
            return ""  # reported when it is read

    def parse(self, entries: list[Entry], reading: Reading) -> None:
        for entry in entries:
            try:
                with reading_export(entry.source, "LabelMe"):
                    _read_file(entry, reading)
            except SsdcError as error:
                reading.lose_file(entry, error)


def _read_file(entry: Entry, reading: Reading) -> None:
    content = files.read_json(entry.source, limits.LABEL_TABLE_MB)  # it may hold the whole image
    entry.size = text.size(content.get("imageHeight"), content.get("imageWidth"))
    for position, shape in enumerate(content["shapes"], 1):
        with reading_shape(entry, position, reading):
            box = _box(shape)
            entry.labels.append(Label(class_name(shape["label"]), box, text.flag(shape.get("difficult"))))


def _box(shape: dict[str, Any]) -> Box:
    kind = str(shape.get("shape_type")).casefold()
    if kind in WITHOUT_AREA:
        raise NoAreaError(kind)
    points = [(text.number(x), text.number(y)) for x, y in shape["points"]]
    if kind == "circle":
        centre, on_the_edge = points
        radius = math.dist(centre, on_the_edge)
        return outlines.around_ellipse(*centre, radius, radius)
    return outlines.around_points(points)  # a rectangle's corners come in the order of drawing
