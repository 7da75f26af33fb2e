"""Archives are not read, so the user is told to unpack them."""

import zipfile
from pathlib import Path, PurePosixPath

from ssdc.data.tree import Tree
from ssdc.diagnostics import SsdcError, listing

ARCHIVES = (".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".7z", ".rar")


def refuse(path: Path) -> None:
    if path.suffix.lower() in ARCHIVES and path.is_file():
        raise SsdcError("archive", "this is an archive", path, help="unpack it, and name the folder that it makes")


def remedy(tree: Tree) -> str | None:
    """For a dataset that lacks its labels or its images."""
    found = tree.files(*ARCHIVES)
    return f"unpack {listing(map(tree.relative, found))} first" if found else None


def with_packed_labels(tree: Tree, suffixes: tuple[str, ...]) -> list[Path]:
    """The zip files that hold files with these suffixes which are nowhere unpacked."""
    unpacked = {path.name for path in tree.files(*suffixes)}

    def is_packed(member: PurePosixPath) -> bool:
        return member.suffix.lower() in suffixes and member.name not in unpacked and not member.name.startswith(".")

    return [path for path in tree.files(".zip") if any(map(is_packed, _members(path)))]


def _members(path: Path) -> list[PurePosixPath]:
    try:
        with zipfile.ZipFile(path) as archive:
            return [PurePosixPath(name) for name in archive.namelist()]
    except zipfile.BadZipFile, OSError, ValueError, NotImplementedError:
        return []
