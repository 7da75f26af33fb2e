import subprocess
import sys
import threading
from functools import partial

import cv2
import numpy as np
import pytest
from helpers import QUICK, error_of, objects, settings_of, vectors
from hypothesis import given as for_all
from hypothesis import settings as examples
from hypothesis import strategies as st

from ssdc.boxes import geometry
from ssdc.config.augment import Augment, Distort, Emit, Expand, Jitter, Mosaic, Noise, Resize, SaltPepper, Sampler
from ssdc.config.network import Input
from ssdc.config.settings import Settings
from ssdc.data import dataset, images
from ssdc.data.augment import mosaic, windows
from ssdc.data.augment.colour import distort
from ssdc.data.augment.noise import add_noise
from ssdc.data.augment.transform import Transform
from ssdc.data.augment.view import plain_view, random_view
from ssdc.data.cache import ImageCache
from ssdc.data.loader import Loader
from ssdc.data.prefetch import prefetch
from ssdc.size import Size

RNG = np.random.default_rng


@vectors("resize_box", "to_pixels")
def test_caffes_resize_examples(given, expected, tolerance):
    resize = Resize(
        **{key: value for key, value in given.items() if key in ("resize_mode", "height_scale", "width_scale")}
    )
    view = plain_view(
        Size(given["image_height"], given["image_width"]), Augment(resize=resize), Size(given["height"], given["width"])
    )
    move = view.to_pixels if max(expected["box"]) > 1 else view.boxes
    np.testing.assert_allclose(move(np.array([given["box"]]))[0], expected["box"], atol=tolerance)


GEOMETRY = st.builds(
    Augment,
    expand=st.sampled_from([None, Expand(1, 2.5)]),
    batch_sampler=st.sampled_from([{}, {"a": Sampler(0.5, 1, 0.5, 2, min_object_coverage=0.3)}]),
    jitter=st.sampled_from([None, Jitter(0.3, 0.2, 0.1)]),
    emit_constraint=st.sampled_from([None, Emit()]),
    resize=st.builds(
        Resize,
        resize_mode=st.sampled_from(["WARP", "FIT_LARGE_SIZE_AND_PAD", "FIT_SMALL_SIZE"]),
        height=st.just(130),
        width=st.just(150),
        interp_mode=st.just(("LINEAR", "AREA", "NEAREST", "CUBIC", "LANCZOS4")),
    ),
    crop_h=st.just(110),
    crop_w=st.just(140),
    mirror=st.booleans(),
    vertical_flip=st.booleans(),
    quarter_turns=st.booleans(),
)


@examples(max_examples=150)
@for_all(GEOMETRY, st.builds(Size, st.integers(100, 700), st.integers(100, 700)), st.integers(0, 999))
def test_boxes_follow_their_pixels_there_and_back(augment, size, seed):
    box = (np.array([0.3, 0.35, 0.6, 0.7]) * size.box_scale).round().astype(int)
    image, fractions = np.zeros((*size, 3), np.uint8), box[None] / size.box_scale
    image[box[1] : box[3], box[0] : box[2]] = 255
    transform = Transform(Settings(data_shape=(110, 140), augment=augment, input=Input(mean=(0, 0, 0))))
    pixels, moved = transform.for_training(partial(images.reduce, image), size, objects(fractions, [0]), RNG(seed))
    assert pixels.shape == (110, 140, 3)
    for corners in moved.boxes * (140, 110, 140, 110):
        if min(geometry.sides(corners)) > 4:
            x, y, width, height = cv2.boundingRect((pixels[..., 0] > 127).view(np.uint8))
            np.testing.assert_allclose(corners, [x, y, x + width, y + height], atol=2)
        turns = augment.vertical_flip or augment.quarter_turns  # testing never turns, so nothing undoes it
        if corners.min() > 0 and corners[2] < 140 and corners[3] < 110 and not (augment.batch_sampler or turns):
            view, _ = random_view(size, fractions, augment, Size(110, 140), RNG(seed))
            np.testing.assert_allclose(view.to_pixels(moved.boxes)[0], box, atol=1e-6)


