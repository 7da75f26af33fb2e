"""Read images as RGB bytes, the way they are displayed: an EXIF rotation is applied."""

import io
import math
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import BinaryIO

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ssdc.config import limits
from ssdc.data import recordio
from ssdc.data.records import Picture
from ssdc.diagnostics import SsdcError, first_line

SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".gif")
FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM", "GIF")
JPEG_START, JPEG_END = b"\xff\xd8", b"\xff\xd9"

warnings.filterwarnings("ignore", module="PIL")  # about odd metadata, and sizes that our own limit covers


def measure(picture: Picture) -> tuple[int, int]:
    """The displayed height and width of an image that is whole, found without decoding it where that is possible."""
    with _opened(picture) as (image, file):
        (width, height), header_length = image.size, file.tell()
        turned = image.format != "TIFF" and _orientation(image) > 4  # Pillow turns a TIFF itself
        if image.format == "PNG":
            Image.open(file).verify()
        elif image.format not in ("JPEG", "MPO") or not _ends_properly(file):
            Image.open(file).load()
        elif image.format == "JPEG":
            file.seek(0)
            _check_jpeg_tables(file.read(header_length))
    return (width, height) if turned else (height, width)


def decode(picture: Picture, reduction: int = 1) -> np.ndarray:
    """The image at 1, 1/2, 1/4 or 1/8 of its size. A JPEG is decoded at that size, which is much quicker."""
    if picture.paint:
        return reduce(picture.paint(), reduction)
    with _opened(picture) as (image, file):
        if image.format == "JPEG" and image.mode != "CMYK" and _orientation(image) == 1:
            width, height = (math.ceil(side / reduction) for side in image.size)
            file.seek(0)
            # It gives Pillow's pixels with two copies fewer, but lacks the rarer kinds of subsampling.
            with suppress(ValueError):
                return simplejpeg.decode_jpeg(file.read(), min_height=height, min_width=width, strict=False)
        drafted = image.draft(None, (max(1, image.width // reduction), max(1, image.height // reduction)))
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    return pixels if drafted else reduce(pixels, reduction)


def reduce(pixels: np.ndarray, reduction: int) -> np.ndarray:
    if reduction == 1:
        return pixels
    return cv2.resize(pixels, None, fx=1 / reduction, fy=1 / reduction, interpolation=cv2.INTER_AREA)


def encoded(picture: Picture) -> bytes:
    try:
        with picture.path.open("rb") as file:
            if picture.offset is None:
                return file.read()
            file.seek(picture.offset)
            return recordio.unpack(recordio.read_payload(file, picture.path))[2]
    except OSError as error:
        raise _unreadable(picture, error.strerror or "") from None


def encode(pixels: np.ndarray, suffix: str) -> bytes:
    return cv2.imencode(suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1].tobytes()


def is_turned(picture: Picture) -> bool:
    with _opened(picture) as (image, _):
        return _orientation(image) != 1


@contextmanager
def _opened(picture: Picture) -> Iterator[tuple[Image.Image, BinaryIO]]:
    if not os.path.isfile(picture.path):  # unlike Path.is_file, this takes a name of any length
        raise SsdcError("missing-image", "the image is missing", str(picture), help="check the path")
    try:
        with picture.path.open("rb") if picture.offset is None else io.BytesIO(encoded(picture)) as file:
            image = Image.open(file, formats=FORMATS)
            if image.width * image.height > limits.IMAGE_PIXELS:
                raise Image.DecompressionBombError
            yield image, file
    except Image.DecompressionBombError:
        raise _unreadable(picture, f"it is over the limit of {limits.IMAGE_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise _unreadable(picture, "it is not in a known image format") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise _unreadable(picture, first_line(error)) from None


def _orientation(image: Image.Image) -> int:
    # Asking a PNG that has no EXIF up front would decode it.
    tags = image.getexif() if image.format != "PNG" or "exif" in image.info else {}
    orientation = tags.get(ExifTags.Base.Orientation, 1)
    return orientation if orientation in range(1, 9) else 1


@lru_cache(maxsize=16)  # images from one source mostly share their tables
def _check_jpeg_tables(start: bytes) -> None:
    """Damage past the tables only smears a JPEG, so decoding its start shows whether the whole can be."""
    image = Image.open(io.BytesIO(start + JPEG_END), formats=["JPEG"])
    image.draft("L", (1, 1))
    image.load()


def _ends_properly(file: BinaryIO) -> bool:
    file.seek(max(0, file.seek(0, io.SEEK_END) - 16))
    return JPEG_END in file.read()


def _unreadable(picture: Picture, reason: str) -> SsdcError:
    return SsdcError("bad-image", f"the image cannot be read: {reason}", str(picture), help="replace or remove it")
