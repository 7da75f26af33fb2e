"""Read images as RGB bytes, the way they are displayed: an EXIF rotation is applied."""

import io
import math
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, BinaryIO

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageFile, ImageOps, TiffImagePlugin, UnidentifiedImageError

from ssdc.config import limits
from ssdc.data import depth, recordio
from ssdc.data.records import Picture
from ssdc.diagnostics import SsdcError, first_line
from ssdc.size import Size

SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".gif")
FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM", "GIF")
REDUCTIONS = (1, 2, 4, 8)
JPEG_START, JPEG_END = b"\xff\xd8", b"\xff\xd9"
FAILURES = (OSError, SyntaxError, ValueError, EOFError, struct.error, Warning)  # a caller may have warnings raised
FULL_16_BITS = 65535
UNSIGNED = 1  # as a TIFF's SampleFormat
PNG_SIGNATURE_BYTES = 8
PNG_TEXTS_WITH_ORIENTATION = (b"exif\0", b"Raw profile type exif\0", b"XML:com.adobe.xmp\0")


def measure(picture: Picture) -> Size:
    """The displayed height and width of an image that is whole, found without decoding it where that is possible."""
    with _open(picture) as (image, file):
        (width, height), header_length = image.size, file.tell()
        turned = image.format != "TIFF" and _orientation(image, file) > 4  # Pillow turns a TIFF itself
        if image.format == "PNG":
            Image.open(file).verify()
        elif image.format is None:
            pass  # it has been decoded already
        elif image.format not in ("JPEG", "MPO") or not _ends_properly(file):
            Image.open(file).load()
        elif image.format == "JPEG":
            file.seek(0)
            _check_jpeg_tables(file.read(header_length))
    return Size(width, height) if turned else Size(height, width)


