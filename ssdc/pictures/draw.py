"""Boxes and their labels on RGB pixels."""

import importlib.metadata
import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageDraw, ImageFont

from ssdc import files
from ssdc.outputs import SIGNATURE

TILE = 480
GAP = 6
PALETTE = (
    *("#1f6fd6", "#e0561b", "#1c9148", "#c2268f", "#7a4fd0", "#a87400"),
    *("#00898f", "#c9252d", "#5d7d10", "#8a5a3c", "#4a5568", "#d1497a"),
)


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def boxes(
    pixels: np.ndarray, corners: np.ndarray, classes: np.ndarray, names: Sequence[str], scores: np.ndarray | None = None
) -> np.ndarray:
    """A copy with the boxes drawn, the first on top."""
    image = Image.fromarray(pixels)
    pen, size = ImageDraw.Draw(image), max(11, round(math.sqrt(image.width * image.height) / 45))
    for row in reversed(range(len(corners))):
        (x1, x2), (y1, y2), ink = sorted(corners[row, ::2]), sorted(corners[row, 1::2]), colour(classes[row])
        text = names[classes[row]] + ("" if scores is None else f" {scores[row]:.2f}")
        width, height = pen.textlength(text := " ".join(text.split()), _font(size)) + 4, size + 4
        left, top = max(0, min(x1, image.width - width)), y1 - height if y1 >= height else y1
        pen.rectangle((x1, y1, x2, y2), outline=ink, width=max(2, size // 6))
        pen.rectangle((left, top, left + width, top + height), fill=ink)
        pen.text((left + 2, top + 1), text, fill="white", font=_font(size))
    return np.asarray(image)


def fit_longer_side(pixels: np.ndarray, side: int) -> np.ndarray:
    """Resized so that the longer side is `side`."""
    height, width = (max(1, round(length * side / max(pixels.shape[:2]))) for length in pixels.shape[:2])
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR, reducing_gap=2))


def sheet(tiles: Sequence[np.ndarray]) -> np.ndarray:
    columns = math.ceil(math.sqrt(len(tiles)))
    height, width = (max(tile.shape[axis] for tile in tiles) + GAP for axis in (0, 1))
    page = Image.new("RGB", (columns * width + GAP, math.ceil(len(tiles) / columns) * height + GAP), "white")
    for index, tile in enumerate(tiles):
        (row, column), (tall, wide) = divmod(index, columns), tile.shape[:2]
        corner = column * width + (width + GAP - wide) // 2, row * height + (height + GAP - tall) // 2
        page.paste(Image.fromarray(tile), corner)
    return np.asarray(page)


def save(pixels: np.ndarray, path: Path) -> None:
    format = Image.registered_extensions().get(path.suffix.lower(), "JPEG")
    tags = Image.Exif()
    tags[ExifTags.Base.Software] = SIGNATURE
    with files.replacing(path) as scratch:
        Image.fromarray(pixels).save(scratch, format, quality=90, compress_level=1, exif=tags)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    # matplotlib's font has far more scripts than Pillow's own.
    path = importlib.metadata.distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")
    return ImageFont.truetype(str(path), size)
