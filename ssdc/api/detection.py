"""Run models."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ssdc.api.requests import File, as_override, names_dataset
from ssdc.config.load import Request

if TYPE_CHECKING:
    from collections.abc import Generator, Sequence

    from ssdc.detect.result import Result
    from ssdc.evaluate.results import ResultFormat
    from ssdc.model.detector import Detector


def load(model: File, *overrides: str) -> Detector:
    """Open a `.safetensors` or `.onnx` model, to call on a path, an RGB array, a Pillow image or a list."""
    from ssdc.model.opening import open_detector

    return open_detector(Path(model), Request(overrides))


def detect(
    model: File,
    inputs: Sequence[File],
    *overrides: str,
    threshold: float | None = None,
    classes: str | Sequence[str] | None = None,
    track: bool = False,
    draw: File | None = None,
    crops: File | None = None,
    save: File | None = None,
    format: ResultFormat = "coco",
    tiles: bool | None = None,
    stop: threading.Event | None = None,
) -> Generator[Result]:
    """Yield the detections in each image or frame of some files, folders and streams.

    To end early, close the iterator, or set `stop` from any thread. What is written is then valid up to that frame.
    """
    from ssdc.detect import job, saving

    detector = load(model, *overrides, *as_override(tiles))
    if threshold is None:
        stated = "detect.confidence_threshold" in Request(overrides).given
        threshold = detector.settings.detect.confidence_threshold if stated else detector.threshold
    stop = stop or threading.Event()
    options = job.Options(threshold, classes, track, Path(draw) if draw else None, Path(crops) if crops else None, stop)
    results = job.detect(detector, list(inputs), options)
    names_truth = names_dataset(Request(overrides))
    return saving.save(results, detector, Path(save), format, names_truth, stop) if save else results


def bench(model: File, *overrides: str, batch_size: int = 1, image: File | None = None) -> dict[str, Any]:
    """Median milliseconds a batch for each stage, after warm-up."""
    from ssdc import host
    from ssdc.detect import bench

    detector = load(model, *overrides)
    times = bench.bench(detector, batch_size, Path(image) if image else None)
    return {
        **times,
        "batch_size": batch_size,
        "threads": host.thread_count(detector.settings.threads),
        "backend": detector.runtime,
    }
