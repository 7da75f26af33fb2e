"""From an image to the network's input, for training and for testing."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from ssdc.boxes import geometry
from ssdc.boxes.objects import Objects
from ssdc.config.augment import Jitter, Window
from ssdc.config.settings import Settings
from ssdc.data.augment.colour import distort
from ssdc.data.augment.noise import add_noise, convert_colours
from ssdc.data.augment.turning import Turn
from ssdc.data.augment.view import View, border, plain_view, random_view, window_view
from ssdc.data.augment.windows import place_window
from ssdc.data.records import Dataset, Record
from ssdc.diagnostics import SsdcError
from ssdc.size import Size

Decode = Callable[[int], np.ndarray]  # the image at a given reduction
BOXES_TO_SAMPLE, FEWEST_IMAGES_SAMPLED = 3000, 200


class Transform:
    def __init__(self, settings: Settings, class_weights: np.ndarray | None = None) -> None:
        """A window picks an object by the weight of its class."""
        self._augment, self._size, self._class_weights = settings.augment, settings.size, class_weights
        self._octaves = settings.network.octaves or 1
        self._tile = settings.detect.tile
        mean = [255 * value for value in settings.input.mean]
        self._mean_pixel = tuple(mean[::-1] if settings.input.order == "BGR" else mean)
        self._plain_view = lru_cache(maxsize=256)(partial(plain_view, settings=self._augment, size=self._size))
        self._check_size()

    def for_training(
        self, decode: Decode, size: Size, objects: Objects, rng: np.random.Generator
    ) -> tuple[np.ndarray, Objects]:
        settings = self._augment
        turn = Turn.draw(settings, rng)
        view, objects = self._draw_view(turn, size, objects, rng)
        pixels, gaps = view.resample(turn.pixels(decode(view.reduction)))
        if settings.distort:
            pixels = distort(pixels, settings.distort, rng)
        pixels = view.pad(border(pixels, gaps, self._mean_pixel))
        if settings.noise:
            pixels = add_noise(pixels, settings.noise, rng)
        return view.cut_out(pixels), objects

    def for_testing(self, decode: Decode, size: Size, tile: np.ndarray | None = None) -> tuple[np.ndarray, View]:
        view = self._plain_view(size) if tile is None else self.view_of(size, tile)
        noise = self._augment.noise
        pixels = view.pad(border(*view.resample(decode(view.reduction)), self._mean_pixel))
        # A network that only ever saw another colour space needs that one in testing too.
        return view.cut_out(convert_colours(pixels, noise) if noise and noise.prob == 1 else pixels), view

    def view_of(self, size: Size, tile: np.ndarray) -> View:
        return plain_view(size, self._augment, self._size, tile)

    def scale(self, size: Size) -> np.ndarray:
        """The input's pixels to one of an image of this size, across and down."""
        if self._tile:
            return np.divide(self._size.xy, self._tile.xy)
        return np.divide(self._plain_view(size).fitted.xy, size.xy)

    def boxes(self, records: Sequence[Record]) -> list[np.ndarray]:
        """Each record's boxes as fractions of the input, before any augmentation."""
        if self._tile:
            return [record.pixel_boxes() / self._tile.box_scale for record in records]
        if self._augment.resize.resize_mode == "WARP" and not self._augment.crop:
            return [record.fractions() for record in records]
        return [self._plain_view(record.shape).whole_boxes(record.fractions()) for record in records]

    def sample_boxes(self, dataset: Dataset) -> np.ndarray:
        """Boxes as training will see them, always the same ones."""
        rng = np.random.default_rng(0)
        labelled = [record for record in dataset.splits["train"].records if record.labels]
        found, total = self.boxes(labelled[:1]), 0
        for index in np.resize(rng.permutation(len(labelled)), BOXES_TO_SAMPLE // 3):
            record, turn = labelled[index], Turn.draw(self._augment, rng)
            _, objects = self._draw_view(turn, record.shape, dataset.objects(record), rng)
            found.append(objects.boxes[~objects.crowd & ~objects.cut])
            total += len(found[-1])
            if total >= BOXES_TO_SAMPLE and len(found) > FEWEST_IMAGES_SAMPLED:
                break
        return np.concatenate(found)

    def _draw_view(self, turn: Turn, size: Size, objects: Objects, rng: np.random.Generator) -> tuple[View, Objects]:
        """A view of the turned image, and the objects as it shows them."""
        size, objects = turn.size(size), replace(objects, boxes=turn.boxes(objects.boxes))
        window, window_size = self._augment.window, self._augment.window_size
        if window and window_size:
            return self._draw_window(window, window_size, size, objects, rng)
        view, kept = random_view(size, objects.boxes, self._augment, self._size, rng)
        return view, replace(objects, boxes=view.boxes(objects.boxes))[kept]

    def _draw_window(
        self, settings: Window, window_size: Size, size: Size, objects: Objects, rng: np.random.Generator
    ) -> tuple[View, Objects]:
        box = None
        if len(objects) and settings.on_objects and rng.random() < settings.on_objects:
            weights = np.ones(len(objects)) if self._class_weights is None else self._class_weights[objects.classes]
            box = rng.choice(objects.boxes, p=weights / weights.sum()) * size.box_scale
        sides = window_size.xy / self.scale(size)
        window = place_window(size, sides, box, self._augment.jitter or Jitter(), self._octaves, rng)
        view = window_view(size, window, self._augment, window_size, rng)
        visible = geometry.cover(objects.boxes, (view.window / size.box_scale)[None])[:, 0]
        shown = replace(objects, boxes=view.boxes(objects.boxes), cut=visible < settings.least_visible)
        return view, shown[visible > 0]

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
