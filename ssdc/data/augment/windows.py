"""Choose the part of an image to train on: expansion, batch samplers and jitter."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from ssdc.boxes import geometry
from ssdc.config.augment import Augment, Emit, Expand, Jitter, Sampler
from ssdc.size import Size

WHOLE = np.array([0.0, 0.0, 1.0, 1.0])
LARGEST_IN_A_WINDOW = 0.85  # of its side
HELD_OF_AN_OBJECT = 0.9  # the share of each of its sides that a window around it is sure to show


def choose_window(
    size: Size, boxes: np.ndarray, settings: Augment, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A window in whole pixels, which may reach past the image, and which of the boxes it emits."""
    scale = np.array(size.box_scale)
    window, kept = WHOLE * scale, np.ones(len(boxes), bool)
    if settings.expand:
        window = _expand(size, settings.expand, rng)
    samplers = [sampler for sampler in settings.batch_sampler.values() if sampler and sampler.use_original_image]
    if samplers:
        window = _within(window, _sample(geometry.project(boxes, window / scale), samplers, rng))
        kept &= find_emitted(boxes, window / scale, settings.emit_constraint)
    if settings.jitter:
        window = _within(window, _jitter(settings.jitter, rng))
        kept &= find_emitted(boxes, window / scale, settings.emit_constraint)
    return window, kept


def place_window(
    size: Size, sides: np.ndarray, box: np.ndarray | None, jitter: Jitter, octaves: int, rng: np.random.Generator
) -> np.ndarray:
    """A window of about these sides in pixels, which lies around `box`, or else anywhere."""
    if box is None:
        box = np.tile(rng.random(2) * size.xy, 2)
    # A large object is shown in the octave that will have to find it, and is not cut even if the zoom is against it.
    own = geometry.sides(box)
    halvings = math.ceil(math.log2(max(1, *own / (LARGEST_IN_A_WINDOW * sides))))
    sides = sides * 2 ** min(halvings, octaves - 1) * _scale_sides(jitter, *rng.uniform(-1, 1, 2))
    sides *= max(1, *own / sides)
    corner = geometry.centres(box) - sides / 2 + rng.uniform(-1, 1, 2) * (sides - HELD_OF_AN_OBJECT * own) / 2
    # It stays on the image, or around it if it is the larger, but for a shift that moves the image's edges too.
    room = size.xy - sides
    shift = rng.uniform(-1, 1, 2) * jitter.shift * sides
    corner = corner.clip(np.minimum(room, 0) + shift, np.maximum(room, 0) + shift)
    return np.concatenate([corner, corner + sides])


def find_emitted(boxes: np.ndarray, window: np.ndarray, constraint: Emit | None) -> np.ndarray:
    if constraint and constraint.emit_type == "CENTER":
        centres = geometry.centres(boxes)
        return np.asarray(((centres >= window[:2]) & (centres <= window[2:])).all(axis=1))
    return geometry.cover(boxes, window[None])[:, 0] > (constraint.emit_overlap if constraint else 0)


def find_accepted(windows: np.ndarray, boxes: np.ndarray, sampler: Sampler) -> np.ndarray:
    """A window passes if no bound is set, or if one object meets every bound."""
    bounds: list[tuple[float | None, float | None, Callable[[], np.ndarray]]] = [
        (sampler.min_jaccard_overlap, sampler.max_jaccard_overlap, lambda: geometry.iou(boxes, windows)),
        (sampler.min_sample_coverage, sampler.max_sample_coverage, lambda: geometry.cover(windows, boxes).T),
        (sampler.min_object_coverage, sampler.max_object_coverage, lambda: geometry.cover(boxes, windows)),
    ]
    met = [
        ((measured := measure()) >= (low or 0)) & (measured <= (math.inf if high is None else high))
        for low, high, measure in bounds
        if low is not None or high is not None
    ]
    return np.asarray(np.logical_and.reduce(met).any(axis=0)) if met else np.ones(len(windows), bool)


def _expand(size: Size, settings: Expand, rng: np.random.Generator) -> np.ndarray:
    sides = np.array(size.xy)
    fires = rng.random() < settings.prob and settings.max_expand_ratio - 1 >= 0.01
    canvas = np.floor(sides * (rng.uniform(1, settings.max_expand_ratio) if fires else 1))
    corner = np.floor(rng.random(2) * (canvas - sides))
    return np.concatenate([-corner, canvas - corner])


def _sample(boxes: np.ndarray, samplers: Iterable[Sampler], rng: np.random.Generator) -> np.ndarray:
    # A pick from the pool that is uniform over equal quotas is a pick of a sampler that found something.
    samplers = list(samplers)
    lazy = all(sampler.max_sample == 1 for sampler in samplers)
    pool: list[np.ndarray] = []
    for index in rng.permutation(len(samplers)):
        windows = _draw(samplers[index], rng)
        pool.extend(windows[find_accepted(windows, boxes, samplers[index])][: samplers[index].max_sample])
        if pool and lazy:
            break
    return pool[rng.integers(len(pool))] if pool else WHOLE


def _draw(sampler: Sampler, rng: np.random.Generator) -> np.ndarray:
    scale = rng.uniform(sampler.min_scale, sampler.max_scale, sampler.max_trials)
    aspect = rng.uniform(sampler.min_aspect_ratio, sampler.max_aspect_ratio, sampler.max_trials)
    stretch = np.sqrt(aspect).clip(scale, 1 / scale)
    sides = np.column_stack([scale * stretch, scale / stretch])
    corner = rng.random(sides.shape) * (1 - sides)
    return np.hstack([corner, corner + sides])


def _jitter(settings: Jitter, rng: np.random.Generator) -> np.ndarray:
    zoom, stretch, *shift = rng.uniform(-1, 1, 4)
    return geometry.from_centres(0.5 + np.array(shift) * settings.shift, _scale_sides(settings, zoom, stretch))


def _scale_sides(settings: Jitter, zoom: float, stretch: float) -> np.ndarray:
    """What a width and a height are multiplied by, for a zoom and a stretch between -1 and 1."""
    return np.exp(zoom * (settings.zoom or 0) + np.array([0.5, -0.5]) * stretch * settings.stretch)


def _within(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """`inner`, given as fractions of `outer`, in whole pixels."""
    extent = geometry.sides(outer)
    corner = outer[:2] + np.floor(inner[:2] * extent)
    return np.concatenate([corner, corner + np.maximum(np.floor(geometry.sides(inner) * extent + 1e-6), 1)])
