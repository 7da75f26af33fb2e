"""What the readers share. A reader only recognises and parses its files: pairing, names and units are done for it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import ClassVar, NamedTuple

from ssdc.data import class_numbers
from ssdc.data.class_lists import ClassLists
from ssdc.data.descriptions import Descriptions
from ssdc.data.entries import Entry, Reading
from ssdc.data.folder_names import split_named
from ssdc.data.names import Names
from ssdc.data.pairing import Pairing
from ssdc.data.records import Picture, Problem
from ssdc.data.tree import Tree
from ssdc.data.units import Unit, settle_units

WHOLE = "all"  # the name of labels that are in no split
NOT_CLASSES = ("__ignore__", "_background_")  # with which LabelMe's lists begin


class Source(NamedTuple):
    """Something to read: a label file, a list of images, a folder, or the part of a table that is in one split."""

    path: Path
    part: str | None = None


Splits = dict[str, list[Source]]


class Folder:
    """A dataset's folder, as every reader sees it."""

    def __init__(self, tree: Tree, names_file: Path | None) -> None:
        self.tree = tree
        self.pairing = Pairing(tree)
        self.descriptions = Descriptions(tree, names_file)
        self.class_lists = ClassLists(tree, self.descriptions, names_file)


class Reader:
    suffixes: ClassVar[tuple[str, ...]]  # of its label files
    unit: ClassVar[Unit] = Unit.PIXELS
    numbers_names: ClassVar[bool] = False  # a plain list of names may give their numbers

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.tree = folder.tree
        self.problems: list[Problem] = []  # met in finding the splits

    def recognises(self, path: Path) -> bool:
        """Whether a file with one of its suffixes is in this format, told cheaply."""
        raise NotImplementedError

    def splits(self) -> Splits:
        """What there is to read. Empty if the folder holds nothing in this format."""
        raise NotImplementedError

    def sources_at(self, path: Path) -> list[Source]:
        """What it can read of a file or folder that the user names."""
        raise NotImplementedError

    def covered_by(self, sources: Sequence[Source]) -> set[Source]:
        """Those of `every_source` that reading `sources` uses."""
        raise NotImplementedError

    def labelled_images(self, source: Source) -> set[Path]:
        """The images that one of `every_source` has labels for."""
        raise NotImplementedError

    def collect(self, sources: Sequence[Source], reading: Reading) -> None:
        """Add the entries of `sources` to `reading`, each with its picture and unit."""
        raise NotImplementedError

    @cached_property
    def label_files(self) -> list[Path]:
        """With the emptied files among them, whose images are not to pass for background or go unmentioned."""
        paths = self.tree.files(*self.suffixes)
        sound = set(filter(self.recognises, paths))
        return [path for path in paths if path in sound or self.is_emptied(path)] if sound else []

    def is_emptied(self, path: Path) -> bool:
        """Whether a file that it does not recognise was one image's labels, in a format that has such files."""
        return False

    def every_source(self) -> list[Source]:
        return [Source(path) for path in self.label_files]

    def read(self, sources: Sequence[Source]) -> Reading:
        reading = Reading()
        self.collect(sources, reading)
        reading.report_shapes_without_area()
        self._name_classes(reading)
        for entry in reading.entries:
            if entry.lost_boxes and not entry.labels and not entry.left_out:
                reading.lose_entry(entry, f"no box{_of_image(entry)} could be read")
        return reading

    def names_for(self, path: Path, must_be_sure: bool = True) -> Names:
        return self.folder.class_lists.names_for(path, self.numbers_names, must_be_sure)

    def split_named_by(self, path: Path, neighbours: Iterable[Path]) -> str | None:
        """The split that a table's or list's own name gives, or else its folders."""
        stems = (other.stem for other in neighbours if other.parent == path.parent)
        return split_named(path.stem, stems) or self.tree.split_of(path)

    def images_beside(self, entries: list[Entry]) -> list[Path]:
        folders = {entry.picture.path.parent for entry in entries if entry.picture}
        return [path for path in self.tree.images() if path.parent in folders]

    def _name_classes(self, reading: Reading) -> None:
        listed = []
        for names, entries in self._by_class_list(reading.entries):
            self.folder.class_lists.check_chosen(entries[0].source, self.numbers_names, _classes_of(entries))
            class_numbers.name_numbers(entries, names, cache(partial(self._numbers_in_use, names)), reading)
            if not _classes_of(entries).isdisjoint(names.values()):
                listed += [name for name in names.in_order() if name not in NOT_CLASSES]
        reading.classes = list(reading.category_ids) or listed or reading.classes

    def _by_class_list(self, entries: list[Entry]) -> list[tuple[Names, list[Entry]]]:
        by_folder = defaultdict(list)
        for entry in entries:
            by_folder[entry.source.parent].append(entry)
        groups: dict[Path | None, tuple[Names, list[Entry]]] = {}
        for group in by_folder.values():
            if names := self.names_for(group[0].source, must_be_sure=bool(class_numbers.numbers_of(group))):
                groups.setdefault(names.path, (names, []))[1].extend(group)
        return list(groups.values())

    def _numbers_in_use(self, names: Names) -> set[int]:
        """Of every split, so that each is named alike whichever are read."""
        everything = Reading()
        sources = [source for source in self.every_source() if self.names_for(source.path, False) is names]
        self.collect(sources, everything)
        return class_numbers.numbers_of(everything.entries)


