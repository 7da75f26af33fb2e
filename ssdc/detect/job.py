"""Detect objects in images, folders and video, and draw them."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ssdc import progress
from ssdc.boxes.objects import Found
from ssdc.data.prefetch import prefetch
from ssdc.data.tree import Tree
from ssdc.detect import video
from ssdc.diagnostics import SsdcError
from ssdc.model.detector import BATCH, Detection, Detector
from ssdc.model.inputs import MeasuredImage
from ssdc.outputs import Output
from ssdc.pictures import draw

log = logging.getLogger(__name__)
VIDEO_SUFFIXES = (".mp4", ".avi", ".mov", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg", ".wmv")


@dataclass(frozen=True)
class Result:
    image: Path
    frame: int | None
    detections: list[Detection]
    found: Found

    def to_json(self) -> dict[str, Any]:
        detections = [
            {"class": d.name, "score": round(d.score, 6), "box": [round(v, 2) for v in d.box]} for d in self.detections
        ]
        frame = {} if self.frame is None else {"frame": self.frame}
        return {"image": str(self.image), **frame, "detections": detections}


class Drawings:
    """Where each source's drawing goes. It keeps the source's name, and as much of its folder as tells them apart."""

    def __init__(self, sources: list[Path], output: Output) -> None:
        whole = {path: Path(os.path.abspath(path)) for path in sources}
        common = os.path.commonpath([path.parent for path in whole.values()] or [Path()])
        self._output, self._names = output, {}
        for path, absolute in whole.items():
            name = absolute.relative_to(common)
            changes_format = path.suffix.lower() in VIDEO_SUFFIXES and path.suffix.lower() != ".mp4"
            self._names[path] = name.with_name(f"{name.name}.mp4") if changes_format else name
        inputs = {path.resolve() for path in sources}
        for name in self._names.values():
            if (output.folder / name).resolve() in inputs:
                message = "a drawing would replace this file, which is being read"
                raise SsdcError("exists", message, output.folder / name, help="give --draw a folder of its own")
        output.check(self._names.values())

    @contextmanager
    def writing(self, source: Path) -> Iterator[Path]:
        with self._output.staging() as scratch:
            yield scratch / self._names[source]


def detect(
    detector: Detector, inputs: Sequence[Path], threshold: float, draw_to: Path | None = None
) -> Iterator[Result]:
    if not inputs:
        raise SsdcError("usage", "there is nothing to detect in", help="name images, folders or videos after the model")
    sources = _gather(inputs, draw_to)
    drawings = Drawings(list(sources), Output(draw_to, detector.settings.overwrite)) if draw_to else None
    stills = {path: source for path, source in sources.items() if source}
    yield from _in_images(detector, stills, threshold, drawings)
    for path in (path for path in sources if path not in stills):
        yield from _in_video(detector, path, threshold, drawings)
    for notice in detector.list_notices():
        log.warning("%s", notice)


def _in_images(
    detector: Detector, sources: dict[Path, MeasuredImage], threshold: float, drawings: Drawings | None
) -> Iterator[Result]:
    def finish(entry: tuple[Path, Found]) -> Result:
        path, found = entry
        if drawings:
            with drawings.writing(path) as scratch:
                draw.save(_draw(sources[path].decode(1), found, detector), scratch)
        return Result(path, None, detector.list_detections(found), found)

    entries = detector.stream(sources, sources.__getitem__, threshold)
    return progress.each("Detecting", len(sources), prefetch(finish, entries, workers=bool(drawings), ahead=BATCH))


def _in_video(detector: Detector, path: Path, threshold: float, drawings: Drawings | None) -> Iterator[Result]:
    def finish(entry: tuple[int, tuple[np.ndarray, Found]]) -> Result:
        index, (pixels, found) = entry
        if copy:
            copy.write(_draw(pixels, found, detector))
        return Result(path, index, detector.list_detections(found), found)

    with ExitStack() as stack:
        reader, copy = stack.enter_context(closing(video.VideoReader(path))), None
        if drawings:
            scratch = stack.enter_context(drawings.writing(path))
            copy = stack.enter_context(video.writing(scratch, reader.rate))
        entries = enumerate(detector.stream(reader.frames(), MeasuredImage.of, threshold))
        yield from progress.each(path.name, reader.length, prefetch(finish, entries, workers=bool(copy), ahead=BATCH))


def _draw(pixels: np.ndarray, found: Found, detector: Detector) -> np.ndarray:
    return draw.boxes(pixels, found.boxes, found.classes, detector.classes, found.scores)


def _gather(inputs: Sequence[Path], draw_to: Path | None) -> dict[Path, MeasuredImage | None]:
    """Each image with its source, and each video. A bad one is an error if named, and skipped if in a folder."""
    found: dict[Path, MeasuredImage | None] = {}
    for named in inputs:
        if not named.exists():
            raise SsdcError("missing-file", "there is no such file or folder", named, help="check the path")
        if not named.is_dir():
            found[named] = _measure(named)
            continue
        tree = Tree(named)
        paths = [*tree.images(), *tree.files(*VIDEO_SUFFIXES)]
        if not paths:
            raise SsdcError("no-images", "the folder holds no images or videos", named, help="check the path")
        if draw_to and named.resolve() in draw_to.resolve().parents:  # earlier drawings are not input
            paths = [path for path in paths if draw_to.resolve() not in path.resolve().parents]
        for path in paths:
            try:
                found[path] = _measure(path)
            except SsdcError as error:
                log.warning("%s: %s; skipped it", path, error.message)
    return found


def _measure(path: Path) -> MeasuredImage | None:
    if path.suffix.lower() not in VIDEO_SUFFIXES:
        return MeasuredImage.of(path)
    video.VideoReader(path).close()  # a bad one is found before any work is done
    return None
