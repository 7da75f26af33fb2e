"""Read the lengths that a video's container states, above all to tell whether the file is cut off.

FFmpeg just stops where the data does. Counting frames would not tell, since the count that it gives is an estimate for
some containers, and includes the frames that a phone has trimmed away for others.
"""

import struct
from pathlib import Path

HEADER_BYTES = 32
MP4_BOXES = (b"ftyp", b"moov", b"mdat", b"moof", b"free", b"skip", b"wide", b"uuid", b"meta", b"sidx", b"styp")
MATROSKA_ELEMENTS = (b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67")  # the header, and the segment with all the rest
ASF_OBJECTS = (b"\x30\x26\xb2\x75", b"\x36\x26\xb2\x75")  # how the ids of the header and the data begin
UNKNOWN = 0


def is_cut_off(path: Path) -> bool:
    """A container is a row of parts that each state their length. A stream that states none passes."""
    size, position = path.stat().st_size, 0
    with path.open("rb") as file:
        while position < size:
            file.seek(position)
            length = _part_length(file.read(HEADER_BYTES).ljust(HEADER_BYTES, b"\0"))
            if length == UNKNOWN:
                return False
            position += length
    return position > size


def needs_seeking(start: bytes) -> bool:
    """Whether these are the first bytes of an MP4 whose index follows its frames, as it does in most."""
    position = 0
    while (header := start[position : position + HEADER_BYTES])[4:8] in (b"ftyp", b"free", b"skip", b"wide", b"uuid"):
        position += max(1, _part_length(header.ljust(HEADER_BYTES, b"\0")))
    return header[4:8] == b"mdat"


def _part_length(header: bytes) -> int:
    if header[4:8] in MP4_BOXES:
        length, _, long_length = struct.unpack_from(">I4sQ", header)
        return long_length if length == 1 else length
    if header.startswith(b"RIFF"):  # AVI
        (length,) = struct.unpack_from("<I", header, 4)
        return UNKNOWN if length in (0, 0xFFFFFFFF) else 8 + length
    if header.startswith(ASF_OBJECTS):  # WMV
        return int.from_bytes(header[16:24], "little")
    if header.startswith(MATROSKA_ELEMENTS):  # also WebM
        width = 9 - header[4].bit_length()  # leading zeros say how many bytes the number takes
        all_ones = (1 << 7 * width) - 1
        length = int.from_bytes(header[4 : 4 + width], "big") & all_ones
        return UNKNOWN if length == all_ones else 4 + width + length
    return UNKNOWN
