"""MXNet's RecordIO container, read and written without MXNet."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ssdc.diagnostics import SsdcError

MAGIC = struct.pack("<I", 0xCED7230A)
HEADER = struct.Struct("<IfQQ")  # label count, a lone label, two ids
LENGTH_BITS = 29
WHOLE, FIRST, MIDDLE, LAST = range(4)


def payloads(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each record's offset and payload."""
    with path.open("rb") as file:
        while file.peek(1):
            yield file.tell(), read_payload(file, path)


def read_payload(file: BinaryIO, path: Path) -> bytes:
    """A payload that holds the magic number is stored in parts, cut there."""
    parts: list[bytes] = []
    while True:
        start, frame = file.tell(), file.read(8)
        kind, length = divmod(int.from_bytes(frame[4:], "little"), 1 << LENGTH_BITS)
        sound = len(frame) == 8 and frame[:4] == MAGIC and start + 8 + length <= path.stat().st_size
        if not sound:
            raise SsdcError("syntax", f"the record at byte {start:,} is cut off or damaged", path, help="pack it again")
        parts.append(file.read(length + -length % 4)[:length])
        if kind in (WHOLE, LAST):
            return MAGIC.join(parts)


def unpack(payload: bytes) -> tuple[int, tuple[float, ...], bytes]:
    """A payload's id, label numbers and encoded image. Raises struct.error."""
    count, _, index, _ = HEADER.unpack_from(payload)
    return index, struct.unpack_from(f"<{count}f", payload, HEADER.size), payload[HEADER.size + 4 * count :]


def pack(index: int, label: list[float], image: bytes) -> bytes:
    payload = HEADER.pack(len(label), 0, index, 0) + struct.pack(f"<{len(label)}f", *label) + image
    cuts, at = [-4], payload.find(MAGIC)
    while at >= 0:
        if at % 4 == 0:
            cuts.append(at)
        at = payload.find(MAGIC, at + 1)
    parts = [payload[start + 4 : end] for start, end in zip(cuts, [*cuts[1:], len(payload)], strict=True)]
    kinds = [WHOLE] if len(parts) == 1 else [FIRST, *[MIDDLE] * (len(parts) - 2), LAST]
    return b"".join(
        MAGIC + struct.pack("<I", kind << LENGTH_BITS | len(part)) + part + bytes(-len(part) % 4)
        for kind, part in zip(kinds, parts, strict=True)
    )
