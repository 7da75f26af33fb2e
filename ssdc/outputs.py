"""The one rule for output: nothing of the user's is replaced unasked, and nothing goes before its replacement is whole.

A file is ssdc's own as long as it is as ssdc wrote it. A hidden ledger in each output folder holds the digests.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from ssdc import files
from ssdc.diagnostics import SsdcError

LEDGER = ".ssdc-written"
SIGNATURE = "ssdc"  # a drawing's EXIF names this as its software
Name = str | Path  # of a file, from its output folder


class Output:
    """A folder that a command writes to. `overwrite` is the user's leave to replace files of theirs."""

    def __init__(self, folder: Path, overwrite: bool = False) -> None:
        self.folder, self._overwrite = folder, overwrite
        self._digests: dict[str, set[str]] = {}
        if (folder / LEDGER).is_file():
            for line in (folder / LEDGER).read_text("ascii", errors="replace").splitlines():
                digest, _, key = line.partition(" ")
                self._digests.setdefault(key, set()).add(digest)

    def check(self, names: Iterable[Name] = ()) -> None:
        """Refuse what may not be written. Writing checks too; this is for knowing it before the work is done."""
        _check_is_folder(self.folder)
        for name in names:
            path = self.folder / name
            _check_is_folder(path.parent)
            if path.exists() and not path.is_file():
                raise SsdcError("exists", "a file is to be written here, and this is none", path, help="move it away")
            if os.path.lexists(path) and not (self._overwrite or self.owns(name)):
                message = "this file would be replaced, and ssdc did not write it or it has been changed since"
                remedy = "write somewhere else, move the file away, or replace it with overwrite=true"
                raise SsdcError("exists", message, path, help=remedy)

    def has_written(self, name: Name) -> bool:
        return _key(name) in self._digests

    def owns(self, name: Name) -> bool:
        path = self.folder / name
        if path.is_symlink() or not path.is_file():
            return False
        if digests := self._digests.get(_key(name)):
            return _digest(path) in digests
        return _is_signed(path)

    def own_files(self) -> list[Path]:
        """All that the ledger lists and that is unchanged."""
        return [name for name in files_under(self.folder) if self.has_written(name) and self.owns(name)]

    def adopt(self, names: Iterable[Name]) -> None:
        """Take these files for ssdc's own, where the caller knows that they are."""
        self._record({name: _digest(self.folder / name) for name in names if (self.folder / name).is_file()})

    def write(self, contents: Mapping[str, str | bytes]) -> None:
        with self.staging() as scratch:
            for name, content in contents.items():
                files.write(scratch / name, content)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Yield an empty folder to write in. Its files take their places only if the block succeeds."""
        self.check()
        with files.explain_write_errors(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            scratch = self.folder / Path(tempfile.mkdtemp(prefix=files.SCRATCH, dir=self.folder)).name
            try:
                yield scratch
                self._move_in(scratch)
            except SsdcError as error:
                if Path(error.where).is_relative_to(scratch):
                    error.where = str(self.folder / Path(error.where).relative_to(scratch))
                raise
            finally:
                shutil.rmtree(scratch, ignore_errors=True)

    @contextmanager
    def superseding(self) -> Iterator[Path]:
        """As `staging`, and then those of ssdc's earlier files that were not written again go."""
        earlier = self.own_files()
        with self.staging() as scratch:
            yield scratch
            written = files_under(scratch)
        self.remove(set(earlier) - set(written))

    def remove(self, names: Iterable[Name]) -> None:
        """Remove files that newer output has made stale, and the folders that this leaves empty."""
        for name in names:
            (self.folder / name).unlink(missing_ok=True)
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):
                    (self.folder / parent).rmdir()

    def _move_in(self, scratch: Path) -> None:
        digests: dict[Name, str] = {name: _digest(scratch / name) for name in files_under(scratch)}
        changing = [name for name, digest in digests.items() if not _holds(self.folder / name, digest)]
        self.check(changing)
        self._record(digests)  # first, so that no crash leaves a file of ssdc's that passes for the user's
        for name in changing:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            files.move(scratch / name, self.folder / name)

    def _record(self, digests: Mapping[Name, str]) -> None:
        lines = []
        for name, digest in digests.items():
            known = self._digests.setdefault(_key(name), set())
            if digest not in known:
                known.add(digest)
                lines.append(f"{digest} {_key(name)}\n")
        # In a shared folder the ledger may be someone else's. The files then count as the user's, which is safe.
        with suppress(PermissionError), (self.folder / LEDGER).open("a", encoding="ascii") as ledger:
            ledger.write("".join(lines))


@contextmanager
def writing(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch path to write a single file to."""
    output = Output(path.parent, overwrite)
    output.check([path.name])
    with output.staging() as scratch:
        yield scratch / path.name


def files_under(folder: Path) -> list[Path]:
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


def _check_is_folder(folder: Path) -> None:
    for path in (folder, *folder.parents):
        if os.path.lexists(path) and not path.is_dir():
            raise SsdcError("exists", "this is a file, not a folder", path, help="choose another folder to write to")


def _key(name: Name) -> str:
    return quote(os.fsencode(Path(name).as_posix()))


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _holds(path: Path, digest: str) -> bool:
    return path.is_file() and _digest(path) == digest


def _is_signed(path: Path) -> bool:
    """Exports and drawings name their maker, so those of ssdc 0.1.0 are known without a ledger."""
    if path.suffix.lower() == ".onnx":
        return b"ssdc_version" in path.read_bytes()
    from PIL import ExifTags, Image  # slow to import

    try:
        with Image.open(path) as image:
            return bool(image.getexif().get(ExifTags.Base.Software) == SIGNATURE)
    except OSError, SyntaxError, ValueError, Image.DecompressionBombError:
        return False
