"""A model that is ready to run on images."""

import itertools
import math
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from os import PathLike
from typing import Self, overload

import numpy as np
from PIL import Image, ImageOps

from ssdc.backends.choose import Chosen
from ssdc.backends.protocol import Predictor
from ssdc.boxes.objects import Found
from ssdc.boxes.tiles import Tile, merge
from ssdc.coder import Coder
from ssdc.config.settings import Settings
from ssdc.data import depth
from ssdc.data.augment.view import View
from ssdc.data.loader import worker_count
from ssdc.data.prefetch import prefetch
from ssdc.data.seen import NOTHING, Past
from ssdc.diagnostics import count
from ssdc.model import decode
from ssdc.model.detections import Detection, Detections
from ssdc.model.file import CategoryIds, Model
from ssdc.model.inputs import Cutter, Cutting, MeasuredImage
from ssdc.passes.optimize import for_inference
from ssdc.size import Size

BATCH = 8
FAINT = 0.5  # of the model's threshold; a cap that costs only lower scores is not worth a notice
USUAL_THRESHOLD = 0.5  # for a model that stores none
OVERSIZED = 3  # times the side of the training images
USUAL_SHRINKING = 3  # from those to the input, for a model that does not store their size
AnyImage = str | PathLike[str] | np.ndarray | Image.Image
Finish = Callable[[list[np.ndarray], float], tuple[Found, bool]]  # one image's outputs and a threshold to detections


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
    oversized_images: int = 0

    def __post_init__(self) -> None:
        self.cutter = Cutter(self.settings)
        self._counting = threading.Lock()

    @classmethod
    def of(cls, model: Model, chosen: Chosen) -> Self:
        settings = model.settings
        graph, weights = for_inference(model.graph, model.weights, settings.input)
        predict = chosen.backend.predictor(graph, weights, chosen.devices[0])
        finish = make_finish(Coder.of(graph, settings.loss), settings)
        return cls(settings, model.classes, chosen.name, predict, finish, model.category_ids, model.past)

    @property
    def threshold(self) -> float:
        """The lowest score that is reported, unless another is asked for."""
        stored = self.settings.detect.threshold
        return USUAL_THRESHOLD if stored is None else stored

    @overload
    def __call__(self, image: AnyImage, threshold: float | None = None, tiles: bool | None = None) -> Detections: ...

    @overload
    def __call__(
        self, image: list[AnyImage] | tuple[AnyImage, ...], threshold: float | None = None, tiles: bool | None = None
    ) -> list[Detections]: ...

    def __call__(
        self,
        image: AnyImage | list[AnyImage] | tuple[AnyImage, ...],
        threshold: float | None = None,
        tiles: bool | None = None,
    ) -> Detections | list[Detections]:
        """The objects in an image file, an RGB array or a Pillow image, best first. A list of them gives a list."""
        threshold = self.threshold if threshold is None else threshold
        if not isinstance(image, list | tuple):
            return self.list_detections(self.find(_measure(image), threshold, tiles))
        entries = self._run(image, _measure, threshold, tiles, worker_count(self.settings))
        return [self.list_detections(found) for _, found in entries]

    def find(self, image: MeasuredImage, threshold: float, tiles: bool | None = None) -> Found:
        """One image's detections in pixels, on the caller's thread."""
        ((_, found),) = self._run([image], lambda measured: measured, threshold, tiles, workers=0)
        return found

    def stream[Item](
        self, items: Iterable[Item], source: Callable[[Item], MeasuredImage], threshold: float | None = None
    ) -> Iterator[tuple[Item, Found]]:
        """Each item with its detections in pixels. Images are read while the network runs."""
        return self._run(items, source, threshold, None, worker_count(self.settings))

    def _run[Item](
        self,
        items: Iterable[Item],
        source: Callable[[Item], MeasuredImage],
        threshold: float | None,
        tiles: bool | None,
        workers: int,
    ) -> Iterator[tuple[Item, Found]]:
        detect = self.settings.detect
        in_tiles = bool(detect.tiles if tiles is None else tiles)
        cuttings = ((item, cutting) for item in items for cutting in self.cutter.cut(source(item), in_tiles))
        done: list[tuple[Tile, Found]] = []
        for (item, cutting), view, found in self._detect_in(cuttings, threshold, workers):
            if cutting.tile is None:
                self._count_if_oversized(view.image_size)
                yield item, found
                continue
            done.append((cutting.tile, found))
            if cutting.is_last:
                laid, parts = zip(*done, strict=True)
                yield item, merge(laid, parts, view.image_size, detect.nms_threshold, detect.force_suppress)
                done = []

    def _detect_in[Item](
        self, jobs: Iterable[tuple[Item, Cutting]], threshold: float | None, workers: int
    ) -> Iterator[tuple[tuple[Item, Cutting], View, Found]]:
        """In batches, which may hold parts of several images."""

        def prepare(job: tuple[Item, Cutting]) -> tuple[tuple[Item, Cutting], np.ndarray, View]:
            return job, *job[1].make()

        prepared = prefetch(prepare, jobs, workers, BATCH + 1, self.settings.train.stall_seconds)
        for group in itertools.batched(prepared, BATCH, strict=False):
            members, pixels, views = zip(*group, strict=True)
            found = self.postprocess(self.predict(np.stack(pixels)), views, threshold)
            yield from zip(members, views, found, strict=True)

    def postprocess(
        self, outputs: list[np.ndarray], views: Iterable[View], threshold: float | None = None
    ) -> list[Found]:
        threshold = self.settings.detect.confidence_threshold if threshold is None else threshold
        results = []
        for view, *own in zip(views, *outputs, strict=True):
            found, capped = self.finish(own, threshold)
            with self._counting:
                self.capped_images += capped and bool(found.scores.min(initial=1) >= FAINT * self.threshold)
            results.append(replace(found, boxes=view.to_pixels(found.boxes)))
        return results

    def list_detections(self, found: Found) -> Detections:
        rows = (Detection(self.classes[c], score, (x1, y1, x2, y2)) for c, score, (x1, y1, x2, y2) in found.rows())
        return Detections(rows, self.classes)

    def list_notices(self) -> list[str]:
        """What a user should know about the images so far."""
        detect, notices = self.settings.detect, []
        if self.capped_images:
            notices.append(
                f"{self.capped_images:,} of the {'tiles' if detect.tiles else 'images'} reached a cap on detections "
                f"and lost their lowest scores; raise detect.top_k ({detect.top_k}) or detect.keep_top_k "
                f"({detect.keep_top_k}), or set them to -1"
            )
        if self.oversized_images:
            notices.append(
                f"Shrank {count(self.oversized_images, 'image')} many times larger than this model was trained on; "
                "if the objects are small in them, add --tiles"
            )
        return notices

    def _count_if_oversized(self, image: Size) -> None:
        trained_on = self.settings.detect.tile_size
        usual_area = math.prod(trained_on) if trained_on else USUAL_SHRINKING**2 * self.settings.size.area
        with self._counting:
            self.oversized_images += image.area >= OVERSIZED**2 * usual_area


