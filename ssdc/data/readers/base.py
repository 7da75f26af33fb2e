"""What the readers share."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

from ssdc.data import names, text
from ssdc.data.images import SUFFIXES
from ssdc.data.records import Picture, Problem, Record
from ssdc.data.tree import Tree, role_of
from ssdc.diagnostics import SsdcError, count, listing

Splits = dict[str, list[Path]]  # each split's name, and the files to read for it
WHOLE = "all"


def listed_stem(line: str) -> str:
    """What a line of a list has in common with the name of its label file."""
    name = Path(line.strip().replace("\\", "/").casefold())
    return name.stem if name.suffix in (*SUFFIXES, ".xml") else name.name


class Reader:
    suffixes: ClassVar[tuple[str, ...]]  # of the files that `read` takes
    numbers_names: ClassVar[bool] = False  # a plain list of names may give their numbers

    def __init__(self, tree: Tree, names_file: Path | None = None) -> None:
        self.tree = tree
        self.problems: list[Problem] = []
        self.unreadable_boxes = 0
        self.category_ids: dict[str, int | str] = {}
        self._names_file = names_file
        self._beside: dict[Path, Picture] = {}

    def fresh(self) -> Self:
        """A reader like this one, for a trial reading whose problems do not count."""
        return type(self)(self.tree, self._names_file)

    def splits(self) -> Splits:
        """What there is to read, found cheaply. Empty if the folder is not in this format."""
        raise NotImplementedError

    def read(self, paths: Sequence[Path]) -> list[Record]:
        raise NotImplementedError

    def declared_classes(self) -> list[str]:
        """The classes in the order that the dataset gives, where it gives one."""
        return [self.names[index] for index in sorted(self.names)]

    @cached_property
    def names(self) -> names.Names:
        path = self._names_file or names.find(self.tree)
        return names.read(path, numbered=self.numbers_names) if path else names.Names()

    def name_of(self, number: float) -> str:
        """Raises ValueError for what is not a class number."""
        if number < 0 or not number.is_integer():
            raise ValueError(f"`{number:g}` is not a class number")
        if self.names and int(number) not in self.names:
            raise ValueError(f"class {number:g} has no name among the {len(self.names)} listed")
        return self.names.get(int(number), str(int(number)))

    def report(self, path: Path, problem: str, action: str) -> None:
        self.problems.append(Problem(str(path), problem, action))

    def lose_box(self, path: Path, place: str, error: Exception) -> None:
        self.unreadable_boxes += 1
        self.report(path, f"{place}: {error}", "dropped the box")

    def skip_file(self, path: Path, error: SsdcError) -> None:
        """One image's label file is broken. A limit is never passed over, though."""
        if error.code == "limit":
            raise error
        self.report(path, f"{error.message}; {error.help}", "left its image out")

    def report_unlisted(self, label_files: Iterable[Path], splits: Splits) -> None:
        lists = [path for paths in splits.values() for path in paths]
        lines = [line.strip('"') for path in lists for _, line in text.lines(path)]
        listed = {listed_stem(entry) for line in lines for entry in (line, *line.split()[:1])}
        if unlisted := [path for path in label_files if path.stem.casefold() not in listed]:
            problem = f"no split lists {count(len(unlisted), 'label file')} ({listing(path.name for path in unlisted)})"
            self.report(unlisted[0].parent, problem, "did not use them")

    def by_file(self, paths: Iterable[Path]) -> Splits:
        """A split for each file, named by the file or its folder."""
        found: Splits = {}
        for path in paths:
            name = self.tree.split_of(path, by_name=True) or path.stem
            found["/".join(self.tree.inside(path)) if name in found else name] = [path]
        return found

    def by_folder(self, paths: Iterable[Path]) -> Splits:
        """For a label file an image: a split for each folder that names one."""
        found = defaultdict(list)
        for path in paths:
            found[self.tree.split_of(path) or WHOLE].append(path)
        return dict(found)

    def picture(self, reference: str, source: Path, split: str | None = None) -> Picture:
        return Picture(self.tree.image(reference, source, split))

    def picture_beside(self, label_file: Path) -> Picture:
        """The image named like a label file, unless that is another split's image of the same name."""
        if label_file not in self._beside:
            picture = self.picture(label_file.stem, label_file)
            roles = {role_of(self.tree.split_of(path) or "") for path in (label_file, picture.path)}
            same_split = None in roles or len(roles) == 1
            self._beside[label_file] = picture if same_split else Picture(label_file.with_suffix(""))
        return self._beside[label_file]

    def unlabelled(self, records: list[Record], broken: Iterable[Path] = ()) -> Iterator[Record]:
        """Images with no labels beside those of `records` are background, unless labelling looks unfinished."""
        known = {record.picture.path for record in records} | {self.picture_beside(path).path for path in broken}
        folders = {path.parent for path in known}
        spare = [path for path in self.tree.images() if path not in known and path.parent in folders]
        if len(spare) > len(records):
            problem = f"{count(len(spare), 'image')} have no labels, which is most ({listing(p.name for p in spare)})"
            self.report(spare[0].parent, problem, "left them out; give true background images an empty label file")
            return
        for path in spare:
            yield self.background(Picture(path))

    def background(self, picture: Picture) -> Record:
        if os.path.isfile(picture.path):
            self.report(picture.path, "the image has no labels", "kept it as background")
        return Record(picture, (), picture.path)
