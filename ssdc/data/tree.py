"""An index of the files under a dataset's root, to find things however the folders are arranged."""

import os
from collections import defaultdict
from pathlib import Path

from ssdc import runs
from ssdc.config import limits
from ssdc.data.folder_names import Place, place_of, split_named
from ssdc.data.images import SUFFIXES
from ssdc.diagnostics import SsdcError

JUNK = ("__MACOSX", "__pycache__", "node_modules")


class Tree:
    def __init__(self, root: Path, descend: bool = True) -> None:
        self.root = root
        self.dead_links: list[Path] = []
        self._depth = len(root.parts)
        self._by_suffix: dict[str, list[Path]] = defaultdict(list)
        self._subfolders: dict[Path, list[str]] = {}
        self._folder_splits: dict[tuple[str, ...], str | None] = {(): None}
        self._index(descend)
        self._images = sorted(self.files(*SUFFIXES), key=str)

    def files(self, *suffixes: str) -> list[Path]:
        return [path for suffix in suffixes for path in self._by_suffix.get(suffix, ())]

    def images(self) -> list[Path]:
        return list(self._images)

    def folders(self) -> list[Path]:
        return list(self._subfolders)

    def holds(self, path: Path) -> bool:
        return path.parts[: self._depth] == self.root.parts

    def inside(self, path: Path) -> tuple[str, ...]:
        """The parts of `path` below the root."""
        return path.parts[self._depth :] if self.holds(path) else (path.name,)

    def relative(self, path: Path) -> str:
        """`path` as a user would give it in a key."""
        return ("/".join(self.inside(path)) or ".") if self.holds(path) else str(path)

    def place_of(self, path: Path) -> Place:
        return place_of(self.inside(path)[:-1])

    def split_of(self, path: Path) -> str | None:
        """The split that a file's folders name, the nearest first."""
        return self._split_of_folder(self.inside(path)[:-1])

    def _split_of_folder(self, parts: tuple[str, ...]) -> str | None:
        if parts not in self._folder_splits:
            neighbours = self._subfolders.get(self.root.joinpath(*parts[:-1]), [])
            self._folder_splits[parts] = split_named(parts[-1], neighbours) or self._split_of_folder(parts[:-1])
        return self._folder_splits[parts]

    def _index(self, descend: bool) -> None:
        seen = set()
        for folder, subfolders, names in os.walk(self.root, followlinks=True):
            here, real = Path(folder), os.path.realpath(folder)
            if len(here.parts) - self._depth > limits.FOLDER_DEPTH:
                message = f"folders nest over {limits.FOLDER_DEPTH} deep"
                raise SsdcError("limit", message, here, help="point dataset.root nearer to the data")
            # A run's folder inside the dataset holds pictures and results that are not data.
            if real in seen or (runs.METRICS in names and here != self.root):
                subfolders.clear()
                continue
            seen.add(real)
            subfolders[:] = sorted(name for name in subfolders if descend and name[0] != "." and name not in JUNK)
            self._subfolders[here] = list(subfolders)
            for name in sorted(name for name in names if not name.startswith(".")):
                path = here / name
                if os.path.isfile(path):
                    self._by_suffix[path.suffix.lower()].append(path)
                else:
                    self.dead_links.append(path)
