"""From an image to the network's input, for training and for testing."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from ssdc.boxes.objects import Objects
from ssdc.config.settings import Settings
from ssdc.data.augment.colour import distort
from ssdc.data.augment.noise import add_noise, convert_colours
from ssdc.data.augment.turning import Turn
from ssdc.data.augment.view import View, border, plain_view, random_view
from ssdc.data.records import Dataset, Record
from ssdc.diagnostics import SsdcError
from ssdc.size import Size

Decode = Callable[[int], np.ndarray]  # the image at a given reduction
BOXES_TO_SAMPLE, FEWEST_IMAGES_SAMPLED = 3000, 200


class Transform:
    def __init__(self, settings: Settings) -> None:
        self._augment, self._size = settings.augment, settings.size
        mean = [255 * value for value in settings.input.mean]
        self._mean_pixel = tuple(mean[::-1] if settings.input.order == "BGR" else mean)
        self._plain_view = lru_cache(maxsize=256)(partial(plain_view, settings=self._augment, size=self._size))
        self._check_size()

    def for_training(
        self, decode: Decode, size: tuple[int, int], objects: Objects, rng: np.random.Generator
    ) -> tuple[np.ndarray, Objects]:
        settings = self._augment
        turn = Turn.draw(settings, rng)
        view, objects = self._draw_view(turn, Size(*size), objects, rng)
        pixels, gaps = view.resample(turn.pixels(decode(view.reduction)))
        if settings.distort:
            pixels = distort(pixels, settings.distort, rng)
        pixels = view.padded(border(pixels, gaps, self._mean_pixel))
        if settings.noise:
            pixels = add_noise(pixels, settings.noise, rng)
        return view.cropped(pixels), objects

    def for_testing(self, decode: Decode, size: tuple[int, int]) -> tuple[np.ndarray, View]:
        view, noise = self._plain_view(Size(*size)), self._augment.noise
        pixels = view.padded(view.resample(decode(view.reduction))[0])
        # A network that only ever saw another colour space needs that one in testing too.
        return view.cropped(convert_colours(pixels, noise) if noise and noise.prob == 1 else pixels), view

    def boxes(self, records: Sequence[Record]) -> list[np.ndarray]:
        """Each record's boxes as fractions of the input, before any augmentation."""
        if self._augment.resize.resize_mode == "WARP" and not self._augment.crop:
            return [record.fractions() for record in records]
        return [self._plain_view(Size(*record.shape)).whole_boxes(record.fractions()) for record in records]

    def sample_boxes(self, dataset: Dataset) -> np.ndarray:
        """Boxes as training will see them, always the same ones."""
        rng = np.random.default_rng(0)
        labelled = [record for record in dataset.splits["train"].records if record.labels]
        found, total = self.boxes(labelled[:1]), 0
        for index in np.resize(rng.permutation(len(labelled)), BOXES_TO_SAMPLE // 3):
            record, turn = labelled[index], Turn.draw(self._augment, rng)
            _, objects = self._draw_view(turn, Size(*record.shape), dataset.objects(record), rng)
            found.append(objects.boxes[~objects.crowd & ~objects.cut])
            total += len(found[-1])
            if total >= BOXES_TO_SAMPLE and len(found) > FEWEST_IMAGES_SAMPLED:
                break
        return np.concatenate(found)

    def _draw_view(self, turn: Turn, size: Size, objects: Objects, rng: np.random.Generator) -> tuple[View, Objects]:
        """A view of the turned image, and the objects as it shows them."""
        boxes = turn.boxes(objects.boxes)
        view, kept = random_view(turn.size(size), boxes, self._augment, self._size, rng)
        return view, replace(objects, boxes=view.boxes(boxes))[kept]

    def _check_size(self) -> None:
        resize, crop, (height, width) = self._augment.resize, self._augment.crop, self._size
        resized = (resize.height or height, resize.width or width)
        if resize.resize_mode == "FIT_SMALL_SIZE" and (not crop or resize.height_scale or resize.width_scale):
            raise SsdcError(
                "conflict",
                "FIT_SMALL_SIZE gives each image its own size, and a network is compiled for one",
                "augment.resize.resize_mode",
                help=f"crop with augment.crop_h={height} augment.crop_w={width} and leave the scales unset, "
                "or use augment.resize.resize_mode=FIT_LARGE_SIZE_AND_PAD",
            )
        if (crop or resized) != self._size or resized[0] < height or resized[1] < width:
            raise SsdcError(
                "conflict",
                f"resizing to {resized[0]}x{resized[1]}"
                + (f" and cropping {crop[0]}x{crop[1]}" if crop else "")
                + f" does not give the input of {height}x{width}",
                "augment.resize",
                help="make data_shape the crop's size, and the resize at least as large",
            )
