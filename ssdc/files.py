"""Reading with limits, and writing so that a file is either whole or untouched."""

import itertools
import json
import logging
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ssdc.diagnostics import RunError, SsdcError, first_line

log = logging.getLogger(__name__)
MEGABYTE = 1 << 20
SCRATCH = ".part-"  # starts the name of a file that is still being written
IN_USE = (5, 32)  # Windows' errors for a file that is open: access denied, and sharing violation
SECONDS_BETWEEN_TRIES, TRIES_BEFORE_A_WARNING, MOST_TRIES = 0.1, 20, 1200


def read_bytes(path: Path, limit_mb: int) -> bytes:
    if not path.is_file():
        raise SsdcError("missing-file", "there is no such file", path, help="check the path")
    if path.stat().st_size > limit_mb * MEGABYTE:
        raise SsdcError("limit", f"the file is over the limit of {limit_mb:,} MB", path, help="split it up")
    return path.read_bytes()


def read_text(path: Path, limit_mb: int) -> str:
    try:
        return read_bytes(path, limit_mb).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise SsdcError(
            "encoding", f"the file is not UTF-8 text (see byte {error.start})", path, help="save it as UTF-8"
        ) from None


def read_json(path: Path, limit_mb: int) -> Any:
    try:
        return json.loads(read_text(path, limit_mb))
    except (ValueError, RecursionError) as error:
        raise SsdcError("syntax", f"the file is not valid JSON: {error}", path, help="export it again") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write, which becomes `path` only if the block succeeds.

    This replaces whatever is there. Whether it may is for `outputs` to say.
    """
    scratch = _scratch_beside(path)
    with explain_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            if scratch.is_file():
                with scratch.open("rb+") as written:
                    os.fsync(written.fileno())
            move(scratch, path)
        finally:
            _remove(scratch)


def move(source: Path, target: Path) -> None:
    """Rename over whatever is there. Windows refuses while another program has either open, so this waits for it."""
    for tries in range(MOST_TRIES):
        try:
            source.replace(target)
            return
        except PermissionError as error:
            is_read_only = target.exists() and not os.access(target, os.W_OK)
            if getattr(error, "winerror", None) not in IN_USE or is_read_only:
                raise
        held = target if target.exists() else source
        if tries == TRIES_BEFORE_A_WARNING:
            log.warning("waiting for another program to close %s", held)
        time.sleep(SECONDS_BETWEEN_TRIES)
    raise RunError("write", "cannot write: another program has it open", held, help="close it there, and try again")


@contextmanager
def explain_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise write_error(path, error.strerror or first_line(error)) from None


def write_error(path: Path, reason: str) -> RunError:
    return RunError("write", f"cannot write: {reason}", path, help="make room there, or write somewhere else")


def discard(folder: Path) -> None:
    """Remove a folder, if there is one, in such a way that a crash leaves no half of it under its name."""
    if folder.exists():
        move(folder, scratch := _scratch_beside(folder))
        _remove(scratch)


def remove_leftovers(folder: Path) -> None:
    """Remove what a killed process was writing."""
    for leftover in folder.glob(f"{SCRATCH}*"):
        _remove(leftover)


def _scratch_beside(path: Path) -> Path:
    return path.with_name(f"{SCRATCH}{secrets.token_hex(6)}{path.suffix}")


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def write(path: Path, content: str | bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def new_folder(stem: Path) -> Path:
    """Create and return the first of `stem`, `stem-2`, `stem-3`... that does not exist."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    folder, numbers = stem, itertools.count(2)
    while True:
        try:
            folder.mkdir()  # of two runs that start together, only one can succeed here
            return folder
        except FileExistsError:
            folder = stem.with_name(f"{stem.name}-{next(numbers)}")
