"""A model that is ready to run on images."""

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

import numpy as np

from ssdc.backends.choose import Chosen
from ssdc.backends.protocol import Predictor
from ssdc.boxes.objects import Found
from ssdc.coder import Coder
from ssdc.config.settings import Settings
from ssdc.data import images
from ssdc.data.augment.transform import Decode, Transform
from ssdc.data.augment.view import View
from ssdc.data.loader import worker_count
from ssdc.data.prefetch import prefetch
from ssdc.data.records import Box, Picture, Record
from ssdc.data.seen import NOTHING, Past
from ssdc.diagnostics import SsdcError
from ssdc.model import decode
from ssdc.model.file import CategoryIds, Model
from ssdc.passes.optimize import for_inference

BATCH = 8
SHOWN_THRESHOLD = 0.5
Item = TypeVar("Item")
Finish = Callable[[list[np.ndarray], float], tuple[Found, bool]]  # one image's outputs and a threshold to detections


class Detection(NamedTuple):
    name: str
    score: float
    box: Box  # x1, y1, x2, y2 in pixels of the image as it is displayed


class MeasuredImage(NamedTuple):
    """An image that has been measured, and can be decoded at the size that is needed."""

    decode: Decode
    size: tuple[int, int]

    @classmethod
    def of(cls, image: str | PathLike[str] | np.ndarray) -> Self:
        if not isinstance(image, np.ndarray):
            picture = Picture(Path(image))
            return cls(partial(images.decode, picture), images.measure(picture))
        if image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
            message = f"expected height x width x 3 RGB bytes, found {image.dtype} of shape {image.shape}"
            raise SsdcError("bad-image", message, help="convert the array, or pass the file's path")
        return cls(partial(images.reduce, image), (image.shape[0], image.shape[1]))

    @classmethod
    def of_record(cls, record: Record, decode: Callable[[Picture, int], np.ndarray] = images.decode) -> Self:
        return cls(partial(decode, record.picture), record.shape)


@dataclass
class Detector:
    """Any number of threads may share one."""

    settings: Settings
    classes: list[str]
    runtime: str
    predict: Predictor
    finish: Finish
    category_ids: CategoryIds | None = None
    past: Past = NOTHING
    capped_images: int = 0  # how many have lost detections to `detect.top_k` or `detect.keep_top_k`

    def __post_init__(self) -> None:
        self.transform = Transform(self.settings)
        self._counting = threading.Lock()

    @classmethod
    def of(cls, model: Model, chosen: Chosen) -> Self:
        settings = model.settings
        graph, weights = for_inference(model.graph, model.weights, settings.input)
        predict = chosen.backend.predictor(graph, weights, chosen.devices[0])
        finish = make_finish(Coder.of(graph, settings.loss), settings)
        return cls(settings, model.classes, chosen.name, predict, finish, model.category_ids, model.past)

    def __call__(self, image: str | PathLike[str] | np.ndarray, threshold: float = SHOWN_THRESHOLD) -> list[Detection]:
        """The objects in an image file or an RGB array, best first."""
        pixels, view = self.transform.for_testing(*MeasuredImage.of(image))
        return self.list_detections(self.postprocess(self.predict(pixels[None]), [view], threshold)[0])

    def stream(
        self,
        items: Iterable[Item],
        source: Callable[[Item], MeasuredImage],
        threshold: float | None = None,
        batch: int = BATCH,
    ) -> Iterator[tuple[Item, Found]]:
        """Each item with its detections in pixels. Images are read while the network runs."""

        def prepare(item: Item) -> tuple[Item, np.ndarray, View]:
            return item, *self.transform.for_testing(*source(item))

        prepared = prefetch(prepare, items, worker_count(self.settings), batch + 1, self.settings.train.stall_seconds)
        while group := list(itertools.islice(prepared, batch)):
            members, pixels, views = zip(*group, strict=True)
            yield from zip(members, self.postprocess(self.predict(np.stack(pixels)), views, threshold), strict=True)

    def postprocess(
        self, outputs: list[np.ndarray], views: Iterable[View], threshold: float | None = None
    ) -> list[Found]:
        threshold = self.settings.detect.confidence_threshold if threshold is None else threshold
        results = []
        for view, *own in zip(views, *outputs, strict=True):
            found, capped = self.finish(own, threshold)
            with self._counting:
                self.capped_images += capped
            results.append(replace(found, boxes=view.to_pixels(found.boxes)))
        return results

    def list_detections(self, found: Found) -> list[Detection]:
        return [Detection(self.classes[c], score, (x1, y1, x2, y2)) for c, score, (x1, y1, x2, y2) in found.rows()]

    def cap_notice(self) -> str | None:
        detect = self.settings.detect
        if not self.capped_images:
            return None
        return (
            f"{self.capped_images:,} of the images reached a cap on detections and lost their lowest scores; "
            f"raise detect.top_k ({detect.top_k}) or detect.keep_top_k ({detect.keep_top_k}), or set them to -1"
        )


def make_finish(coder: Coder, settings: Settings) -> Finish:
    def finish(outputs: list[np.ndarray], threshold: float) -> tuple[Found, bool]:
        offsets, logits = outputs
        scores = coder.scores(logits)
        return decode.detections(offsets, scores, coder, replace(settings.detect, confidence_threshold=threshold))

    return finish
