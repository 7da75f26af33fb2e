"""Files that describe a dataset: Ultralytics' data.yaml and Darknet's obj.data."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeGuard

from ssdc.config import yaml_files
from ssdc.data import text
from ssdc.data.folder_names import place_of, role_of
from ssdc.data.tree import Tree
from ssdc.diagnostics import SsdcError

YAML = (".yaml", ".yml")
USUAL_STEMS = ("data", "dataset", "obj")
OWN_KEY = re.compile(r"""(?:^|[{,])\s*["']?(?:names|nc|train)["']?\s*[:=]""", re.M)
CLASS_KEY = re.compile(r"^(?:names|nc)\s*:", re.M)


@dataclass(frozen=True)
class Description:
    path: Path
    keys: dict[str, Any]

    def stated_splits(self) -> dict[str, list[str]]:
        stated = {key: value if isinstance(value, list) else [value] for key, value in self.keys.items()}
        paths = {key: [item for item in items if _is_path(item)] for key, items in stated.items() if role_of(key)}
        return {key: items for key, items in paths.items() if items}


class Descriptions:
    def __init__(self, tree: Tree, chosen: Path | None) -> None:
        """`chosen` is the file that `dataset.names` gives."""
        self.tree = tree
        self._chosen = chosen if chosen and chosen.suffix.lower() in (*YAML, ".data") else None

    @cached_property
    def all(self) -> list[Description]:
        if self._chosen:
            return [_read(self._chosen)]
        by_folder = defaultdict(list)
        for path in self.tree.files(*YAML, ".data"):
            if description := _read_if_description(path):
                by_folder[path.parent].append(description)
        return [description for rivals in by_folder.values() for description in self._fittest(rivals)]

    def locate(self, stated: str, description: Description) -> Path | None:
        """The file or folder meant. Stated paths are often wrong at the start, so a shorter ending may have to do."""
        stated = stated.replace("\\", "/")
        home, base = description.path.parent, description.keys.get("path")
        whole = os.path.join(base.replace("\\", "/"), stated) if _is_path(base) else stated
        written = Path(os.path.normpath(home / whole))
        if self.tree.holds(written) and os.path.exists(written):
            return written
        parts = [part for part in whole.split("/") if part not in ("", ".", "..")]
        needed = len([part for part in stated.split("/") if part not in ("", ".", "..")])
        for start in range(len(parts)):
            ending = parts[start:]
            is_cut = len(ending) < needed
            if is_cut and not os.path.isabs(whole) and os.path.exists(written):
                break  # it is right as written, and lies outside
            if is_cut and not place_of(tuple(ending)) and role_of(parts[start - 1]):
                break  # what is left of `val/images` would hold every split
            if found := self._ending_in(ending, home):
                return found
        return written if os.path.exists(written) else None

    def _ending_in(self, ending: list[str], home: Path) -> Path | None:
        wanted = [part.casefold() for part in ending]
        suffix = os.path.splitext(wanted[-1])[1]
        paths = [*self.tree.folders(), *self.tree.files(suffix)]
        matching = [path for path in paths if [part.casefold() for part in path.parts[-len(wanted) :]] == wanted]
        near = [path for path in matching if path.is_relative_to(home)]

        def remoteness(path: Path) -> tuple[int, bool]:
            return len(path.parts), list(path.parts[-len(ending) :]) != ending

        return min(near or matching, key=remoteness, default=None)

    def _fittest(self, rivals: list[Description]) -> list[Description]:
        """Of those in one folder: the ones whose paths are here, and then the ones with the usual name."""

        def fitness(description: Description) -> tuple[bool, bool]:
            stated = [path for paths in description.stated_splits().values() for path in paths]
            is_here = any(self.locate(path, description) for path in stated)
            return is_here, description.path.stem.casefold() in USUAL_STEMS

        ranked = [(fitness(description), description) for description in rivals]
        best = max(rank for rank, _ in ranked)
        return [
            description
            for rank, description in ranked
            if rank == best and (rank[0] or description.keys.keys() & {"names", "nc"})
        ]


def _read_if_description(path: Path) -> Description | None:
    if not text.contains(path, OWN_KEY):
        return None
    try:
        description = _read(path)
    except SsdcError:
        if path.stem.casefold() in USUAL_STEMS or text.contains(path, CLASS_KEY):
            raise
        return None  # another program's file
    return description if description.stated_splits() or "names" in description.keys else None


def _read(path: Path) -> Description:
    if path.suffix.lower() in YAML:
        return Description(path, yaml_files.load(path, as_text=True))
    pairs = (line.partition("=") for _, line in text.lines(path))
    return Description(path, {key.strip(): value.strip() for key, _, value in pairs})


def _is_path(value: Any) -> TypeGuard[str]:
    return isinstance(value, str) and value.casefold() not in ("", "null", "~", "none", "true", "false")
