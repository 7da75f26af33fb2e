"""The labels that a dataset offers, in every format, and what a name in `dataset.train` or `dataset.val` means."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ssdc.data import archives
from ssdc.data.entries import Reading
from ssdc.data.folder_names import place_of, role_of
from ssdc.data.images import SUFFIXES
from ssdc.data.readers import READERS
from ssdc.data.readers.base import Folder, Reader, Source, TableReader
from ssdc.data.readers.tools.base import ExportReader
from ssdc.data.tree import Tree
from ssdc.diagnostics import SsdcError, count, suggest


@dataclass(frozen=True)
class Offer:
    """Labels in one format that could serve as a split."""

    name: str
    format: str
    reader: Reader
    sources: tuple[Source, ...]

    @property
    def word(self) -> str:
        """Its name, without the file that sets it apart from another of that name."""
        return self.name.rpartition(":")[2]

    @property
    def role(self) -> str | None:
        return role_of(self.word)

    @cached_property
    def covered(self) -> set[Source]:
        return self.reader.covered_by(self.sources)

    def read(self) -> Reading:
        return self.reader.read(self.sources)


class Catalogue:
    def __init__(self, tree: Tree, format: str, names_file: Path | None) -> None:
        self.tree = tree
        self.format = format
        self._names_file = names_file
        folder = Folder(tree, names_file)
        self.readers = {key: reader(folder) for key, reader in READERS.items()}

    @cached_property
    def offers(self) -> list[Offer]:
        """The splits that the dataset itself has."""
        return [
            Offer(name, format, reader, tuple(sources))
            for format, reader in self.readers.items()
            if self.format in ("auto", format)
            for name, sources in reader.splits().items()
        ]

    def key_for(self, offer: Offer) -> str:
        """What names this offer and no other."""
        formats = {other.format for other in self.offers if other.name == offer.name}
        return offer.name if formats == {offer.format} else f"{offer.format}:{offer.name}"

    def parts_of(self, name: str) -> list[str]:
        """`train+val` joins two splits."""
        is_one = "+" not in name or self._path(name) or any(offer.name == name for offer in self.offers)
        return [name] if is_one else [part.strip() for part in name.split("+")]

    def offers_named(self, name: str, key: str) -> list[Offer]:
        """What a split's name, a file or a folder could mean. `voc:NAME` allows one format."""
        format, _, rest = name.partition(":")
        if format in self.readers and rest:
            found = [offer for offer in self.offers_named(rest, key) if offer.format == format]
        else:
            found = self._splits_named(name) or self._offers_at(name) or self._splits_like(name)
        if not found:
            known = dict.fromkeys(offer.name for offer in self.offers)
            message = f"there is no split or file `{name}`"
            raise SsdcError("unknown-split", message, key, help=suggest(name, known, key + "={}"))
        return found

    def no_labels(self, folder: Path) -> SsdcError:
        kind = "labels" if self.format == "auto" else f"{self.format} labels"
        images = [path for path in self.tree.images() if path.is_relative_to(folder)]
        return SsdcError(
            "no-labels",
            f"found {count(len(images), 'image')} and no {kind}",
            folder,
            shown=list(self._near_misses()),
            note="ssdc reads VOC XML, COCO JSON, YOLO text, CSV, MXNet .lst and .rec, Caffe list files, "
            "and the exports of CVAT, LabelMe, Label Studio, Create ML, VIA and SageMaker",
            help=archives.remedy(self.tree)
            or "point dataset.root at the folder that holds both the images and their labels; "
            "if there are no labels yet, docs/tutorial.md shows how to make them",
        )

    def _splits_named(self, name: str) -> list[Offer]:
        if Path(name).suffix and (path := self._path(name)) and path.is_file():
            return []
        wanted = name.casefold()
        by_name = [offer for offer in self.offers if offer.name.casefold() == wanted]
        of_one_file = [offer for offer in self.offers if len(offer.sources) == 1]
        return by_name or [offer for offer in of_one_file if offer.sources[0].path.stem.casefold() == wanted]

    def _splits_like(self, name: str) -> list[Offer]:
        """`val` may mean `valid`, and `train` the labels of a dataset that names no split."""
        role = role_of(name)
        if not role or name.casefold() == "trainval":
            return []
        if role == "train" and not any(offer.role for offer in self.offers):
            return self.offers
        return [offer for offer in self.offers if offer.role == role and offer.word.casefold() != "trainval"]

    def _offers_at(self, name: str) -> list[Offer]:
        path = self._path(name)
        if path is None:
            return []
        archives.refuse(path)
        if not self.tree.holds(path) and (home := _home_of(path)) and home != self.tree.root:
            other = Catalogue(Tree(home), self.format, self._names_file)
            if other.tree.images() or path.is_dir():
                return other._offers_within(path, name)
        return self._offers_within(path, name)

    def _offers_within(self, path: Path, name: str) -> list[Offer]:
        found = [
            Offer(name, format, reader, tuple(sources))
            for format, reader in self.readers.items()
            if (sources := reader.sources_at(path))
        ]
        if found:
            return [offer for offer in found if offer.format == self.format] or found
        if path.is_dir():
            raise self.no_labels(path)
        # The reader of such files says best what is wrong with this one.
        for format, reader in self._table_readers():
            if path.suffix.lower() in reader.suffixes:
                return [Offer(name, format, reader, (Source(path),))]
        message = "this is neither a label file nor a list of images"
        raise SsdcError("no-labels", message, path, help="name a split, a label file or a folder")

    def _path(self, name: str) -> Path | None:
        return find_path(name, self.tree.root) if name else None

    def _table_readers(self) -> list[tuple[str, Reader]]:
        return [(format, reader) for format, reader in self.readers.items() if isinstance(reader, TableReader)]

    def _near_misses(self) -> Iterator[str]:
        """Why a table that might be labels was passed over."""
        for format, reader in self._table_readers():
            # A file that is in no format would otherwise be explained once for every tool.
            is_likely = self.format == "auto" and not isinstance(reader, ExportReader)
            if (is_likely or self.format == format) and ".txt" not in reader.suffixes:
                for path in self.tree.files(*reader.suffixes)[:2]:
                    try:
                        reader.read([Source(path)])
                    except SsdcError as error:
                        yield f"{path.name}: {error.message}; {error.help}"


def find_path(name: str, root: Path) -> Path | None:
    """A path as the user gives it: from the dataset's root, or else from the working directory."""
    for base in (root, Path.cwd()):
        path = os.path.normpath(base / os.path.expanduser(name))
        if os.path.exists(path):
            return Path(path)
    return None


def folder_of(label_file: Path) -> Path:
    """The dataset's folder, for a label file that is named by itself."""
    folder = label_file.parent
    return folder.parent if folder.name.casefold() == "annotations" else folder


def _home_of(path: Path) -> Path | None:
    """The folder of another dataset that `path` is part of. None for a file with no images near it."""
    if path.is_dir():
        # `images/train` has its labels in `labels/train`.
        above = (folder.parent for folder in (path, path.parent) if folder.name.casefold() in ("images", "labels"))
        return next(above, path)
    home = folder_of(path)
    for entry in home.iterdir():
        holds_content = entry.is_dir() and (not place_of((entry.name,)) or role_of(entry.name))
        if holds_content or entry.suffix.lower() in SUFFIXES:
            return home
    return None
