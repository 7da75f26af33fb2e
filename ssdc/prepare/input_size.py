"""The size of the input, and of the tiles that a large image is cut into."""

import math

from ssdc.config.settings import Settings
from ssdc.prepare.plan import Plan
from ssdc.prepare.survey import LARGE, NEARLY_ALL, SMALL, Survey
from ssdc.size import Size

SMALLEST_SIDE = 256  # about what backbones are pretrained at
CHEAP_SIDE, LARGE_OBJECT_PIXELS = 336, 144  # up to both of these, more pixels sharpen boxes and cost little
TILE_SIDE = 640
LEAST_OVERLAP, MOST_OVERLAP = 0.15, 0.5


def choose_input(plan: Plan, survey: Survey) -> None:
    image, settings = survey.image_size, plan.settings
    sizing = settings.network.sizing
    scale, reason = _choose_scale(survey, sizing.small_object)
    fixed = settings.data_shape or settings.network.data_shape
    too_large = scale * math.sqrt(image.area) > sizing.largest_side and settings.augment.window is not None
    tiled = too_large and not fixed
    if plan.choose("detect.tiles", tiled, f"whole images would need {_scale(image, scale)} pixels" if tiled else ""):
        side = sizing.step * max(1, min(TILE_SIDE, sizing.largest_side) // sizing.step)
        size = Size(*(fixed or plan.choose("data_shape", (side, side), "the size of a tile")))
        plan.choose("detect.tile_size", (round(size.height / scale), round(size.width / scale)), reason)
        return
    if not fixed:
        if too_large:
            scale, reason = sizing.largest_side / math.sqrt(image.area), "the largest for an image that is not tiled"
        plan.set("data_shape", tuple(_round_to_step(_scale(image, scale), sizing.step, most=image)), reason)
    plan.choose("detect.tile_size", tuple(image))


def choose_overlap(plan: Plan, survey: Survey) -> None:
    sides = survey.object_sides(NEARLY_ALL, survey.image_size)
    tile = plan.settings.detect.tile_size or survey.image_size
    needed = max(side / length for side, length in zip(sides, tile, strict=True))
    plan.choose("detect.tile_overlap", round(min(max(needed, LEAST_OVERLAP), MOST_OVERLAP), 2))


def scale_to_input(image: Size, settings: Settings) -> Size:
    """The size of a whole image at the scale that the network sees it at."""
    size, tile = settings.size, settings.detect.tile
    if not tile:
        return size
    return Size(image.height * size.height // tile.height, image.width * size.width // tile.width)


def _choose_scale(survey: Survey, small_object: float) -> tuple[float, str]:
    """What a typical image is multiplied by, and why."""
    image = survey.image_size
    side = math.sqrt(image.area)
    for_small_objects = small_object / survey.object_size(SMALL, image)
    cheap = max(SMALLEST_SIDE / side, min(CHEAP_SIDE / side, LARGE_OBJECT_PIXELS / survey.object_size(LARGE, image)))
    if max(for_small_objects, cheap) >= 1:
        return 1, f"all the pixels that the images have, about {image}"
    if cheap > for_small_objects:
        return cheap, "the objects need no more pixels than this"
    return for_small_objects, f"so that the small objects are about {small_object:g} pixels long"


def _scale(size: Size, factor: float) -> Size:
    return Size(round(size.height * factor), round(size.width * factor))


def _round_to_step(size: Size, step: int, most: Size) -> Size:
    height, width = (
        step * max(1, min(round(side / step), limit // step)) for side, limit in zip(size, most, strict=True)
    )
    return Size(height, width)
