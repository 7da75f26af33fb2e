"""Put parts of four samples together as one, so that a step sees more scenes and stranger neighbours."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ssdc.boxes import geometry
from ssdc.boxes.objects import Objects
from ssdc.config.augment import Mosaic
from ssdc.size import Size

PARTS = 4
SMALLEST_PART = 0.3  # of a side

Sample = tuple[np.ndarray, Objects]


def assemble(samples: Sequence[Sample], settings: Mosaic, rng: np.random.Generator) -> Sample:
    """The parts are cut out, not shrunk, so objects keep the sizes that the anchors were fitted to."""
    canvas = np.empty_like(samples[0][0])
    size = Size(*canvas.shape[:2])
    x, y = (rng.uniform(SMALLEST_PART, 1 - SMALLEST_PART, 2) * size.xy).astype(int).clip(1)
    places = np.array([[0, 0, x, y], [x, 0, size.width, y], [0, y, x, size.height], [x, y, *size.xy]])
    shown = []
    for (pixels, objects), place in zip(samples, places, strict=True):
        part = _choose_part(objects, geometry.sides(place), size, rng)
        canvas[place[1] : place[3], place[0] : place[2]] = pixels[part[1] : part[3], part[0] : part[2]]

        part, place = part / size.box_scale, place / size.box_scale
        visible = geometry.cover(objects.boxes, part[None])[:, 0]
        boxes = geometry.locate(geometry.project(objects.boxes, part), place)
        shown.append(replace(objects, boxes=boxes, cut=objects.cut | (visible < settings.least_visible))[visible > 0])
    return canvas, Objects.join(shown)


def _choose_part(objects: Objects, sides: np.ndarray, size: Size, rng: np.random.Generator) -> np.ndarray:
    """A box in whole pixels, around one of the objects if there are any."""
    whole = objects.boxes[~objects.cut]
    centre = geometry.centres(whole[rng.integers(len(whole))]) if len(whole) else rng.random(2)
    corner = (centre * size.xy - sides * rng.uniform(0.25, 0.75, 2)).astype(int).clip(0, size.xy - sides)
    return np.concatenate([corner, corner + sides])
