"""The images to label."""

from collections.abc import Sequence
from pathlib import Path

from ssdc.data.records import Record
from ssdc.data.tree import Tree
from ssdc.data.unlabelled import measure_all
from ssdc.diagnostics import SsdcError


def gather(inputs: Sequence[Path]) -> list[Record]:
    """Each image once, measured and without labels. A bad one is an error if named, and skipped if in a folder."""
    if not inputs:
        raise SsdcError("usage", "there is nothing to label", help="name images or folders after the model")
    paths = {path.resolve(): path for named in inputs for path in _images_at(named)}
    records = measure_all(paths.values(), named=set(inputs))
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
