"""Which of a dataset's class lists names a label file's classes."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ssdc.data import names, text
from ssdc.data.class_numbers import as_number
from ssdc.data.descriptions import YAML, Descriptions
from ssdc.data.folder_names import Place, shared_start
from ssdc.data.images import SUFFIXES
from ssdc.data.names import Names
from ssdc.data.tree import Tree
from ssdc.diagnostics import SsdcError, listing

LIST_NAME = re.compile(
    r".*\.(names|labels)|(_?classes|class_names|names|labels|label_?map\w*)\.(txt|prototxt|pbtxt)", re.I
)
# A `labels.txt` may hold boxes, or list images.
ROW_OF_LABELS = re.compile(rf"({'|'.join(map(re.escape, SUFFIXES))})\b|(\s-?\d*\.?\d+\b){{4}}", re.I)
TO_CHOOSE = "dataset.classes=[a,b] keeps some classes, and 'dataset.rename={old: new}' renames or merges them"


@dataclass(frozen=True)
class ClassList:
    path: Path
    home: Path  # itself, or the description that points to it
    place: Place  # of the labels that it is for
    is_described: bool


class ClassLists:
    def __init__(self, tree: Tree, descriptions: Descriptions, chosen: Path | None) -> None:
        """`chosen` is the file that `dataset.names` gives, which names every label."""
        self.tree = tree
        self._descriptions = descriptions
        self._chosen = chosen
        self._names: dict[tuple[Path, bool], Names] = {}
        self._nearest: dict[tuple[Path, bool], list[Names]] = {}

    def names_for(self, label_file: Path, numbered: bool = False, must_be_sure: bool = True) -> Names:
        """Empty if there is no list. See `names.read` for `numbered`."""
        key = label_file.parent, numbered
        if key not in self._nearest:
            self._nearest[key] = self._find(label_file, numbered) or [Names()]
        first, *others = self._nearest[key]
        rival = next((other for other in others if other != first), None)
        if must_be_sure and first.path and rival is not None:
            raise SsdcError(
                "ambiguous",
                "two class lists could name these labels, and they differ",
                label_file.parent,
                shown=[str(first.path), str(rival.path)],
                help=f"choose with dataset.names={self.tree.relative(first.path)}, or put the right one beside them",
            )
        return first

    def check_chosen(self, label_file: Path, numbered: bool, used: Collection[str]) -> None:
        """Refuse a `dataset.names` that contradicts the data's names. `used` are the classes as they are written."""
        if not self._chosen:
            return
        chosen = self.names_for(label_file, numbered, must_be_sure=False)
        known = {*chosen.values(), *chosen.displayed}
        if unlisted := sorted(name for name in used if name not in known and as_number(name) is None):
            raise _contradiction(f"the labels name their classes themselves, and this list lacks {listing(unlisted)}")
        has_numbers = any(as_number(name) is not None for name in used)
        is_datasets_own = self._chosen.suffix.lower() in (*YAML, ".data") or is_class_list(self._chosen)
        if not has_numbers or (is_datasets_own and self.tree.holds(self._chosen)):
            return
        own, *rivals = self._own_lists._find(label_file, numbered) or [Names()]
        differing = [number for number, name in own.items() if chosen.get(number) != name and as_number(name) is None]
        if differing and not rivals and own.path:
            number, own_file = differing[0], self.tree.relative(own.path)
            instead = f"`{chosen[number]}`" if number in chosen else "no such class"
            raise _contradiction(f"where the data's own {own_file} has `{own[number]}`, this list has {instead}")

    @cached_property
    def _own_lists(self) -> ClassLists:
        return ClassLists(self.tree, Descriptions(self.tree, None), None)

    def _find(self, label_file: Path, numbered: bool) -> list[Names]:
        if self._chosen and self._chosen.suffix.lower() != ".data" and (chosen := self._read(self._chosen, numbered)):
            return [chosen]
        place = self.tree.place_of(label_file)
        above = [found for length in range(len(place) + 1) for found in self._by_place.get(place[:length], ())]
        described = self._closest([found for found in above if found.is_described], label_file)
        plain = self._closest([found for found in above if not found.is_described], label_file)
        if described and plain and self._renumbers(plain[0], described[0], numbered):
            described = []
        everywhere = [found for lists in self._by_place.values() for found in lists]
        anywhere = [found for found in everywhere if found.is_described] or everywhere
        nearest = described or plain or self._closest(anywhere, label_file)
        return [self._read(found.path, numbered) for found in nearest]

    def _renumbers(self, plain: ClassList, described: ClassList, numbered: bool) -> bool:
        """Whether one folder was labelled with the dataset's classes in an order of its own."""
        if len(plain.place) <= len(described.place):
            return False
        own, general = self._read(plain.path, numbered), self._read(described.path, numbered)
        known = set(general.values())
        return any(name in known and general.get(number) != name for number, name in own.items())

    def _closest(self, lists: list[ClassList], label_file: Path) -> list[ClassList]:
        place, folders = self.tree.place_of(label_file), self.tree.inside(label_file)[:-1]

        def closeness(found: ClassList) -> tuple[int, bool, int]:
            own_folders = self.tree.inside(found.home)[:-1]
            shared = shared_start(own_folders, folders)
            return shared_start(found.place, place), shared == len(own_folders), shared

        best = max(map(closeness, lists), default=None)
        return [found for found in lists if closeness(found) == best]

    def _read(self, path: Path, numbered: bool) -> Names:
        if (path, numbered) not in self._names:
            self._names[path, numbered] = names.read(path, numbered)
        return self._names[path, numbered]

    @cached_property
    def _by_place(self) -> dict[Place, list[ClassList]]:
        lists = []
        for description in self._descriptions.all:
            stated = description.keys.get("names")
            path = self._descriptions.locate(stated, description) if isinstance(stated, str) else description.path
            if stated and path and path.is_file():
                lists.append(
                    ClassList(path, description.path, self._described_place(description.path), is_described=True)
                )
        for path in self.tree.files(".names", ".labels", ".prototxt", ".pbtxt", ".txt"):
            if is_class_list(path):
                lists.append(ClassList(path, path, self.tree.place_of(path), is_described=False))
        by_place = defaultdict(list)
        for found in lists:
            by_place[found.place].append(found)
        return by_place

    def _described_place(self, description: Path) -> Place:
        """A description in a folder without images, such as `cfg/`, is for the folder above."""
        place = self.tree.place_of(description)
        return place[: max((shared_start(place, other) for other in self._image_places), default=0)]

    @cached_property
    def _image_places(self) -> set[Place]:
        return {self.tree.place_of(path) for path in self.tree.images()}


def _contradiction(message: str) -> SsdcError:
    note = "dataset.names only gives names to class numbers that have none"
    return SsdcError("class-names", message, "dataset.names", note=note, help=f"set dataset.names=null; {TO_CHOOSE}")


def is_class_list(path: Path) -> bool:
    if not LIST_NAME.fullmatch(path.name):
        return False
    rows = [row for row in text.head(path).splitlines() if row.strip()]
    return 2 * sum(bool(ROW_OF_LABELS.search(row)) for row in rows) < len(rows)
