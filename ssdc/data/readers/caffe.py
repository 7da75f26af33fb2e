"""Caffe SSD's list files: lines of an image and its annotation, which is XML, JSON or text."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ssdc import files
from ssdc.config import limits
from ssdc.data import text
from ssdc.data.images import SUFFIXES
from ssdc.data.readers import coco
from ssdc.data.readers.base import Splits
from ssdc.data.readers.voc import VocReader
from ssdc.data.records import Label, Picture, Record
from ssdc.diagnostics import SsdcError

PAIR = re.compile(rf'"?(.+?\.(?:{"|".join(s[1:] for s in SUFFIXES)}))[\s;,"]+(.+\.(?:xml|json|txt))"?', re.I)


class CaffeReader(VocReader):
    suffixes = (".txt",)
    numbers_names = True

    def splits(self) -> Splits:
        texts = (path for path in self.tree.files(".txt") if not self.tree.has_image(path.stem))
        return self.by_file(p for p in texts if any(PAIR.fullmatch(line.strip()) for line in text.head(p).splitlines()))

    def read(self, paths: Sequence[Path]) -> list[Record]:
        return [record for path in paths for record in self._records(path)]

    def _records(self, path: Path) -> Iterator[Record]:
        for index, line in text.lines(path):
            if len(line) > 4096 or not (pair := PAIR.fullmatch(line)):
                self.report(path, f"line {index} does not name an image and an annotation", "left the line out")
                continue
            picture = self.picture(pair[1], path)
            if not (annotation := self._find(pair[2], path)):
                yield self.background(picture)
            elif record := self._annotated(annotation, picture):
                yield self._checked(record)

    def _find(self, reference: str, source: Path) -> Path | None:
        """Lists are relative to a root that they do not name, so leading folders may be missing here."""
        parts = reference.replace("\\", "/").split("/")
        endings = ["/".join(parts[start:]) for start in range(len(parts))]
        bases = [self.tree.root, source.parent, *(path for path in self.tree.root.iterdir() if path.is_dir())]
        return next((base / ending for ending in endings for base in bases if os.path.isfile(base / ending)), None)

    def _annotated(self, path: Path, picture: Picture) -> Record | None:
        if path.suffix.lower() == ".xml":
            return self.annotation(path, picture)
        labels = []
        try:
            content = files.read_json(path, limits.LABEL_FILE_MB) if path.suffix.lower() == ".json" else None
            entries: Iterable[tuple[int, Any]] = (
                text.lines(path) if content is None else enumerate(content.get("annotation") or [], 1)
            )
            for index, entry in entries:
                try:
                    labels.append(
                        self._from_line(entry) if content is None else coco.label(entry, self.names.displayed)
                    )
                except ValueError as error:
                    self.lose_box(path, f"object {index}", error)
        except (AttributeError, TypeError):
            self.report(path, "the file is not one image's COCO annotations", "left its image out")
        except SsdcError as error:
            self.skip_file(path, error)
        else:
            return Record(picture, tuple(labels), path)
        return None

    def _from_line(self, line: str) -> Label:
        if len(values := [text.number(field) for field in text.fields(line)]) != 5:
            raise ValueError("expected a label and four corners")
        label, x1, y1, x2, y2 = values
        return Label(self.name_of(label - 1) if self.names else f"{label:g}", (x1, y1, x2, y2))

    def _checked(self, record: Record) -> Record:
        labels = [label._replace(name=self.names.displayed.get(label.name, label.name)) for label in record.labels]
        for label in labels:
            if self.names and label.name not in self.names.values():
                message = f"the class `{label.name}` is not in the label map"
                raise SsdcError(
                    "class-names", message, record.source, help="add it to the label map, or correct it here"
                )
        return replace(record, labels=tuple(labels))
