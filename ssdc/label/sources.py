"""The images to label."""

import logging
from collections.abc import Sequence
from pathlib import Path

from ssdc import progress
from ssdc.data import images
from ssdc.data.records import Picture, Record
from ssdc.data.tree import Tree
from ssdc.diagnostics import SsdcError

log = logging.getLogger(__name__)


def gather(inputs: Sequence[Path]) -> list[Record]:
    """Each image once, measured and without labels. A bad one is an error if named, and skipped if in a folder."""
    if not inputs:
        raise SsdcError("usage", "there is nothing to label", help="name images or folders after the model")
    paths = {path.resolve(): path for named in inputs for path in _images_at(named)}
    records, named_files = [], set(inputs)
    for path in progress.each("Checking images", len(paths), paths.values()):
        try:
            records.append(Record(Picture(path), (), path, images.measure(Picture(path))))
        except SsdcError as error:
            if path in named_files:
                raise
            log.warning("%s: %s; skipped it", path, error.message)
    if not records:
        raise SsdcError("no-images", "none of the images can be read", inputs[0], help="check the path")
    return records


def _images_at(named: Path) -> list[Path]:
    if not named.exists():
        raise SsdcError("missing-file", "there is no such file or folder", named, help="check the path")
    paths = Tree(named).images() if named.is_dir() else [named]
    if not paths:
        raise SsdcError("no-images", "the folder holds no images", named, help="check the path")
    return paths
