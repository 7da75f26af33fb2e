"""YOLO: a text file an image, in Ultralytics' or Darknet's layout."""

import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from ssdc.config import limits
from ssdc.data import text
from ssdc.data.class_lists import is_class_list
from ssdc.data.class_numbers import class_number
from ssdc.data.descriptions import Description
from ssdc.data.entries import Entry, Reading
from ssdc.data.folder_names import role_of
from ssdc.data.images import SUFFIXES
from ssdc.data.readers import yolo_rows
from ssdc.data.readers.base import WHOLE, Source, Splits
from ssdc.data.readers.per_image import PerImageReader
from ssdc.data.records import Label, Problem
from ssdc.data.units import Unit
from ssdc.diagnostics import SsdcError

LABEL_LINE = re.compile(r'^[ \t"]*\d+([.,]0*)?([ \t\xa0;,"]+[-+\d.,eE]*\d){4}', re.M)


class YoloReader(PerImageReader):
    suffixes = (".txt",)
    unit = Unit.FRACTIONS

    def recognises(self, path: Path) -> bool:
        return bool(LABEL_LINE.search(text.head(path)))

    @cached_property
    def label_files(self) -> list[Path]:
        """Any text may hold numbers, and a label file may be empty or broken, so its folder has a say."""
        paths = self.tree.files(*self.suffixes)
        with_rows = set(filter(self.recognises, paths))
        with_image = {path for path in paths if self.folder.pairing.has_image(path.stem)}

        def is_under_labels(path: Path) -> bool:
            return "labels" in map(str.casefold, self.tree.inside(path))

        folders = {path.parent for path in with_rows if path in with_image or is_under_labels(path)}

        def is_label_file(path: Path) -> bool:
            if path in with_rows:
                return path.parent in folders
            if path not in with_image or is_class_list(path):
                return False
            start = text.head(path).strip()
            return not start or (path.parent in folders and not start.split()[0].casefold().endswith(SUFFIXES))

        return list(filter(is_label_file, paths)) if folders else []

    def stated_splits(self) -> Splits:
        """From data.yaml or obj.data. Datasets that lie side by side, each with its own, are joined."""
        describing = [description for description in self.folder.descriptions.all if description.stated_splits()]
        depth = min((len(description.path.parts) for description in describing), default=0)
        by_folder: dict[Path, Splits] = {}
        for description in (found for found in describing if len(found.path.parts) == depth):
            splits = self._splits_in(description)
            if by_folder.setdefault(description.path.parent, splits) != splits:
                remedy = f"choose with dataset.names={self.tree.relative(description.path)}"
                message = "two files describe this dataset, and their splits differ"
                raise SsdcError("ambiguous", message, description.path.parent, help=remedy)
        joined: dict[str, list[Source]] = defaultdict(list)
        for splits in by_folder.values():
            for role, sources in splits.items():
                joined[role] += sources
        return dict(joined)

    def parse(self, entries: list[Entry], reading: Reading) -> None:
        rows = [(entry, *row) for entry in entries for row in _rows_of(entry, reading)]
        boxes_in = yolo_rows.choose_reading([values for *_, values in rows], self._has_keypoints, entries[0].source)
        for entry, line, number, values in rows:
            try:
                entry.labels += [Label(class_number(found), box) for found, box in boxes_in(number, values)]
            except ValueError as error:
                reading.lose_box(entry, f"line {line}", error)

    @cached_property
    def _has_keypoints(self) -> bool:
        return any("kpt_shape" in description.keys for description in self.folder.descriptions.all)

    def _splits_in(self, description: Description) -> Splits:
        found: Splits = {}
        not_found = []
        for key, paths in description.stated_splits().items():
            role = role_of(key) or key
            located = {stated: self._locate(stated, description) for stated in paths}
            sources = [Source(path) for path in located.values() if path]
            if self.covered_by(sources):
                found[role] = sources
            elif role != "test":  # which is often stated and left out
                not_found.append(role)
            for stated in (stated for stated, path in located.items() if not path and role != "test"):
                problem = f"`{key}` names {stated}, which is not there"
                self.problems.append(Problem(str(description.path), problem, "went on without it"))
        if not found:
            return {}
        taken = self.covered_by([source for sources in found.values() for source in sources])
        for name, sources in self.splits_by_folder().items():
            folders_role = "train" if name == WHOLE else role_of(name)
            rest = [source for source in sources if source not in taken]
            if folders_role and folders_role in not_found and rest:
                found.setdefault(folders_role, rest)
        return found

    def _locate(self, stated: str, description: Description) -> Path | None:
        path = self.folder.descriptions.locate(stated, description)
        if path and path.is_dir() and not self.tree.holds(path):
            remedy = "point dataset.root at a folder that holds both, or link to it from inside"
            raise SsdcError("outside", f"`{stated}` lies outside dataset.root", description.path, help=remedy)
        return path


def _rows_of(entry: Entry, reading: Reading) -> list[tuple[int, float, list[float]]]:
    """Each row's line, class and other numbers."""
    entry.first_class = 0
    try:
        lines = text.lines(entry.source, limits.LABEL_FILE_MB)
    except SsdcError as error:
        reading.lose_file(entry, error)
        return []
    rows = []
    for index, line in lines:
        try:
            values = [text.number(field) for field in text.fields(line)]
            if len(values) < 5:
                raise ValueError("expected a class, a centre and a size")
            rows.append((index, values[0], values[1:]))
        except ValueError as error:
            reading.lose_box(entry, f"line {index}", error)
    return rows
