"""The pictures that `detect` writes: copies with the boxes drawn, and a crop of each object."""

import math
import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import ImageColor

from ssdc.boxes.objects import Found
from ssdc.detect.result import Result
from ssdc.detect.sources import Sources, Stream
from ssdc.detect.tracking import UNCONFIRMED
from ssdc.diagnostics import SsdcError
from ssdc.evaluate.results import escape
from ssdc.outputs import Output
from ssdc.pictures import draw

Source = Path | Stream
WHITE = (255, 255, 255)
SMALLEST_SCALE, PIXELS_FOR_FULL_SCALE = 0.4, 1600  # of the font of track numbers, and the side of an image


def name_sources(sources: Sources) -> dict[Source, Path]:
    """A file keeps its name, and as much of its folder as tells it from the others.

    A stream's name has the time, since what it gave before cannot be made again and must not be replaced.
    """
    whole = {path: Path(os.path.abspath(path)) for path in sources.files}
    common = os.path.commonpath([path.parent for path in whole.values()] or [Path()])
    names: dict[Source, Path] = {path: absolute.relative_to(common) for path, absolute in whole.items()}
    for place, stream in enumerate(sources.streams, 1):
        ending = f"-{place}" if len(sources.streams) > 1 else ""
        names[stream] = Path(f"{stream.label}-{time.strftime('%Y%m%d-%H%M%S')}{ending}.mp4")
    return names


class Drawings:
    def __init__(self, sources: Sources, output: Output, classes: Sequence[str]) -> None:
        self._output, self._names, self._classes = output, name_sources(sources), classes
        for video in sources.videos:
            if video.suffix.lower() != ".mp4":
                self._names[video] = self._names[video].with_name(f"{video.name}.mp4")
        inputs = {path.resolve() for path in sources.files}
        for name in self._names.values():
            if (output.folder / name).resolve() in inputs:
                message = "a drawing would replace this file, which is being read"
                raise SsdcError("exists", message, output.folder / name, help="give --draw a folder of its own")
        output.check(self._names.values())

    def draw(self, result: Result, pixels: np.ndarray) -> np.ndarray:
        found = result.found
        drawn = draw.boxes(pixels, found.boxes, found.classes, self._classes, found.scores)
        return drawn if result.tracks is None else _draw_numbers(drawn, found, result.tracks)

    @contextmanager
    def writing(self, source: Source) -> Iterator[Path]:
        with self._output.staging() as scratch:
            yield scratch / self._names[source]


class Crops:
    """A folder for each class, which is how a classifier's training data is laid out."""

    def __init__(self, sources: Sources, output: Output, classes: Sequence[str]) -> None:
        self._output = output
        self._folders = {name: _folder_name(name) for name in classes}
        names = name_sources(sources)
        stems = Counter(str(name.with_suffix("")).casefold() for name in names.values())
        self._stems = {
            source: name.with_suffix("") if stems[str(name.with_suffix("")).casefold()] == 1 else name
            for source, name in names.items()
        }
        class_folders = {(output.folder / folder).resolve() for folder in self._folders.values()}
        for path in sources.files:
            if not class_folders.isdisjoint(path.resolve().parents):
                message = "crops would go among the files that are being read"
                raise SsdcError("exists", message, path, help="give --crops a folder of its own")
        output.check()

    def save(self, source: Source, result: Result, pixels: np.ndarray) -> None:
        if not result.detections:
            return
        stem = f"{self._stems[source]}" + ("" if result.frame is None else f"_frame{result.frame:06}")
        with self._output.staging() as scratch:
            for row, (name, _, (x1, y1, x2, y2)) in enumerate(result.detections):
                track = UNCONFIRMED if result.tracks is None else result.tracks[row]
                ending = row + 1 if track == UNCONFIRMED else f"track{track}"
                crop = pixels[_span(y1, y2, pixels.shape[0]), _span(x1, x2, pixels.shape[1])]
                draw.save(crop, scratch / self._folders[name] / f"{stem}_{ending}.jpg")


def _draw_numbers(pixels: np.ndarray, found: Found, tracks: np.ndarray) -> np.ndarray:
    """Each track's number, inside the lower left corner of its box."""
    pixels, font = pixels.copy(), cv2.FONT_HERSHEY_SIMPLEX
    scale = max(SMALLEST_SCALE, math.sqrt(pixels.shape[0] * pixels.shape[1]) / PIXELS_FOR_FULL_SCALE)
    weight = round(2 * scale)
    for (index, _, (x1, _, _, y2)), number in zip(found.rows(), tracks.tolist(), strict=True):
        if number != UNCONFIRMED:
            (width, height), margin = cv2.getTextSize(str(number), font, scale, weight)[0], 2 * weight
            left, bottom, ink = round(x1), round(y2), ImageColor.getrgb(draw.colour(index))
            cv2.rectangle(pixels, (left, bottom), (left + width + 2 * margin, bottom - height - 2 * margin), ink, -1)
            cv2.putText(pixels, str(number), (left + margin, bottom - margin), font, scale, WHITE, weight, cv2.LINE_AA)
    return pixels


def _folder_name(class_name: str) -> str:
    escaped = escape(class_name)
    return escaped if escaped.strip(". ") else f"_{escaped}_"  # `..` would lead out of the folder


def _span(start: float, end: float, length: int) -> slice:
    """The pixels that a box touches, and at least one."""
    first = min(math.floor(start), length - 1)
    return slice(first, max(math.ceil(end), first + 1))
