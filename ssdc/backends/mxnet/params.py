"""MXNet's `.params` files, read and written without MXNet."""

import io
import math
import struct
from pathlib import Path

import numpy as np

from ssdc import files
from ssdc.config import limits
from ssdc.diagnostics import SsdcError
from ssdc.ir.graph import Weights

LIST_MAGIC = 0x112
ARRAY_V1, ARRAY_V2, ARRAY_V3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA
TYPES = ("<f4", "<f8", "<f2", "u1", "<i4", "i1", "<i8")
MOST_AXES = 32


def read(path: Path) -> Weights:
    """The arrays by name, less the `arg:` and `aux:` in front."""
    file = io.BytesIO(files.read_bytes(path, limits.WEIGHTS_MB))
    try:
        magic, _, count = _take(file, "QQQ")
        if magic != LIST_MAGIC:
            raise ValueError
        arrays = [_array(file) for _ in range(count)]
        names = [file.read(*_take(file, "Q")).decode() for _ in range(*_take(file, "Q"))]
        return {name.split(":", 1)[-1]: array for name, array in zip(names, arrays, strict=True)}
    except struct.error, ValueError, IndexError, OverflowError:
        message = "the file is cut off, damaged or not an MXNet checkpoint"
        raise SsdcError("bad-model", message, path, help="copy it again") from None


def pack(arrays: Weights) -> bytes:
    parts = [struct.pack("<QQQ", LIST_MAGIC, 0, len(arrays))]
    for array in arrays.values():
        dense, cpu, float32 = 0, 1, 0
        parts.append(struct.pack(f"<IiI{array.ndim}qiii", ARRAY_V2, dense, array.ndim, *array.shape, cpu, 0, float32))
        parts.append(array.astype("<f4").tobytes())
    parts.append(struct.pack("<Q", len(arrays)))
    parts += [struct.pack("<Q", len(name)) + name for name in map(str.encode, arrays)]
    return b"".join(parts)


def _array(file: io.BytesIO) -> np.ndarray:
    (magic,) = _take(file, "I")
    if magic in (ARRAY_V2, ARRAY_V3) and _take(file, "i") != (0,):
        raise ValueError("a sparse array")
    # Before MXNet 0.11 there was no magic number, and an array began with its number of axes.
    axes, width = (_take(file, "I")[0], "q") if magic in (ARRAY_V1, ARRAY_V2, ARRAY_V3) else (magic, "I")
    if not 0 < axes <= MOST_AXES:
        raise ValueError
    *shape, _, _, code = _take(file, f"{axes}{width}iii")
    kind = np.dtype(TYPES[code])
    return np.frombuffer(file.read(math.prod(shape) * kind.itemsize), kind).reshape(shape)


def _take(file: io.BytesIO, layout: str) -> tuple[int, ...]:
    return struct.unpack(f"<{layout}", file.read(struct.calcsize(f"<{layout}")))
