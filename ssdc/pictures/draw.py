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
from ssdc.pictures.layout import Layout

TILE = 480
GAP = 6
SMALLEST_TEXT, MARGIN = 10, 2
PALETTE = (
    *("#1f6fd6", "#e0561b", "#1c9148", "#c2268f", "#7a4fd0", "#a87400"),
    *("#00898f", "#c9252d", "#5d7d10", "#8a5a3c", "#4a5568", "#d1497a"),
)


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def boxes(
    pixels: np.ndarray, corners: np.ndarray, classes: np.ndarray, names: Sequence[str], scores: np.ndarray | None = None
) -> np.ndarray:
    """A copy with the boxes drawn, the first on top.

    A box goes without its label where that would bury another label or a small object. A key names any class left out.
    """
    image = Image.fromarray(pixels)
    if not len(corners):
        return np.asarray(image)
    corners = np.sort(np.reshape(corners, (-1, 2, 2)), axis=1).reshape(-1, 4)
    lengths = np.sqrt(np.prod(corners[:, 2:] - corners[:, :2], axis=1))
    largest = math.sqrt(image.width * image.height) / 45
    size = round(max(SMALLEST_TEXT, np.clip(np.median(lengths) / 3, largest / 2, largest)))
    pen, font, layout = ImageDraw.Draw(image), _font(size), Layout(corners, *image.size)
    for row in reversed(range(len(corners))):
        weight = max(1, round(min(lengths[row] / 16, max(2, size / 6))))
        pen.rectangle(corners[row].tolist(), outline=colour(classes[row]), width=weight)

    def measure(text: str) -> tuple[float, float]:
        return font.getlength(text) + 2 * MARGIN, size + 2 * MARGIN

    def write(text: str, left: float, top: float, index: int) -> None:
        width, height = measure(text)
        pen.rectangle((left, top, left + width, top + height), fill=colour(index))
        pen.text((left + MARGIN, top + 1), text, fill="white", font=font)

    def name(index: int) -> str:
        return " ".join(names[index].split())

    named = set()
    first_of_each_class = sorted(np.unique(classes, return_index=True)[1])
    for row in dict.fromkeys([*first_of_each_class, *range(len(corners))]):
        index = classes[row]
        text = name(index) + ("" if scores is None else f" {scores[row]:.2f}")
        if corner := layout.place_label(row, *measure(text)):
            write(text, *corner, index)
            named.add(index)
    if key := sorted(set(classes) - named)[: len(PALETTE)]:
        width, height = max(measure(name(index)) for index in key)
        left, top = layout.place_key(width, height * len(key))
        for line, index in enumerate(key):
            write(name(index), left, top + line * height, index)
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
