"""Detect objects in images, folders and video, and draw them."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ssdc import progress
from ssdc.boxes.objects import Found
from ssdc.data.prefetch import prefetch
from ssdc.data.tree import Tree
from ssdc.detect.video import Video
from ssdc.diagnostics import SsdcError
from ssdc.evaluate import results
from ssdc.model.detector import BATCH, Detection, Detector, Source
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


def detect(
    detector: Detector, inputs: Sequence[Path], threshold: float, draw_to: Path | None = None
) -> Iterator[Result]:
    if not inputs:
        raise SsdcError("usage", "there is nothing to detect in", help="name images, folders or videos after the model")
    sources = _gather(inputs, draw_to)
    targets = _targets(list(sources), draw_to) if draw_to else {}
    stills = {path: source for path, source in sources.items() if source}
    yield from _in_images(detector, stills, threshold, targets)
    for video in (path for path in sources if path not in stills):
        yield from _in_video(detector, video, threshold, targets.get(video))
    if notice := detector.cap_notice():
        log.warning("%s", notice)


def _in_images(
    detector: Detector, sources: dict[Path, Source], threshold: float, targets: dict[Path, Path]
) -> Iterator[Result]:
    def finish(entry: tuple[Path, Found]) -> Result:
        path, found = entry
        if targets:
            draw.save(_drawn(sources[path].decode(1), found, detector), targets[path])
        return Result(path, None, detector.listed(found), found)

    entries = detector.stream(sources, sources.__getitem__, threshold)
    return progress.each("Detecting", len(sources), prefetch(finish, entries, workers=bool(targets), ahead=BATCH))


def _in_video(detector: Detector, path: Path, threshold: float, target: Path | None) -> Iterator[Result]:
    def finish(entry: tuple[int, tuple[np.ndarray, Found]]) -> Result:
        index, (pixels, found) = entry
        if target:
            video.write(_drawn(pixels, found, detector))
        return Result(path, index, detector.listed(found), found)

    with Video(path, target) as video:
        entries = enumerate(detector.stream(video.frames(), Source.of, threshold))
        yield from progress.each(path.name, video.length, prefetch(finish, entries, workers=bool(target), ahead=BATCH))


def _drawn(pixels: np.ndarray, found: Found, detector: Detector) -> np.ndarray:
    return draw.boxes(pixels, found.boxes, found.classes, detector.classes, found.scores)


def saving(
    stream: Iterator[Result], classes: list[str], folder: Path, format: results.ResultFormat
) -> Iterator[Result]:
    """Pass the results on, and write them all at the end."""
    passed, named = [], []
    for result in stream:
        passed.append(result)
        yield result
    for result, image in zip(passed, results.image_names([result.image for result in passed]), strict=True):
        name = image if result.frame is None else f"{image}_{result.frame:06}"
        named.append((int(name) if format == "coco" and name.isdecimal() else name, result.found))
    results.write(folder, format, named, classes, {})


def _gather(inputs: Sequence[Path], draw_to: Path | None) -> dict[Path, Source | None]:
    """Each image with its source, and each video. A bad image is an error if named, and skipped if in a folder."""
    found: dict[Path, Source | None] = {}
    for named in inputs:
        if not named.exists():
            raise SsdcError("missing-file", "there is no such file or folder", named, help="check the path")
        if not named.is_dir():
            found[named] = _source(named)
            continue
        tree = Tree(named)
        paths = [*tree.images(), *tree.files(*VIDEO_SUFFIXES)]
        if not paths:
            raise SsdcError("no-images", "the folder holds no images or videos", named, help="check the path")
        if draw_to and named.resolve() in draw_to.resolve().parents:  # earlier drawings are not input
            paths = [path for path in paths if draw_to.resolve() not in path.resolve().parents]
        for path in paths:
            try:
                found[path] = _source(path)
            except SsdcError as error:
                log.warning("%s: %s; skipped it", path, error.message)
    return found


def _source(path: Path) -> Source | None:
    return None if path.suffix.lower() in VIDEO_SUFFIXES else Source.of(path)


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
    for target in targets.values():
        a_photograph = target.exists() and target.suffix.lower() not in VIDEO_SUFFIXES and not draw.is_ours(target)
        if a_photograph or target.resolve() in sources:
            raise SsdcError(
                "exists", "a drawing would replace this file", target, help="give --draw a folder of its own"
            )
    return targets
