"""Detect objects in images, folders and video, and draw them."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ssdc import files, progress
from ssdc.boxes.objects import Found
from ssdc.data.prefetch import prefetch
from ssdc.data.tree import Tree
from ssdc.diagnostics import SsdcError
from ssdc.evaluate import results
from ssdc.model.detector import Detection, Detector, Source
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
        return {
            "image": str(self.image),
            **({} if self.frame is None else {"frame": self.frame}),
            "detections": detections,
        }


def detect(
    detector: Detector, inputs: Sequence[Path], threshold: float, draw_to: Path | None = None
) -> Iterator[Result]:
    if not inputs:
        raise SsdcError("usage", "there is nothing to detect in", help="name images, folders or videos after the model")
    sources = _gather(inputs)
    targets = _targets(list(sources), draw_to) if draw_to else {}
    stills = {path: source for path, source in sources.items() if source}

    def annotate(pixels: np.ndarray, found: Found) -> np.ndarray:
        return draw.boxes(pixels, found.boxes, found.classes, detector.classes, found.scores)

    def finish(entry: tuple[Path, Found]) -> Result:
        path, found = entry
        if draw_to:
            draw.save(annotate(stills[path].decode(1), found), targets[path])
        return Result(path, None, detector.listed(found), found)

    if stills:
        with progress.task("Detecting", len(stills)) as advance:
            for result in prefetch(
                finish, detector.stream(stills, stills.__getitem__, threshold), workers=bool(draw_to), ahead=8
            ):
                advance(1, "")
                yield result

    for path in (path for path in sources if path not in stills):
        with ExitStack() as stack:
            video = Video(path, stack, targets.get(path))
            advance = stack.enter_context(progress.task(path.name, video.length or None))
            entries = enumerate(detector.stream(video.frames(), Source.of, threshold))

            def finish_frame(entry: tuple[int, tuple[np.ndarray, Found]], video: Video = video) -> Result:
                index, (pixels, found) = entry
                if draw_to:
                    video.write(annotate(pixels, found))
                return Result(video.path, index, detector.listed(found), found)

            for result in prefetch(finish_frame, entries, workers=bool(draw_to), ahead=8):
                advance(1, "")
                yield result
    if notice := detector.cap_notice():
        log.warning("%s", notice)


def saving(
    stream: Iterator[Result], classes: list[str], folder: Path, format: results.ResultFormat
) -> Iterator[Result]:
    """Pass the results on, and write them all at the end."""
    named = []
    for result in stream:
        name = result.image.stem + ("" if result.frame is None else f"_{result.frame:06}")
        named.append((int(name) if format == "coco" and name.isdecimal() else name, result.found))
        yield result
    results.write(folder, format, named, classes, {})


class Video:
    def __init__(self, path: Path, stack: ExitStack, copy: Path | None) -> None:
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        self.path, self._capture = path, cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
        stack.callback(self._capture.release)
        if not self._capture.isOpened():
            raise SsdcError("bad-image", "the video cannot be read", path, help="convert it to MP4")
        self.length = max(0, int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)))
        if copy:
            size = [int(self._capture.get(side)) for side in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)]
            scratch = stack.enter_context(files.replacing(copy))
            rate = self._capture.get(cv2.CAP_PROP_FPS) or 25
            self._writer = cv2.VideoWriter(str(scratch), cv2.VideoWriter.fourcc(*"mp4v"), rate, size)
            stack.callback(self._writer.release)

    def frames(self) -> Iterator[np.ndarray]:
        while (frame := self._capture.read()[1]) is not None:
            yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)

    def write(self, pixels: np.ndarray) -> None:
        self._writer.write(cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))


def _gather(inputs: Sequence[Path]) -> dict[Path, Source | None]:
    """Each image with its source, and each video. A bad image is an error if named, and skipped if in a folder."""
    found: dict[Path, Source | None] = {}
    for named in inputs:
        if not named.exists():
            raise SsdcError("missing-file", "there is no such file or folder", named, help="check the path")
        if not named.is_dir():
            found[named] = None if named.suffix.lower() in VIDEO_SUFFIXES else Source.of(named)
            continue
        tree, before = Tree(named), len(found)
        for path in tree.images():
            try:
                found[path] = Source.of(path)
            except SsdcError as error:
                log.warning("%s: %s; skipped it", path, error.message)
        found |= dict.fromkeys(tree.files(*VIDEO_SUFFIXES))
        if len(found) == before and not tree.images():
            raise SsdcError("no-images", "the folder holds no images or videos", named, help="check the path")
    return found


def _targets(paths: list[Path], folder: Path) -> dict[Path, Path]:
    """Drawings keep their sources' names, and as much of their folders as tells them apart."""
    whole = {path: Path(os.path.abspath(path)) for path in paths}
    common = os.path.commonpath([path.parent for path in whole.values()] or [Path()])
    targets = {}
    for path, absolute in whole.items():
        target = folder / absolute.relative_to(common)
        video = path.suffix.lower() in VIDEO_SUFFIXES[1:]
        targets[path] = target.with_name(f"{target.name}.mp4") if video else target
    sources = {path.resolve() for path in paths}
    if clash := next((target for target in targets.values() if target.resolve() in sources), None):
        raise SsdcError(
            "exists", "a drawing would replace this original", clash, help="give --draw a folder of its own"
        )
    return targets