def decode(picture: Picture, reduction: int = 1) -> np.ndarray:
    """The image at 1, 1/2, 1/4 or 1/8 of its size. A JPEG is decoded at that size, which is much quicker."""
    if picture.paint:
        return reduce(picture.paint(), reduction)
    with _open(picture) as (image, file):
        if image.format == "JPEG" and image.mode != "CMYK" and _orientation(image, file) == 1:
            width, height = (math.ceil(side / reduction) for side in image.size)
            file.seek(0)
            # It gives Pillow's pixels with two copies fewer, but lacks the rarer kinds of subsampling.
            with suppress(ValueError):
                return simplejpeg.decode_jpeg(file.read(), min_height=height, min_width=width, strict=False)
        if _is_deep(image):
            image = _decode_deep(image, file)
        drafted = image.draft(None, (max(1, image.width // reduction), max(1, image.height // reduction)))
        ImageOps.exif_transpose(image, in_place=True)
        pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    return pixels if drafted else reduce(pixels, reduction)


def reduction_for(length: int, needed: int) -> int:
    """The greatest that leaves `needed` pixels of a side this long."""
    return max(factor for factor in REDUCTIONS if factor == 1 or length >= factor * needed)


def reduce(pixels: np.ndarray, reduction: int) -> np.ndarray:
    if reduction == 1:
        return pixels
    return cv2.resize(pixels, None, fx=1 / reduction, fy=1 / reduction, interpolation=cv2.INTER_AREA)


def read_encoded(picture: Picture) -> bytes:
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
    with _open(picture) as (image, file):
        return _orientation(image, file) != 1


@contextmanager
def _open(picture: Picture) -> Iterator[tuple[Image.Image, BinaryIO]]:
    if not os.path.isfile(picture.path):  # unlike Path.is_file, this takes a name of any length
        raise SsdcError("missing-image", "the image is missing", str(picture), help="check the path")
    try:
        with picture.path.open("rb") if picture.offset is None else io.BytesIO(read_encoded(picture)) as file:
            try:
                image: Image.Image = Image.open(file, formats=FORMATS)
            except UnidentifiedImageError:
                image = _decode_rare_tiff(file)
            _check_size(*image.size)
            yield image, file
    except Image.DecompressionBombError:
        raise _unreadable(picture, f"it is over the limit of {limits.IMAGE_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise _unreadable(picture, "it is not in a known image format") from None
    except FAILURES as error:
        raise _unreadable(picture, first_line(error)) from None


def _check_size(width: int, height: int) -> None:
    if width * height > limits.IMAGE_PIXELS:
        raise Image.DecompressionBombError


def _is_deep(image: Image.Image) -> bool:
    """Whether the file has more than eight bits a sample. Of colour images Pillow would keep the top eight."""
    if image.mode.startswith(("I", "F")):
        return True
    if image.mode not in ("RGB", "RGBA") or not isinstance(image, ImageFile.ImageFile) or not image.tile:
        return False
    if image.format == "TIFF":
        return max(np.atleast_1d(image.getexif().get(ExifTags.Base.BitsPerSample, 8))) > 8
    if image.format == "PNG":
        _, _, _, raw_mode = image.tile[0]
        return ";16" in str(raw_mode)
    return _ppm_white(image) == FULL_16_BITS


def _ppm_white(image: Any) -> int | None:
    """The value of white, where a PPM's header gives one that Pillow scales by."""
    decoder, _, _, arguments = image.tile[0]
    return arguments[-1] if decoder.startswith("ppm") else None


def _decode_deep(image: Image.Image, file: BinaryIO) -> Image.Image:
    """The image in bytes, as it is displayed."""
    if image.mode in ("RGB", "RGBA"):
        colour = _decode_with_opencv(file)
        if image.format == "PNG":  # OpenCV turns a TIFF itself
            colour.getexif()[ExifTags.Base.Orientation] = _orientation(image, file)
        return colour
    tags = image.getexif() if image.format == "TIFF" else Image.Exif()
    sample_bits, sample_format = tags.get(ExifTags.Base.BitsPerSample), tags.get(ExifTags.Base.SampleFormat, UNSIGNED)
    stated_bits = 12 if sample_bits == 12 else None
    if image.format == "PPM" and _ppm_white(image) not in (None, FULL_16_BITS):
        stated_bits = 16  # Pillow has scaled it
    ImageOps.exif_transpose(image, in_place=True)
    samples = np.asarray(image)
    if sample_bits == 32 and sample_format == UNSIGNED:
        samples = samples.view(np.uint32)  # Pillow has only signed ones
    return Image.fromarray(depth.to_bytes(samples, stated_bits))


def _decode_rare_tiff(file: BinaryIO) -> Image.Image:
    """Pillow does not know TIFFs in float colour, signed colour or 64 bits."""
    file.seek(0)
    header = file.read(8)
    if not header.startswith((b"II*\0", b"MM\0*")) or len(header) < 8:
        raise UnidentifiedImageError
    tags = TiffImagePlugin.ImageFileDirectory_v2(header)
    file.seek(tags.next)
    tags.load(file)
    _check_size(tags.get(ExifTags.Base.ImageWidth, 0), tags.get(ExifTags.Base.ImageLength, 0))
    return _decode_with_opencv(file)


def _decode_with_opencv(file: BinaryIO) -> Image.Image:
    file.seek(0)
    samples = None
    with suppress(cv2.error):
        samples = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise ValueError("it is damaged, or its kind of sample is not known")
    return Image.fromarray(depth.to_bytes(samples if samples.ndim == 2 else samples[..., 2::-1]))  # BGRA to RGB


def _orientation(image: Image.Image, file: BinaryIO) -> int:
    if image.format == "PNG" and not _png_may_be_turned(file):
        return 1  # asking Pillow would decode it
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    return orientation if orientation in range(1, 9) else 1


def _png_may_be_turned(file: BinaryIO) -> bool:
    """Whether any chunk could hold an orientation. It may come before the pixels or after them."""
    position = PNG_SIGNATURE_BYTES
    while True:
        file.seek(position)
        start = file.read(32)
        length, kind, content = int.from_bytes(start[:4], "big"), start[4:8], start[8:]
        if kind == b"eXIf" or content.startswith(PNG_TEXTS_WITH_ORIENTATION):
            return True
        if kind == b"IEND" or not kind.isalpha():
            return False
        position += 12 + length  # with its length, kind and checksum


@lru_cache(maxsize=16)  # images from one source mostly share their tables
def _check_jpeg_tables(start: bytes) -> None:
    """Damage past the tables only smears a JPEG, so decoding its start shows whether the whole can be."""
    with suppress(ValueError):  # as in `decode`, Pillow takes what the quicker decoder does not
        simplejpeg.decode_jpeg(start + JPEG_END, "GRAY", min_height=1, min_width=1, strict=False)
        return
    image = Image.open(io.BytesIO(start + JPEG_END), formats=["JPEG"])
    image.draft("L", (1, 1))
    image.load()


def _ends_properly(file: BinaryIO) -> bool:
    file.seek(max(0, file.seek(0, io.SEEK_END) - 16))
    return JPEG_END in file.read()


def _unreadable(picture: Picture, reason: str) -> SsdcError:
    return SsdcError("bad-image", f"the image cannot be read: {reason}", str(picture), help="replace or remove it")
