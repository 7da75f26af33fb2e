"""An index of the files under a dataset's root, to find things however the folders are arranged."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from ssdc import runs
from ssdc.config import limits
from ssdc.data.images import SUFFIXES
from ssdc.diagnostics import SsdcError

ROLES = {
    **dict.fromkeys(("train", "training", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
JUNK = ("__MACOSX", "__pycache__", "node_modules")


@cache
def split_word(name: str) -> str | None:
    """The word that names a split in a file's or folder's name: `val2017` in `instances_val2017`."""
    return next((word for word in re.findall(r"[a-z]+\d*", name.casefold())[::-1] if role_of(word)), None)


def role_of(split: str) -> str | None:
    return ROLES.get(split.casefold().rstrip("0123456789"))


class Tree:
    def __init__(self, root: Path, descend: bool = True) -> None:
        self.root = root
        self._depth = len(root.parts)
        self._by_suffix: dict[str, list[Path]] = defaultdict(list)
        self._images: dict[str, list[Path]] = defaultdict(list)
        seen = set()
        for folder, subfolders, names in os.walk(root, followlinks=True):
            here, real = Path(folder), os.path.realpath(folder)
            if len(here.parts) - self._depth > limits.FOLDER_DEPTH:
                message = f"folders nest over {limits.FOLDER_DEPTH} deep"
                raise SsdcError("limit", message, here, help="point dataset.root nearer to the data")
            # A run's folder inside the dataset holds pictures and results that are not data.
            if real in seen or (runs.METRICS in names and here != root):
                subfolders.clear()
                continue
            seen.add(real)
            subfolders[:] = sorted(name for name in subfolders if descend and name[0] != "." and name not in JUNK)
            for name in sorted(name for name in names if not name.startswith(".")):
                stem, suffix = os.path.splitext(name.casefold())
                self._by_suffix[suffix].append(path := here / name)
                if suffix in SUFFIXES:
                    self._images[stem].append(path)

    def files(self, *suffixes: str) -> list[Path]:
        return [path for suffix in suffixes for path in self._by_suffix.get(suffix, ())]

    def images(self) -> list[Path]:
        return sorted(self.files(*SUFFIXES), key=str)

    def has_image(self, stem: str) -> bool:
        return stem.casefold() in self._images

    def inside(self, path: Path) -> tuple[str, ...]:
        """The parts of `path` below the root."""
        return path.parts[self._depth :] if path.parts[: self._depth] == self.root.parts else (path.name,)

    def split_of(self, path: Path, by_name: bool = False) -> str | None:
        """The split that a file's folders name, or `by_name` the file's own name first."""
        *folders, name = self.inside(path)
        return next(filter(None, map(split_word, [name] * by_name + folders[::-1])), None)

    def image(self, reference: str, source: Path, split: str | None = None) -> Path:
        """The image that `source` means by `reference`, which may be a bare stem or a path on another computer.

        Where there is no such image, this is the path that was looked for.
        """
        *folders, name = reference.replace("\\", "/").split("/")
        stem, suffix = os.path.splitext(name.casefold())
        candidates = self._images.get(stem if suffix in SUFFIXES else name.casefold(), [])
        if os.path.isabs(reference) or ".." in folders or not candidates:
            for base in (source.parent, self.root):
                if suffix in SUFFIXES and os.path.isfile(base / reference):
                    return Path(os.path.normpath(base / reference))
        split = next(filter(None, map(split_word, folders[::-1])), split or self.split_of(source))
        if len(candidates) > 1:
            candidates = self._closest(candidates, [*folders, name], source, split)
        return candidates[0] if candidates else self.root.joinpath(*filter(None, folders), name)

    def _closest(self, candidates: list[Path], parts: list[str], source: Path, split: str | None) -> list[Path]:
        def closeness(path: Path) -> tuple[int, ...]:
            inside = self.inside(path)
            return (
                _shared_start(inside[:-1][::-1], parts[:-1][::-1]),
                role_of(self.split_of(path) or "") == role_of(split or ""),
                len(set(inside[:-1]) & set(self.inside(source)[:-1])),
                inside[-1].casefold() == parts[-1].casefold(),
                parts[-1] in (inside[-1], path.stem),
                any("image" in folder.casefold() for folder in inside[:-1]),  # not the masks of the same name
            )

        best, second, *_ = sorted(candidates, key=closeness, reverse=True)
        if closeness(best) == closeness(second) and best.read_bytes() != second.read_bytes():
            raise SsdcError(
                "ambiguous",
                f"`{'/'.join(parts)}` could be either of two images",
                source,
                shown=[str(best), str(second)],
                help="remove one, or point dataset.root at a folder that holds only the right one",
            )
        return [best]


def _shared_start(a: Iterable[str], b: Iterable[str]) -> int:
    same = [x.casefold() == y.casefold() for x, y in zip(a, b, strict=False)]
    return [*same, False].index(False)
