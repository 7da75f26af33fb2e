"""Detect objects in images, video files and streams, and write their pictures."""

import logging
import threading
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np

from ssdc import host, progress
from ssdc.boxes.objects import Found
from ssdc.data.prefetch import prefetch
from ssdc.detect.camera import CameraReader
from ssdc.detect.frames import Frame
from ssdc.detect.pictures import Crops, Drawings, Source
from ssdc.detect.recording import recording
from ssdc.detect.result import Result
from ssdc.detect.sources import Sources, Stream, gather
from ssdc.detect.stopping import keeping_output, until
from ssdc.detect.streams import StreamReader
from ssdc.detect.tracking import UNCONFIRMED, Tracker
from ssdc.detect.video import VideoReader
from ssdc.diagnostics import SsdcError, count, suggest
from ssdc.model.detector import BATCH, Detector
from ssdc.model.inputs import MeasuredImage
from ssdc.outputs import Output
from ssdc.pictures import draw

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    threshold: float
    classes: str | Sequence[str] | None = None
    track: bool = False
    draw: Path | None = None
    crops: Path | None = None
    stop: threading.Event = field(default_factory=threading.Event)


def detect(detector: Detector, inputs: Sequence[str | PathLike[str]], options: Options) -> Generator[Result]:
    if options.track:
        host.require("trackforge", "track")
    sources = gather(inputs, [folder for folder in (options.draw, options.crops) if folder], options.stop)
    job = Job(detector, sources, options)
    if sources.images:
        yield from job.in_images()
    for path in until(options.stop, sources.videos):
        yield from job.in_video(path)
    for stream in until(options.stop, sources.streams):
        yield from job.in_stream(stream)
    for notice in detector.list_notices():
        log.warning("%s", notice)


class Job:
    def __init__(self, detector: Detector, sources: Sources, options: Options) -> None:
        self._detector, self._images, self._options = detector, sources.images, options
        self._is_wanted = _choose_classes(options.classes, detector.classes)
        classes, overwrite = detector.classes, detector.settings.overwrite
        self._drawings = Drawings(sources, Output(options.draw, overwrite), classes) if options.draw else None
        self._crops = Crops(sources, Output(options.crops, overwrite), classes) if options.crops else None

    def in_images(self) -> Iterator[Result]:
        images, options = self._images, self._options
        has_pictures = bool(self._drawings or self._crops)
        if options.track:
            log.warning("--track follows objects in video, so those in still images get no number")

        def finish(entry: tuple[Path, Found]) -> Result:
            path, found = entry[0], self._filter(entry[1])
            tracks = np.full(len(found), UNCONFIRMED) if options.track else None
            result = Result(path, None, self._detector.list_detections(found), found, tracks)
            if has_pictures:
                self._write_pictures(path, result, images[path].decode(1))
            return result

        entries = until(options.stop, self._detector.stream(images, images.__getitem__, options.threshold))
        return progress.each("Detecting", len(images), prefetch(finish, entries, workers=has_pictures, ahead=BATCH))

    def in_video(self, path: Path) -> Iterator[Result]:
        with closing(VideoReader(path)) as reader:
            entries = self._detector.stream(reader.frames(), _measure, self._options.threshold)
            yield from self._in_frames(path, entries, reader.length)

    def in_stream(self, stream: Stream) -> Iterator[Result]:
        """One frame at a time, since the first of a batch would wait for the last."""
        stop, threshold = self._options.stop, self._options.threshold
        reader = StreamReader(stream, stop) if stream.camera is None else CameraReader(stream.camera, stop)
        with closing(reader):
            entries = ((frame, self._detector.find(_measure(frame), threshold)) for frame in reader.frames())
            yield from self._in_frames(stream, entries, None)

    def _in_frames(self, source: Source, entries: Iterable[tuple[Frame, Found]], total: int | None) -> Iterator[Result]:
        name = source.name if isinstance(source, Stream) else source
        tracker, recorder = Tracker() if self._options.track else None, None
        done = passed = 0
        with progress.task(source.name, total) as advance, keeping_output() as outputs:
            for frame, everything in until(self._options.stop, entries):
                found = self._filter(everything)
                tracks = tracker.follow(found) if tracker else None
                result = Result(name, frame.number, self._detector.list_detections(found), found, tracks)
                if self._crops:
                    self._crops.save(source, result, frame.pixels)
                if self._drawings:
                    if recorder is None:
                        path = outputs.enter_context(self._drawings.writing(source))
                        recorder = outputs.enter_context(recording(path, frame))
                    recorder.write(frame._replace(pixels=self._drawings.draw(result, frame.pixels)))
                yield result
                done, passed = done + 1, frame.number + 1
                advance(1, _describe(result))
        if done < passed:
            log.info("%s: dropped %s of %s to keep up", name, f"{passed - done:,}", count(passed, "frame"))

    def _filter(self, found: Found) -> Found:
        return found[self._is_wanted[found.classes]]

    def _write_pictures(self, path: Path, result: Result, pixels: np.ndarray) -> None:
        if self._crops:
            self._crops.save(path, result, pixels)
        if self._drawings:
            with self._drawings.writing(path) as scratch:
                draw.save(self._drawings.draw(result, pixels), scratch)


def _choose_classes(asked: str | Sequence[str] | None, known: list[str]) -> np.ndarray:
    """Whether each class is wanted. Text is a list with commas, unless it is the name of a class."""
    if asked is None:
        return np.ones(len(known), bool)
    if isinstance(asked, str):
        asked = [asked] if asked in known else [name.strip() for name in asked.strip(", ").split(",")]
    for name in asked:
        if name not in known:
            raise SsdcError(
                "unknown-choice", f"the model has no class `{name}`", "--classes", help=suggest(name, known)
            )
    return np.array([name in asked for name in known])


def _measure(frame: Frame) -> MeasuredImage:
    return MeasuredImage.of(frame.pixels)


def _describe(result: Result) -> str:
    names = Counter(detection.name for detection in result.detections)
    return ", ".join(f"{number} {name}" for name, number in names.most_common(3))