@pytest.mark.parametrize(
    ("augment", "outcomes"),
    [
        (Augment(), ["abcd"]),
        (Augment(vertical_flip=True), ["abcd", "cdab"]),
        (Augment(quarter_turns=True), ["abcd", "bdac", "cadb", "dcba"]),
        (
            Augment(vertical_flip=True, quarter_turns=True),
            ["abcd", "acbd", "badc", "bdac", "cadb", "cdab", "dbca", "dcba"],
        ),
    ],
)
def test_flips_and_turns_give_just_their_symmetries(augment, outcomes):
    image = np.frombuffer(b"abcd", np.uint8).reshape(2, 2, 1).repeat(3, axis=2)
    transform, seen = Transform(Settings(data_shape=(2, 2), augment=augment)), set()
    for seed in range(60):
        pixels, moved = transform.for_training(lambda _: image, Size(2, 2), objects([0.5, 0, 1, 0.5], [0]), RNG(seed))
        seen.add(pixels[..., 0].tobytes().decode())
        column, row = (2 * moved.boxes[0, :2]).round().astype(int)
        assert chr(pixels[row, column, 0]) == "b"
    assert sorted(seen) == outcomes


def paint_sample(index, rng):
    """An image of the value `index`, with an object of the class `index` and the value 100 more."""
    corner, sides = rng.integers(0, 40, 2), rng.integers(8, 40, 2)
    pixels = np.full((80, 100, 3), index, np.uint8)
    pixels[corner[1] : corner[1] + sides[1], corner[0] : corner[0] + sides[0]] += 100
    return pixels, objects(np.concatenate([corner, corner + sides]) / (100, 80, 100, 80), [index])


@for_all(st.integers(0, 999), st.sampled_from([0.33, 0.77]))
def test_a_mosaics_boxes_hold_their_pixels_and_those_mostly_hidden_are_not_taught(seed, least_visible):
    rng = RNG(seed)
    samples = [paint_sample(index, rng) for index in range(4)]
    pixels, shown = mosaic.assemble(samples, Mosaic(least_visible=least_visible), rng)
    assert shown.classes.tolist() == [0, 1, 2, 3]
    assert (pixels[[0, 0, -1, -1], [0, -1, 0, -1], 0] % 100).tolist() == [0, 1, 2, 3]
    for index, (source, _) in enumerate(samples):
        painted = pixels[..., 0] == 100 + index
        x, y, width, height = cv2.boundingRect(painted.view(np.uint8))
        np.testing.assert_allclose(shown.boxes[index] * (100, 80, 100, 80), [x, y, x + width, y + height], atol=1e-6)
        assert shown.cut[index] == (painted.sum() / (source[..., 0] >= 100).sum() < least_visible)


def test_one_object_must_meet_every_bound():
    window, inside, around = np.array([[0.2, 0.2, 0.6, 0.6]]), [0.3, 0.3, 0.4, 0.4], [0, 0, 1, 1]
    both = Sampler(min_object_coverage=0.9, min_sample_coverage=0.9)
    assert not windows.find_accepted(window, np.array([inside, around]), both)[0]
    assert windows.find_accepted(window, window, both)[0]


def test_an_impossible_sampler_leaves_the_image_whole():
    augment = Augment(batch_sampler={"a": Sampler(0.3, 0.4, min_jaccard_overlap=1)})
    assert windows.choose_window(Size(50, 80), np.array([[0, 0, 1.0, 1]]), augment, RNG(0))[0].tolist() == [
        0,
        0,
        80,
        50,
    ]


def test_emit_constraints():
    boxes, window = np.array([[0, 0, 0.5, 0.5], [0, 0, 0.4, 0.4]]), np.array([0.25, 0.25, 1, 1])
    assert windows.find_emitted(boxes, window, Emit()).tolist() == [True, False]
    assert windows.find_emitted(boxes, window, Emit("MIN_OVERLAP", 0.25)).tolist() == [False, False]
    assert windows.find_emitted(boxes, window, None).tolist() == [True, True]


@pytest.mark.parametrize(
    ("mode", "row"),
    [("CONSTANT", [7, 10, 20, 7, 7]), ("MIRRORED", [20, 10, 20, 10, 20]), ("REPEAT_NEAREST", [10, 10, 20, 20, 20])],
)
def test_padding(mode, row):
    augment = Augment(resize=Resize(resize_mode="FIT_LARGE_SIZE_AND_PAD", pad_mode=mode, pad_value=(7, 7, 7)))
    image = np.array([[[10] * 3, [20] * 3]], np.uint8)
    pixels, _ = Transform(Settings(data_shape=(1, 5), augment=augment)).for_testing(lambda _: image, Size(1, 2))
    assert pixels[0, :, 0].tolist() == row


PIXEL = np.full((8, 8, 3), [200, 100, 50], np.uint8)


