from pathlib import Path

import numpy as np
import pytest
from helpers import objects, settings_of

from ssdc.boxes import geometry
from ssdc.config.augment import Window
from ssdc.data import images
from ssdc.data.augment.transform import Transform
from ssdc.data.records import Dataset, Label, Picture, Record, Split
from ssdc.data.sampling import IMAGES_IN_A_POOL, ImageSampler
from ssdc.size import Size

IMAGE = Size(600, 800)
PLAIN = ("data_shape=[300,400]", "augment.window.size=96", "augment.distort=null", "augment.mirror=true")


def draw_windows(boxes, *words, weights=None, count=60):
    """Each box is painted white on black, and its class is its place in the list."""
    pixels = np.zeros((*IMAGE, 3), np.uint8)
    for x1, y1, x2, y2 in boxes:
        pixels[y1:y2, x1:x2] = 255
    transform, rng = Transform(settings_of(*PLAIN, *words), weights), np.random.default_rng(0)
    truth = objects(np.divide(boxes, IMAGE.box_scale), range(len(boxes)))
    return [transform.for_training(lambda by: images.reduce(pixels, by), IMAGE, truth, rng) for _ in range(count)]


@pytest.mark.parametrize("words", [[], ["augment.quarter_turns=true"], ["detect.tiles=true", "detect.tile_size=900"]])
def test_a_box_lies_on_its_pixels_in_every_window(words):
    for pixels, shown in draw_windows(
        [[700, 20, 780, 80]], "augment.jitter.zoom=0.5", "augment.window.on_objects=1", *words
    ):
        rows, columns = np.nonzero(pixels[..., 2] > 180)
        assert pixels.shape == (96, 96, 3)
        painted = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        np.testing.assert_allclose(shown.boxes[0] * 96, painted, atol=1.01)


def test_a_window_shows_objects_at_the_scale_of_the_input():
    windows = draw_windows([[300, 300, 360, 340]], "augment.jitter=null", "augment.window.on_objects=1")
    sides = np.array([geometry.sides(shown.boxes[0]) * 96 for _, shown in windows])
    np.testing.assert_allclose(np.median(sides, axis=0), [30, 20], atol=0.5)


def test_an_object_larger_than_the_window_is_shown_smaller_and_still_taught():
    windows = draw_windows([[100, 100, 600, 500]], "augment.window.on_objects=1")
    assert not any(shown.cut[0] for _, shown in windows)


def test_a_large_object_is_shown_in_the_octave_that_has_to_find_it():
    words = ("network.octaves=3", "augment.jitter=null", "augment.window.on_objects=1")
    windows = draw_windows([[300, 200, 500, 400]], *words)  # 100 pixels in the input, which a window cannot hold
    assert np.median([geometry.sides(shown.boxes[0]) * 96 for _, shown in windows]) == pytest.approx(50, abs=1)


def test_an_object_that_a_window_cuts_is_marked_and_not_dropped():
    windows = draw_windows([[300, 300, 400, 400]], "augment.jitter=null", "augment.window.on_objects=0", count=300)
    visible = np.array([geometry.area(shown.boxes).sum() * 96**2 / 50**2 for _, shown in windows])
    cut = np.array([shown.cut.any() for _, shown in windows])
    painted = np.array([(pixels > 127).all(axis=2).mean() * 96**2 / 50**2 for pixels, _ in windows])
    np.testing.assert_allclose(visible, painted, atol=0.05)
    assert cut.sum() > 10
    assert (cut == ((visible > 0) & (visible < Window.least_visible))).all()


def test_windows_go_to_objects_by_the_weight_of_their_class():
    boxes = [[50, 50, 80, 80], [700, 500, 730, 530]]
    windows = draw_windows(boxes, "augment.window.on_objects=1", weights=np.array([1, 9]), count=200)
    assert np.mean([shown.classes[0] for _, shown in windows]) == pytest.approx(0.9, abs=0.05)


def dataset_of(names_by_image, size=IMAGE):
    records = [
        Record(Picture(Path(f"{index}.jpg")), tuple(Label(name, (0, 0, 9, 9)) for name in names), Path("labels"), size)
        for index, names in enumerate(names_by_image)
    ]
    return Dataset("voc", Path("data"), ["common", "rare"], {"train": Split("train", records)})


def test_an_epoch_favours_rare_classes_and_leaves_no_image_out():
    data = dataset_of([["common"]] * 16 + [["rare"], []])
    draws = np.bincount(ImageSampler(data, Window(per_image=20)).draw(np.random.default_rng(0)))
    assert draws.sum() == 18 * 20
    assert draws[16] == pytest.approx(2 * draws[0], abs=2)  # the root of the root of 16
    assert draws[17] >= draws[0] - 1


def test_huge_images_give_all_their_windows_a_few_at_a_time():
    data = dataset_of([["common"]] * 40, Size(6000, 6000))
    pools = ImageSampler(data, Window(per_image=50)).draw(np.random.default_rng(0)).reshape(-1, 50 * IMAGES_IN_A_POOL)
    assert [len(set(pool)) for pool in pools] == [IMAGES_IN_A_POOL] * 5