def _measure(image: AnyImage) -> MeasuredImage:
    """A Pillow image is turned and scaled as its file would be."""
    if not isinstance(image, Image.Image):
        return MeasuredImage.of(image)
    upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith(("I", "F")):
        upright = Image.fromarray(depth.to_bytes(np.asarray(upright)))
    return MeasuredImage.of(np.asarray(upright.convert("RGB")))


def make_finish(coder: Coder, settings: Settings) -> Finish:
    def finish(outputs: list[np.ndarray], threshold: float) -> tuple[Found, bool]:
        offsets, logits = outputs
        scores = coder.scores(logits)
        return decode.detections(offsets, scores, coder, replace(settings.detect, confidence_threshold=threshold))

    return finish


def make_decoded_finish(settings: Settings) -> Finish:
    """For a network that gives boxes and scores. A box is its own offset from an anchor of zeros."""
    as_they_are = replace(settings.loss, code_type="CORNER", encode_variance_in_target=True)

    def finish(outputs: list[np.ndarray], threshold: float) -> tuple[Found, bool]:
        boxes, scores = outputs
        coder = Coder(np.zeros_like(boxes), np.ones_like(boxes), as_they_are)
        with_background = np.pad(scores.T, [(int(as_they_are.has_background), 0), (0, 0)])
        return decode.detections(
            boxes, with_background, coder, replace(settings.detect, confidence_threshold=threshold)
        )

    return finish
