"""Caffe SSD's list files: lines of an image and its annotation, which is XML, JSON or text."""

import os
import re
from functools import cached_property
from pathlib import Path

from ssdc import files
from ssdc.config import limits
from ssdc.data import text
from ssdc.data.class_lists import TO_CHOOSE
from ssdc.data.class_numbers import as_number, class_number
from ssdc.data.entries import Entry, Reading
from ssdc.data.images import SUFFIXES
from ssdc.data.names import Names
from ssdc.data.readers import coco, voc
from ssdc.data.readers.base import Source, TableReader
from ssdc.data.records import Label
from ssdc.diagnostics import SsdcError

IMAGE_SUFFIX = "|".join(suffix[1:] for suffix in SUFFIXES)
PAIR = re.compile(rf'"?(.+?\.(?:{IMAGE_SUFFIX}))[\s;,"]+(.+\.(?:xml|json|txt))"?', re.I)
LONGEST_LINE = 4096


class CaffeReader(TableReader):
    suffixes = (".txt",)
    numbers_names = True

    def recognises(self, path: Path) -> bool:
        start = text.head(path).lower()
        if not any(suffix in start for suffix in SUFFIXES):  # which spares the slower pattern most files
            return False
        return any(PAIR.fullmatch(line.strip()) for line in start.splitlines())

    def parse(self, source: Source, reading: Reading) -> list[Entry]:
        path, entries = source.path, []
        for index, line in text.lines(path):
            pair = PAIR.fullmatch(line) if len(line) <= LONGEST_LINE else None
            if not pair:
                reading.report(path, f"line {index} does not name an image and an annotation", "left the line out")
                continue
            annotation = self._find(pair[2], path)
            entries.append(entry := Entry(annotation or path, pair[1]))
            if annotation:
                self._read_annotation(entry, reading)
            else:
                reading.lose_entry(entry, f"line {index}: there is no {pair[2]}")
        return entries

    def _find(self, reference: str, source: Path) -> Path | None:
        """Lists are relative to a root that they do not name, so leading folders may be missing here."""
        parts = reference.replace("\\", "/").split("/")
        for start in range(len(parts)):
            for base in (self.tree.root, source.parent, *self._top_folders):
                path = base / "/".join(parts[start:])
                if os.path.isfile(path):
                    return Path(os.path.normpath(path))
        return None

    @cached_property
    def _top_folders(self) -> list[Path]:
        return [folder for folder in self.tree.folders() if folder.parent == self.tree.root]

    def _read_annotation(self, entry: Entry, reading: Reading) -> None:
        read = {".xml": voc.read_annotation, ".json": _read_json}.get(entry.source.suffix.lower(), _read_text)
        try:
            read(entry, reading)
        except SsdcError as error:
            reading.lose_file(entry, error)
        if entry.first_class is None:
            _apply_label_map(entry, self.names_for(entry.source, must_be_sure=False))


def _read_json(entry: Entry, reading: Reading) -> None:
    content = files.read_json(entry.source, limits.LABEL_FILE_MB)
    try:
        for position, annotation in enumerate(content.get("annotation") or [], 1):
            try:
                entry.labels += coco.labels_of(annotation, {})
            except ValueError as error:
                reading.lose_box(entry, f"object {position}", error)
    except AttributeError, TypeError:
        reading.lose_entry(entry, "the file is not one image's COCO annotations")


def _read_text(entry: Entry, reading: Reading) -> None:
    entry.first_class = 1
    for index, line in text.lines(entry.source):
        try:
            values = [text.number(field) for field in text.fields(line)]
            if len(values) != 5:
                raise ValueError("expected a label and four corners")
            number, x1, y1, x2, y2 = values
            entry.labels.append(Label(class_number(number), (x1, y1, x2, y2)))
        except ValueError as error:
            reading.lose_box(entry, f"line {index}", error)


def _apply_label_map(entry: Entry, names: Names) -> None:
    entry.labels = [label._replace(name=names.displayed.get(label.name, label.name)) for label in entry.labels]
    for label in entry.labels:
        if names and label.name not in names.values() and as_number(label.name) is None:
            message = f"the class `{label.name}` is not in the label map"
            raise SsdcError("class-names", message, entry.source, help=f"add it there or correct it here; {TO_CHOOSE}")
