"""YOLO: a text file an image, in Ultralytics' or Darknet's layout."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from ssdc.config import limits, yaml_files
from ssdc.data import names, text
from ssdc.data.images import SUFFIXES
from ssdc.data.readers.base import Reader, Splits
from ssdc.data.records import Box, Label, Picture, Record
from ssdc.data.tree import role_of
from ssdc.diagnostics import SsdcError

LABEL_LINE = re.compile(r'^[\s"]*\d+([.,]0*)?([\s;,"]+[-+\d.,eE]*\d){4}', re.M)


class YoloReader(Reader):
    suffixes = (".txt",)

    def splits(self) -> Splits:
        if not any(LABEL_LINE.search(text.head(path)) for path in self._label_files):
            return {}
        lists = {path.stem: [path] for path in self.tree.files(".txt") if role_of(path.stem) and self._is_list(path)}
        by_folder = self.by_folder(self._label_files)
        splits = self._stated_splits() or (by_folder if len(by_folder) > len(lists) else lists)
        read = {path for paths in splits.values() for path in paths}
        listing = {name: paths for name, paths in splits.items() if self._is_list(paths[0])}
        self.report_unlisted([path for path in self._label_files if path not in read], listing)
        return splits

    def read(self, paths: Sequence[Path]) -> list[Record]:
        if all(map(self._is_list, paths)):
            label_of = {self.picture_beside(path).path: path for path in self._label_files}
            pictures = [self.picture(line, path, path.stem) for path in paths for _, line in text.lines(path)]
            found = [
                self._record(label_of[picture.path], picture) if picture.path in label_of else self.background(picture)
                for picture in pictures
            ]
            return [record for record in found if record]
        parsed = {path: self._record(path, self.picture_beside(path)) for path in paths}
        records = [record for record in parsed.values() if record]
        return [*records, *self.unlabelled(records, [path for path in self._label_files if not parsed.get(path)])]

    @cached_property
    def _label_files(self) -> list[Path]:
        return [
            path
            for path in self.tree.files(".txt")
            if self.tree.has_image(path.stem)
            or (not names.NAME_FILES.fullmatch(path.name) and "labels" in map(str.casefold, self.tree.inside(path)))
        ]

    @cached_property
    def _description(self) -> dict[str, object]:
        """Ultralytics' data.yaml, or Darknet's obj.data."""
        path = self._names_file or names.find(self.tree)
        if path and path.suffix.lower() in (".yaml", ".yml"):
            return yaml_files.load(path, as_text=True)
        pairs = (line.partition("=") for data in self.tree.files(".data")[:1] for _, line in text.lines(data))
        return {key.strip(): value.strip() for key, _, value in pairs}

    def _stated_splits(self) -> Splits:
        found = {}
        for role, stated in self._description.items():
            if role_of(role) and stated:
                entries = stated if isinstance(stated, list) else [stated]
                found[role] = [path for entry in entries for path in self._files_under(str(entry))]
        usable = {role: paths for role, paths in found.items() if paths}
        return usable if "train" in usable else {}

    def _files_under(self, stated: str) -> Iterator[Path]:
        """Stated paths are often wrong at the start, so the longest ending that exists here is taken."""
        parts = [part.casefold() for part in re.split(r"[/\\]", stated) if part not in ("", ".", "..")]
        is_list = stated.casefold().endswith(".txt")
        places = {
            path: "/".join(["", *self.tree.inside(path if is_list else self.picture_beside(path).path), ""]).casefold()
            for path in (self.tree.files(".txt") if is_list else self._label_files)
        }
        # A lone `images` would match every split.
        for start in range(max(1, len(parts) - (parts[-1:] == ["images"]))):
            ending = "/".join(["", *parts[start:], ""])
            if matching := [path for path, place in places.items() if ending in place]:
                yield from matching
                return

    def _is_list(self, path: Path) -> bool:
        return any(line.strip().casefold().endswith(SUFFIXES) for line in text.head(path).splitlines())

    def _record(self, path: Path, picture: Picture) -> Record | None:
        try:
            lines = text.lines(path, limits.LABEL_FILE_MB)
        except SsdcError as error:
            self.skip_file(path, error)
            return None
        labels = []
        for index, line in lines:
            try:
                number, *values = map(text.number, text.fields(line))
                labels.append(Label(self.name_of(number), self._box(values)))
            except ValueError as error:
                self.lose_box(path, f"line {index}", error)
        return Record(picture, tuple(labels), path, fractional=True)

    def _box(self, values: list[float]) -> Box:
        if len(values) < 4:
            raise ValueError("expected a class, a centre and a size")
        if len(values) >= 6 and len(values) % 2 == 0 and "kpt_shape" not in self._description:
            xs, ys = values[::2], values[1::2]  # a polygon
            return min(xs), min(ys), max(xs), max(ys)
        x, y, width, height = values[:4]
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2