class TableReader(Reader):
    """For a format whose files each hold the labels of many images."""

    lists_every_image: ClassVar[bool] = True  # those with no boxes too

    def __init__(self, folder: Folder) -> None:
        super().__init__(folder)
        self._parts_of = cache(self.parts_of)

    def parse(self, source: Source, reading: Reading) -> list[Entry]:
        """An entry for each image, with its `reference` or its `picture`."""
        raise NotImplementedError

    def parts_of(self, path: Path) -> list[str]:
        """The splits that the file itself deals its images into."""
        return []

    def every_source(self) -> list[Source]:
        return [source for path in self.label_files for source in self._sources_in(path)]

    def splits(self) -> Splits:
        return self.splits_of(self.every_source())

    def splits_of(self, sources: list[Source]) -> Splits:
        """A split for each. A second of one name has its file's path before that, as in `more/train.csv:train`."""
        found: Splits = {}
        for source in sources:
            name = self.split_of(source) or source.path.stem
            if name in found:
                name = f"{self.tree.relative(source.path)}:{name}"
            found[name] = [source]
        return found

    def split_of(self, source: Source) -> str | None:
        return source.part or self.split_named_by(source.path, self.label_files)

    def sources_at(self, path: Path) -> list[Source]:
        if path.is_dir():
            return [source for source in self.every_source() if source.path.is_relative_to(path)]
        return self._sources_in(path) if path.suffix.lower() in self.suffixes and self.recognises(path) else []

    def covered_by(self, sources: Sequence[Source]) -> set[Source]:
        return set(sources)

    def labelled_images(self, source: Source) -> set[Path]:
        reading = Reading()
        self.collect([source], reading)
        return {entry.picture.path for entry in reading.entries if entry.picture and (entry.labels or entry.lost_boxes)}

    def collect(self, sources: Sequence[Source], reading: Reading) -> None:
        for source in sources:
            entries = self.parse(source, reading)
            unpaired = [entry for entry in entries if not entry.picture]
            references = [entry.reference for entry in unpaired]
            matches = self.folder.pairing.match_references(references, source.path, self.split_of(source))
            for entry, match in zip(unpaired, matches, strict=True):
                entry.picture = Picture(match.path())
            settle_units(entries, self.unit, source.path, reading)
            for entry in entries:
                if entry.may_be_unlabelled and entry.picture:
                    reading.nearby_images.append(entry.picture.path)
                else:
                    reading.entries.append(entry)
        # With several tables there is no telling which split an unlisted image is in.
        if not self.lists_every_image and len(self.every_source()) == 1:
            reading.nearby_images = self.images_beside(reading.entries)

    def _sources_in(self, path: Path) -> list[Source]:
        return [Source(path, part) for part in self._parts_of(path)] or [Source(path)]


def _classes_of(entries: list[Entry]) -> set[str]:
    return {label.name for entry in entries for label in entry.labels}


def _of_image(entry: Entry) -> str:
    return f" of {entry.reference}" if entry.reference else ""