@pytest.mark.parametrize(
    ("distortion", "colour"),
    [
        (Distort(), [200, 100, 50]),
        (Distort(contrast_prob=1, contrast_lower=1.5, contrast_upper=1.5), [255, 150, 75]),
        (Distort(saturation_prob=1), [200, 200, 200]),
    ],
)
def test_distortion(distortion, colour):
    assert distort(PIXEL, distortion, RNG(0))[0, 0].tolist() == colour


def test_hue_wraps_both_ways():
    red = np.full((1, 1, 3), [255, 0, 0], np.uint8)
    shifted = np.array([distort(red, Distort(hue_prob=1, hue_delta=18), RNG(seed))[0, 0] for seed in range(30)])
    assert (shifted.max(axis=0) > 100).all()


@pytest.mark.parametrize(
    ("noise", "colour"),
    [
        (Noise(decolorize=True), [124] * 3),
        (Noise(posterize=True, inverse=True), [31, 159, 223]),
        (Noise(prob=0, inverse=True), [200, 100, 50]),
        (Noise(convert_to_hsv=True), [10, 191, 200]),
        (Noise(convert_to_lab=True), [137, 164, 173]),
    ],
)
def test_noise(noise, colour):
    np.testing.assert_allclose(add_noise(PIXEL, noise, RNG(0))[0, 0], colour, atol=1)


@pytest.mark.parametrize(
    "step",
    [
        {"gauss_blur": True},
        {"hist_eq": True},
        {"clahe": True},
        {"jpeg": 20},
        {"erode": True},
        {"saltpepper": SaltPepper((255,) * 3, 0.1)},
    ],
)
def test_noise_changes_a_copy(step):
    image = RNG(0).integers(50, 150, (32, 32, 3), np.uint8)
    before = image.copy()
    assert not np.array_equal(add_noise(image, Noise(**step), RNG(0)), before)
    assert np.array_equal(image, before)


def batches(*words, epoch=1):
    settings = settings_of(*QUICK, "augment=ssd300", "dataset.train_images=17", *words)
    return list(Loader(dataset.load(settings.dataset, 0), settings, batch_size=8).epoch(epoch, len))


def test_batches_depend_on_the_seed_and_epoch_alone():
    def content(*words, epoch=1):
        return [
            (batch.images.tobytes(), [each.boxes.tobytes() for each in batch.objects])
            for batch in batches(*words, epoch=epoch)
        ]

    assert content("train.workers=0") == content("train.workers=3", "train.cache_mb=0")
    assert content() != content(epoch=2)
    assert content() != content("seed=1")


def test_mosaics_are_as_frequent_as_asked_and_depend_on_the_seed_alone():
    def load_images(*words):
        return np.concatenate([batch.images for batch in batches("augment=none", *words)])

    plain, mixed = load_images(), load_images("augment.mosaic.prob=0.5", "train.workers=0")
    assert 0.25 <= (plain != mixed).any(axis=(1, 2, 3)).mean() <= 0.75
    assert (plain != load_images("augment.mosaic.prob=1")).any(axis=(1, 2, 3)).all()
    assert np.array_equal(mixed, load_images("augment.mosaic.prob=0.5", "train.workers=2"))


def test_one_image_over_a_multiple_of_the_batch():
    epoch = batches()
    assert [len(batch.images) for batch in epoch] == [8, 8, 8]
    assert len({record.picture for batch in epoch for record in batch.records}) == 17


def test_the_cache_keeps_to_its_budget():
    cache, records = ImageCache(1), dataset.load(settings_of(*QUICK).dataset, 0).splits["train"].records
    kept = [cache.decode(record.picture, 1) is cache.decode(record.picture, 1) for record in records]
    assert sum(kept) == 2**20 // (192 * 192 * 3)


def test_a_stalled_worker_ends_in_an_error():
    never = threading.Event()
    assert error_of(list, prefetch(lambda _: never.wait(), [1], workers=1, patience=0.1)).code == "stalled"
    never.set()


def test_a_program_may_end_while_its_workers_are_inside_opencv():
    program = """
import cv2, numpy as np
from ssdc.data.prefetch import prefetch
pixels = np.zeros((300, 300, 3), np.uint8)
results = prefetch(lambda _: [cv2.blur(pixels, (3, 3)).size for _ in range(300)], range(99), workers=2, ahead=4)
next(results)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_a_worker_that_fails_ends_the_stream_with_its_error():
    with pytest.raises(ZeroDivisionError):
        list(prefetch(lambda number: 1 / number, [2, 1, 0, 1], workers=2))
