"""Create ML: a JSON list of images, each with boxes by their centre and size."""

import re
from pathlib import Path
from typing import Any

from ssdc import files
from ssdc.config import limits
from ssdc.data import outlines, text
from ssdc.data.entries import Entry, Reading
from ssdc.data.readers.base import Source
from ssdc.data.readers.tools.base import ExportReader
from ssdc.data.readers.tools.drawn import class_name, numbers, reading_shape
from ssdc.data.records import Label

# Apple's examples and the tools that follow them differ in these keys.
IMAGE_KEYS = ("image", "imagefilename", "imageFilename", "filename", "path")
SHAPES = re.compile(r'"annotations?"\s*:\s*\[')
COORDINATES = re.compile(r'"coordinates"\s*:\s*\{')
ONE_EMPTY_IMAGE = re.compile(r'\[\s*\{[^{}[\]]*"annotations?"\s*:\s*\[\s*\][^{}[\]]*\}\s*\]\s*')


class CreateMlReader(ExportReader):
    tool = "Create ML"
    suffixes = (".json",)

    def recognises(self, path: Path) -> bool:
        start = text.head(path).lstrip()
        if not start.startswith("[") or not SHAPES.search(start):
            return False
        return text.contains(path, COORDINATES) or bool(ONE_EMPTY_IMAGE.fullmatch(start))

    def is_emptied(self, path: Path) -> bool:
        return self.folder.pairing.has_image(path.stem) and not text.head(path).strip()

    def parse_export(self, source: Source, reading: Reading) -> list[Entry]:
        return [_entry(image, source.path, reading) for image in files.read_json(source.path, limits.LABEL_TABLE_MB)]


def _entry(image: dict[str, Any], path: Path, reading: Reading) -> Entry:
    key = next((key for key in IMAGE_KEYS if key in image), IMAGE_KEYS[0])
    entry = Entry(path, str(image[key]))
    for position, shape in enumerate(image["annotation" if "annotation" in image else "annotations"] or [], 1):
        with reading_shape(entry, position, reading):
            box = outlines.from_centre(*numbers(shape["coordinates"], "x", "y", "width", "height"))
            entry.labels.append(Label(class_name(shape["label"]), box))
    return entry
