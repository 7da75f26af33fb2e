"""Time the three stages of detection."""

import time
from pathlib import Path

import cv2
import numpy as np

from ssdc.config.settings import Data
from ssdc.data import images, shapes
from ssdc.model.detector import Detector
from ssdc.model.inputs import MeasuredImage

STAGES = ("preprocess_ms", "network_ms", "postprocess_ms", "total_ms")
WARM_UP, FEWEST_RUNS, MOST_RUNS, SECONDS = 3, 10, 300, 2


def bench(detector: Detector, batch_size: int = 1, image: Path | None = None) -> dict[str, float]:
    """Median milliseconds for one batch, from decoded pixels to detections."""
    if image:
        pixels = MeasuredImage.of(image).decode(1)
    else:
        (record,) = shapes.generate(Data(train_images=1, val_images=1), 0).splits["val"].records
        pixels = cv2.resize(images.decode(record.picture), (640, 480))
    runs: list[list[float]] = []
    for _ in range(WARM_UP):
        _seconds(detector, [pixels] * batch_size)
    deadline = time.perf_counter() + SECONDS
    while len(runs) < FEWEST_RUNS or (len(runs) < MOST_RUNS and time.perf_counter() < deadline):
        runs.append(_seconds(detector, [pixels] * batch_size))
    return dict(zip(STAGES, (1000 * np.median(runs, axis=0)).round(3).tolist(), strict=True))


def _seconds(detector: Detector, photographs: list[np.ndarray]) -> list[float]:
    start = time.perf_counter()
    measured = map(MeasuredImage.of, photographs)
    inputs, views = zip(*(detector.cutter.transform.for_testing(*image) for image in measured), strict=True)
    batch = np.stack(inputs)
    prepared = time.perf_counter()
    outputs = detector.predict(batch)
    predicted = time.perf_counter()
    detector.postprocess(outputs, views, detector.threshold)
    end = time.perf_counter()
    return [prepared - start, predicted - prepared, end - predicted, end - start]
