"""Formats with a label file for each image. Their splits come from lists of images, or from folders."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from ssdc.data import text
from ssdc.data.entries import Entry, Reading
from ssdc.data.folder_names import shared_start, split_named
from ssdc.data.pairing import Likeness, Match, folded, without_image_suffix
from ssdc.data.readers.base import WHOLE, Folder, Reader, Source, Splits
from ssdc.data.records import Picture
from ssdc.data.units import settle_units

FLAGGED = re.compile(r"(.+?)\s+-?\d+")  # a line that ends in a number, as in VOC's list for each class
LINES_TO_TELL = 20


class PerImageReader(Reader):
    def __init__(self, folder: Folder) -> None:
        super().__init__(folder)
        self._lists: dict[Path, list[Path | Match]] = {}
        self._under: dict[Path, list[Path]] = {}

    def parse(self, entries: list[Entry], reading: Reading) -> None:
        """Fill in the entries of one folder, each from its `source`."""
        raise NotImplementedError

    def stated_image(self, path: Path) -> str:
        """The image that a label file names inside itself, if it does."""
        return ""

    def stated_splits(self) -> Splits:
        """Those that a file of the format's own gives."""
        return {}

    def splits(self) -> Splits:
        if not self.label_files:
            return {}
        if stated := self.stated_splits():
            return stated
        lists, folders = self._splits_by_list(), self.splits_by_folder()
        return folders if len(folders) > len(lists) else lists

    def splits_by_folder(self) -> Splits:
        found = defaultdict(list)
        for path, match in self._matches.items():
            of_image = self.tree.split_of(match.image) if match.image else None
            found[self.tree.split_of(path) or of_image or WHOLE].append(Source(path))
        return dict(found)

    def sources_at(self, path: Path) -> list[Source]:
        if path.is_dir():
            return [Source(path)] if self._label_files_under(path) else []
        return [Source(path)] if path in self._matches or self.is_list(path) else []

    def covered_by(self, sources: Sequence[Source]) -> set[Source]:
        return {Source(item) for item in self._expand(sources) if isinstance(item, Path)}

    def labelled_images(self, source: Source) -> set[Path]:
        match = self._matches[source.path]
        return {match.image or match.path()}

    def collect(self, sources: Sequence[Source], reading: Reading) -> None:
        items = self._expand(sources)
        entries = [Entry(item, picture=Picture(match.path())) for item, match in self._pair(items)]
        by_folder = defaultdict(list)
        for entry in entries:
            by_folder[entry.source.parent].append(entry)
        for folder, group in by_folder.items():
            self.parse(group, reading)
            settle_units(group, self.unit, folder, reading)
        reading.entries += entries
        reading.listed_images = [item.path() for item in items if isinstance(item, Match)]

        own_files = {source.path for source in sources}
        folders = [path for path in own_files if path not in self._matches and path.is_dir()]
        beside = self.images_beside([entry for entry in entries if entry.source in own_files])
        within = [image for folder in folders for image in self._images_meant_by(folder)]
        reading.nearby_images = list(dict.fromkeys(beside + within))

    def is_list(self, path: Path) -> bool:
        """Whether a file names images, one a line."""
        if path.suffix.lower() != ".txt" or not self.label_files:
            return False
        names = [_last_part(self._reference_in(line)) for line in text.head(path).splitlines()[:LINES_TO_TELL]]
        return any(map(self._is_known, names))

    def _splits_by_list(self) -> Splits:
        texts = [path for path in self.tree.files(".txt") if path not in self._matches and not _is_for_other_task(path)]
        stems = defaultdict(list)
        for path in texts:
            stems[path.parent].append(path.stem)
        found = defaultdict(list)
        for path in texts:
            if (name := split_named(path.stem, stems[path.parent])) and self.is_list(path):
                found[name].append(Source(path))
        # `train_small.txt` is not a part of the `train.txt` beside it.
        exact = {name: [s for s in lists if s.path.stem.casefold() == name] for name, lists in found.items()}
        return {name: exact[name] or lists for name, lists in found.items()}

    def _expand(self, sources: Sequence[Source]) -> list[Path | Match]:
        """The label files of `sources`, and the images that a list names and that have none."""
        items: list[Path | Match] = []
        for path in (source.path for source in sources):
            if path in self._matches:
                items += [] if self._matches[path].outdone else [path]
            elif path.is_dir():
                items += self._label_files_under(path)
            else:
                items += self._listed_in(path)
        return items

    def _pair(self, items: list[Path | Match]) -> list[tuple[Path, Match]]:
        paths = [item for item in items if isinstance(item, Path)]
        # Labels such as `labels_v2/` lose to `labels/`, unless they are asked for.
        outdone = [path for path in paths if self._matches[path].outdone]
        asked_for = self.folder.pairing.match_label_files(outdone, self.stated_image)
        return [(path, asked_for.get(path) or self._matches[path]) for path in paths]

    def _label_files_under(self, folder: Path) -> list[Path]:
        """Those of the images in a folder, or if it has none, those that lie in it."""
        depth = len(folder.parts)

        def is_under(path: Path | None) -> bool:
            return path is not None and path.parts[:depth] == folder.parts

        if folder not in self._under:
            of_images = [path for path, match in self._matches.items() if is_under(match.image)]
            self._under[folder] = of_images or [path for path in self._matches if is_under(path)]
        return self._under[folder]

    def _images_meant_by(self, folder: Path) -> list[Path]:
        """A folder with no labels of its own is all background. In any other, masks and the like may lie apart."""
        matches = [self._matches[path] for path in self._label_files_under(folder)]
        if not matches:
            return [image for image in self.tree.images() if image.is_relative_to(folder)]
        folders = {match.image.parent for match in matches if match.image}
        return [image for image in self.tree.images() if image.parent in folders]

    def _listed_in(self, path: Path) -> list[Path | Match]:
        if path not in self._lists:
            references = [self._reference_in(line) for _, line in text.lines(path)]
            matches = self.folder.pairing.match_references(references, path, self.split_named_by(path, ()))
            listed: list[Path | Match] = []
            for match in matches:
                listed += self._labels_of(match) or [match]
            self._lists[path] = listed
        return self._lists[path]

    def _labels_of(self, match: Match) -> list[Path]:
        if match.tied_with:  # the label file may know which
            own = self._by_image.get(match.tied_with, []) + self._by_image.get(match.image or match.tied_with, [])
            if len(own) == 1:
                return own
        if match.image:
            return self._by_image.get(match.path(), [])
        # A list may name the label file, whose image is missing or is named otherwise.
        namesakes = self._by_stem.get(folded(without_image_suffix(match.claim.name)), [])
        unpaired = [path for path in namesakes if self._matches[path].likeness <= Likeness.STATED_INSIDE]
        unpaired.sort(key=lambda path: shared_start(path.parts, match.claim.source.parts), reverse=True)
        return unpaired[:1]

    def _reference_in(self, line: str) -> str:
        reference = line.strip().strip('"')
        if not self._is_known(_last_part(reference)) and (flagged := FLAGGED.fullmatch(reference)):
            reference = flagged[1]
        # A line that holds an image and then its label file is Caffe's.
        if reference.casefold().endswith(self.suffixes) and len(re.split(r"\.\w{3,4}\s", reference)) == 1:
            reference = reference.rpartition(".")[0]
        return reference

    def _is_known(self, name: str) -> bool:
        return self.folder.pairing.has_image(name) or folded(without_image_suffix(name)) in self._by_stem

    @cached_property
    def _matches(self) -> dict[Path, Match]:
        return self.folder.pairing.match_label_files(self.label_files, self.stated_image)

    @cached_property
    def _by_image(self) -> dict[Path, list[Path]]:
        found = defaultdict(list)
        for path, match in self._matches.items():
            if match.image:
                found[match.image].append(path)
        return dict(found)

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in self.label_files:
            found[folded(without_image_suffix(path.stem))].append(path)
        return dict(found)


def _last_part(reference: str) -> str:
    return reference.replace("\\", "/").rpartition("/")[2]


def _is_for_other_task(path: Path) -> bool:
    """Such as VOC's ImageSets/Segmentation/train.txt."""
    return path.parent.parent.name.casefold() == "imagesets" and path.parent.name.casefold() != "main"
