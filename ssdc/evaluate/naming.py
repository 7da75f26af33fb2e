"""What an image is called in a file of detections, and which of a dataset's images such a file means."""

import itertools
import operator
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ssdc.data.records import Record


def image_names(paths: Sequence[Path]) -> list[str]:
    """Each image's stem or, if two files share one, its path from the folder that holds them all."""
    if len({path.stem for path in paths}) == len(set(paths)):
        return [path.stem for path in paths]
    common = os.path.commonpath([os.path.abspath(path) for path in paths])
    return [Path(os.path.relpath(path, common)).as_posix() for path in paths]


def record_names(records: Sequence[Record]) -> list[str]:
    """The images of a .rec file are told apart by where they start."""
    names = image_names([record.picture.path for record in records])
    offsets = [record.picture.offset for record in records]
    return [name if offset is None else f"{name}_{offset}" for name, offset in zip(names, offsets, strict=True)]


class ImageIndex:
    """Finds an image's place among some records."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._paths = [record.picture.path for record in records]
        self._by_stem: dict[str, list[int]] = defaultdict(list)
        for place, path in enumerate(self._paths):
            self._by_stem[path.stem.lstrip("0")].append(place)  # COCO pads an image's id to make its file name
        self._by_name: dict[str, int] = {}
        file_names, ids = [path.name for path in self._paths], [record.id for record in records]
        for names in (file_names, self._paths, record_names(records), ids):  # the later ones win
            self._by_name |= {str(name): place for place, name in enumerate(names) if name is not None}

    def find_id(self, image_id: str) -> int | None:
        """An id, or a name that stands for one."""
        for spelling in (image_id, os.path.abspath(image_id), os.path.basename(image_id)):
            if spelling in self._by_name:
                return self._by_name[spelling]
        return None

    def find_file(self, path: Path) -> int | None:
        """The one image of that stem whose path ends most like this one, which may be a copy's."""
        places = self._by_stem.get(path.stem.lstrip("0"), [])
        likeness = [_shared_ending(path, self._paths[place]) for place in places]
        if not places or likeness.count(max(likeness)) > 1:
            return None
        return places[likeness.index(max(likeness))]


def _shared_ending(a: Path, b: Path) -> int:
    """How many parts two paths have in common, counted from the file's name."""
    backwards_a, backwards_b = (Path(os.path.abspath(path)).parts[::-1] for path in (a, b))
    same = map(operator.eq, backwards_a, backwards_b, strict=False)
    return sum(itertools.takewhile(bool, same))
