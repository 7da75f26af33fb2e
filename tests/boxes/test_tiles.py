import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ssdc.boxes import geometry
from ssdc.boxes.objects import Found
from ssdc.boxes.tiles import lay_tiles, merge
from ssdc.size import Size

TILE = Size(200, 300)
sizes = st.builds(Size, st.integers(1, 3000), st.integers(1, 3000))


@given(sizes, st.floats(0, 0.6))
def test_the_cores_of_each_layer_fill_the_image_and_the_last_tile_shows_it_whole(image, overlap):
    tiles = list(lay_tiles(image, TILE, overlap))
    for smallest in {tuple(tile.smallest) for tile in tiles}:
        cores = np.array([tile.core for tile in tiles if tuple(tile.smallest) == smallest])
        assert geometry.area(cores).sum() == pytest.approx(image.area)
    assert all(geometry.cover(tile.core[None], tile.window[None]) == 1 for tile in tiles)
    assert geometry.cover(np.array([[0, 0, *image.xy]]), tiles[-1].window[None]) == 1


def test_the_finest_tiles_have_the_size_and_overlap_asked_for():
    windows = np.array([tile.window for tile in lay_tiles(Size(200, 1000), TILE, 0.25) if not tile.smallest.any()])
    assert (geometry.sides(windows) == TILE.xy).all()
    assert (windows[:-1, 2] - windows[1:, 0] >= 75).all()
    assert len(windows) == 5


def scatter(rng, image, longest):
    """Boxes that do not touch, from small ones up to `longest`."""
    boxes = np.empty((0, 4))
    for side in np.geomspace(longest, 12, 150):
        sides = side * rng.uniform(0.6, 1, 2)
        corner = rng.uniform(0, image.xy - sides)
        box = np.concatenate([corner, corner + sides])[None]
        if not geometry.intersection(box, boxes).any():
            boxes = np.vstack([boxes, box])
    return boxes


def find_as_a_model_would(tile, boxes, rng):
    """Every piece that is not too small at the tile's scale, a little out of place, with a score of any kind."""
    pieces = boxes.clip(np.tile(tile.window[:2], 2), np.tile(tile.window[2:], 2))
    pieces = pieces[(geometry.sides(pieces) > 0.02 * geometry.sides(tile.window)).all(axis=1)]
    pieces += rng.uniform(-0.01, 0.01, pieces.shape) * np.tile(geometry.sides(pieces), 2)
    return Found(pieces, np.zeros(len(pieces), int), rng.uniform(0.6, 0.95, len(pieces)))


@pytest.mark.parametrize("longest", [40, 150, 900])
@pytest.mark.parametrize("seed", range(5))
def test_every_object_is_found_once_and_whole(seed, longest):
    rng, image = np.random.default_rng(seed), Size(1500, 2100)
    boxes, tiles = scatter(rng, image, longest), list(lay_tiles(image, TILE, 0.25))
    found = merge(tiles, [find_as_a_model_would(tile, boxes, rng) for tile in tiles], image, 0.45, any_class=False)
    assert len(found) == len(boxes)
    assert geometry.iou(boxes, found.boxes).max(axis=1).min() > 0.85
    assert (np.diff(found.scores) <= 0).all()


@pytest.mark.parametrize(("any_class", "left"), [(False, 2), (True, 1)])
def test_objects_of_two_classes_on_a_seam_are_rivals_only_if_asked(any_class, left):
    image, box = Size(200, 500), np.array([[230.0, 50, 270, 90]])
    tiles = list(lay_tiles(image, TILE, 0.25))[:2]
    found = [Found(box, np.array([index]), np.array([0.9])) for index in range(2)]
    assert len(merge(tiles, found, image, 0.45, any_class)) == left
