"""A view: how a window of an image lands on the network's input, for pixels and for boxes."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from ssdc.boxes import geometry
from ssdc.config.augment import Augment, Resize
from ssdc.data.augment.windows import WHOLE, choose_window, find_emitted
from ssdc.data.images import REDUCTIONS
from ssdc.size import Size

INTERPOLATIONS = {
    "LINEAR": cv2.INTER_LINEAR,
    "AREA": cv2.INTER_AREA,
    "NEAREST": cv2.INTER_NEAREST_EXACT,
    "CUBIC": cv2.INTER_CUBIC,
    "LANCZOS4": cv2.INTER_LANCZOS4,
}
BORDERS = {"CONSTANT": cv2.BORDER_CONSTANT, "MIRRORED": cv2.BORDER_REFLECT_101, "REPEAT_NEAREST": cv2.BORDER_REPLICATE}


@dataclass(frozen=True)
class View:
    image_size: Size
    window: np.ndarray  # in the image's pixels
    fitted: Size  # what the window is resized to
    canvas: Size  # that, with its padding
    margin: np.ndarray  # the padding on each side, as fractions of the canvas's width and height
    crop: np.ndarray  # in the canvas's pixels
    resize: Resize
    interpolation: str = "LINEAR"
    mirrored: bool = False

    @cached_property
    def reduction(self) -> int:
        """How much smaller the image can be decoded and still be scaled down afterwards."""
        shrink = min(geometry.sides(self.window) / self.fitted.xy)
        return max(factor for factor in REDUCTIONS if factor == 1 or factor <= min(shrink, *self.image_size))

    def boxes(self, boxes: np.ndarray) -> np.ndarray:
        """From fractions of the image to fractions of the input, clipped."""
        moved = geometry.project(self.on_canvas(boxes), self.crop_fractions) * self._box_scale
        return geometry.mirror(moved) if self.mirrored else moved

    def whole_boxes(self, boxes: np.ndarray) -> np.ndarray:
        """Like `boxes`, but each is shown by the crop that holds the most of it, as some crop in training will."""
        placed, extent = self.on_canvas(boxes), geometry.sides(self.crop_fractions)
        sides = np.minimum(geometry.sides(placed) / extent, 1)
        centres = (geometry.centres(placed) - self.crop_fractions[:2]) / extent
        return geometry.from_centres(centres.clip(sides / 2, 1 - sides / 2), sides)

    def on_canvas(self, boxes: np.ndarray) -> np.ndarray:
        margin = np.tile(self.margin, 2)
        return margin + geometry.project(boxes, self.window / self.image_size.box_scale) * (1 - 2 * margin)

    def to_pixels(self, boxes: np.ndarray) -> np.ndarray:
        """From fractions of the input back to pixels of the image."""
        boxes, margin = geometry.mirror(boxes) if self.mirrored else boxes, np.tile(self.margin, 2)
        on_canvas = geometry.locate(boxes / self._box_scale, self.crop_fractions)
        pixels = geometry.locate((on_canvas - margin) / (1 - 2 * margin), self.window)
        return np.asarray(pixels.clip(0, self.image_size.box_scale))

    def resample(self, pixels: np.ndarray) -> tuple[np.ndarray, list[int]]:
        """The part of the window that is image, resized, and how far it stays from the top, bottom, left and right."""
        (x1, y1, x2, y2), (height, width) = self.window.tolist(), self.image_size
        across, down = (max(x1, 0), min(x2, width)), (max(y1, 0), min(y2, height))
        (top, bottom), (left, right) = _span(down, y1, y2, self.fitted[0]), _span(across, x1, x2, self.fitted[1])
        rows, columns = _span(down, 0, height, pixels.shape[0]), _span(across, 0, width, pixels.shape[1])
        part = pixels[rows[0] : rows[1], columns[0] : columns[1]]
        resized = cv2.resize(part, (right - left, bottom - top), interpolation=INTERPOLATIONS[self.interpolation])
        return resized, [top, self.fitted[0] - bottom, left, self.fitted[1] - right]

    def pad(self, pixels: np.ndarray) -> np.ndarray:
        tall, wide = self.canvas[0] - self.fitted[0], self.canvas[1] - self.fitted[1]
        edges = [tall // 2, tall - tall // 2, wide // 2, wide - wide // 2]
        return border(pixels, edges, self.resize.pad_value, self.resize.pad_mode)

    def cut_out(self, pixels: np.ndarray) -> np.ndarray:
        x1, y1, x2, y2 = self.crop
        return cv2.flip(pixels[y1:y2, x1:x2], 1) if self.mirrored else pixels[y1:y2, x1:x2]

    @property
    def crop_fractions(self) -> np.ndarray:
        return self.crop / self.canvas.box_scale

    @property
    def _box_scale(self) -> np.ndarray | int:
        height, width = self.resize.height_scale, self.resize.width_scale
        if self.resize.resize_mode == "FIT_SMALL_SIZE" and height and width:
            return np.array(self.image_size.box_scale) / Size(height, width).box_scale
        return 1


def border(pixels: np.ndarray, edges: list[int], colour: tuple[float, ...], mode: str = "CONSTANT") -> np.ndarray:
    top, bottom, left, right = edges
    return cv2.copyMakeBorder(pixels, top, bottom, left, right, BORDERS[mode], value=colour) if any(edges) else pixels


def plain_view(image_size: Size, settings: Augment, size: Size, tile: np.ndarray | None = None) -> View:
    """The view for testing: the whole image or a tile of it, and a central crop."""
    window = WHOLE * image_size.box_scale if tile is None else tile
    return _frame(image_size, window, settings, size, settings.resize.resize_mode, (0.5, 0.5))


def random_view(
    image_size: Size, boxes: np.ndarray, settings: Augment, size: Size, rng: np.random.Generator
) -> tuple[View, np.ndarray]:
    """A view for training, and which of the boxes it keeps."""
    window, kept = choose_window(image_size, boxes, settings, rng)
    mode, interpolation, mirrored = _draw_manner(settings, rng)
    view = _frame(image_size, window, settings, size, mode, tuple(rng.random(2)), interpolation, mirrored)
    if settings.crop:
        kept &= find_emitted(view.on_canvas(boxes), view.crop_fractions, settings.emit_constraint)
    return view, kept & (geometry.area(view.boxes(boxes)) > 0)


def window_view(image_size: Size, window: np.ndarray, settings: Augment, size: Size, rng: np.random.Generator) -> View:
    """A view for training that the window fills."""
    _, interpolation, mirrored = _draw_manner(settings, rng)
    whole = np.array([0, 0, *size.xy])
    view = View(image_size, window, size, size, np.zeros(2), whole, settings.resize, interpolation, mirrored)
    # On the pixels of the image as it is decoded, so that rounding cannot move the picture against its boxes.
    cells = np.rint(window / view.reduction)
    cells[2:] = np.maximum(cells[2:], cells[:2] + 1)
    return replace(view, window=cells * view.reduction)


def _draw_manner(settings: Augment, rng: np.random.Generator) -> tuple[str, str, bool]:
    """The mode of resizing, its interpolation, and whether to mirror."""
    resize, mode, interpolation = settings.resize, "WARP", "LINEAR"
    if rng.random() < resize.prob:
        mode, interpolation = resize.resize_mode, resize.interp_mode[rng.integers(len(resize.interp_mode))]
    return mode, interpolation, bool(settings.mirror) and rng.random() < 0.5


def _span(edges: tuple[float, float], start: float, end: float, length: int) -> tuple[int, int]:
    """The pixels between two edges, at least one, where `start` to `end` is `length` pixels."""
    low, high = (round((edge - start) * length / (end - start)) for edge in edges)
    low = min(max(low, 0), length - 1)
    return low, min(max(high, low + 1), length)


def _frame(
    image_size: Size,
    window: np.ndarray,
    settings: Augment,
    size: Size,
    mode: str,
    crop_at: tuple[float, ...],
    interpolation: str = "LINEAR",
    mirrored: bool = False,
) -> View:
    target = np.array([settings.resize.height or size[0], settings.resize.width or size[1]])
    exact = target.astype(float)
    if mode != "WARP":
        sides = geometry.sides(window)[::-1]
        exact = sides * (max if mode == "FIT_SMALL_SIZE" else min)(target / sides)
    height, width = (max(1, math.floor(length + 1e-6)) for length in exact)
    fitted = Size(height, width)
    canvas = fitted if mode == "FIT_SMALL_SIZE" else Size(*target.tolist())
    margin = (1 - exact / target)[::-1].clip(0) / 2
    crop = settings.crop or canvas
    top, left = (
        min(int(at * (whole - part + 1) - 1e-9), whole - part)
        for at, whole, part in zip(crop_at, canvas, crop, strict=True)
    )
    corners = np.array([left, top, left + crop.width, top + crop.height])
    return View(image_size, window, fitted, canvas, margin, corners, settings.resize, interpolation, mirrored)
