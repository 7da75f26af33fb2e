"""Numbers and lines as people and spreadsheets write them."""

import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Any

from ssdc import files
from ssdc.config import limits
from ssdc.size import Size

HEAD_BYTES = 4096
PUNCTUATION = re.compile('[;,"]')
OVERLAP = 256  # characters, so that a match may lie across two blocks


def number(text: Any) -> float:
    """Takes a decimal comma, and digits grouped the other way. Raises ValueError."""
    try:
        return float(text)
    except TypeError, OverflowError:
        raise ValueError(f"`{text}` is not a number") from None
    except ValueError:
        digits = re.sub(r"[\s'’]", "", unicodedata.normalize("NFKC", str(text))).replace("−", "-")
    grouping = "." if digits.rfind(",") > digits.rfind(".") else ","
    digits = digits.replace(grouping, "").replace(",", ".")
    try:
        return float(digits)
    except ValueError:
        raise ValueError(f"`{text}` is not a number") from None


def flag(text: object) -> bool:
    return str(text).strip().casefold() in ("1", "1.0", "1,0", "true", "yes")


def lines(path: Path, limit_mb: int = limits.LABEL_TABLE_MB) -> list[tuple[int, str]]:
    """The numbered lines that are not blank or a comment."""
    numbered = enumerate(map(str.strip, files.read_text(path, limit_mb).splitlines()), 1)
    return [(index, line) for index, line in numbered if line.strip(";,") and not line.startswith("#")]


def fields(line: str) -> list[str]:
    """Split a line of numbers on semicolons or white space, or else on commas."""
    if not PUNCTUATION.search(line):  # as nearly all lines are, and several times as quick
        return line.split()
    parts = [part.strip(',"') for part in re.split(r"[;\s]+", line) if part]
    return parts if len(parts) > 1 else [part.strip('"') for part in line.split(",") if part]


def head(path: Path) -> str:
    """The start of a file, to tell what it is. Reading it properly comes later."""
    with suppress(OSError), path.open("rb") as file:
        return _skim(file.read(HEAD_BYTES))
    return ""


def contains(path: Path, pattern: re.Pattern[str]) -> bool:
    """Whether the pattern stands anywhere in a file, which may be too large to hold."""
    with suppress(OSError), path.open("rb") as file:
        seen, length = "", HEAD_BYTES
        while block := file.read(length):
            seen, length = seen[-OVERLAP:] + _skim(block), files.MEGABYTE
            if pattern.search(seen):
                return True
    return False


def _skim(content: bytes) -> str:
    return content.decode("utf-8-sig", "ignore").replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")


def size(height: object, width: object) -> Size | None:
    """A stated size, or None where tools left it out or wrote zeros."""
    try:
        stated = Size(int(number(height)), int(number(width)))
    except ValueError, OverflowError:
        return None
    return stated if min(stated) > 0 else None
