"""Images that look alike stay on one side of the split."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from data.scenes import clips_of, frame, scene, stems, write_clips
from helpers import voc_xml, write_tree

from ssdc import api
from ssdc.config.settings import Data
from ssdc.data import dataset, leaks, likeness


def sides(root="d", seed=0, **keys):
    splits = dataset.load(Data(root=root, **keys), seed).splits
    return splits["train"].records, splits["val"].records


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("lengths", "sizes"),
    [([6] * 20, {18}), ([30, 30, 30], {30}), ([40, 20], {20}), ([30] + [1] * 30, {9}), ([25, 25, 25, 1], {25, 26})],
)
def test_clips_are_held_out_whole(lengths, sizes, seed, caplog):
    train, val = sides(write_clips("d", lengths), seed)
    assert clips_of(train).isdisjoint(clips_of(val))
    assert len(val) in sizes
    assert len(train) + len(val) == sum(lengths)
    assert "look alike" not in caplog.text


@pytest.mark.parametrize("seed", range(5))
def test_copies_stay_together_even_with_no_pattern(seed):
    for shade in range(10):
        flat = frame(np.full((96, 96, 3), 255, np.uint8), "flat", (0, 0))
        for copy in range(3):
            write_tree(
                "d", {f"{shade}-{copy}.jpg": flat["flat.jpg"] + bytes(shade), f"{shade}-{copy}.xml": flat["flat.xml"]}
            )
    train, val = sides(seed=seed)
    assert val
    assert clips_of(train).isdisjoint(clips_of(val))


def test_one_fixed_camera_still_gives_a_share_of_whole_bursts(caplog):
    for burst in range(16):
        for shot in range(5):
            write_tree("d", frame(scene(0), f"{burst}-{shot}", (4 + 22 * (burst % 4), 4 + 22 * (burst // 4)), side=6))
    train, val = sides()
    assert 6 <= len(val) <= 15
    assert clips_of(train).isdisjoint(clips_of(val))
    assert "Too many images look alike" in caplog.text


def test_one_clip_is_parted_with_a_warning(caplog):
    _, val = sides(write_clips("d", [60]))
    assert 5 <= len(val) <= 30
    assert "dataset.val=DIR" in caplog.text


@pytest.mark.parametrize("seed", range(5))
def test_the_only_clip_of_a_class_is_trained_on(seed):
    write_clips("d", [4, 4])
    write_clips("d", [4], first=2, kind="bolt")
    train, val = sides(seed=seed)
    assert "2" in clips_of(train)
    assert len(val) == 4


def test_two_images_of_two_classes_are_one_on_each_side():
    write_tree("d", frame(scene(0), "a", (5, 5), "nut") | frame(scene(1), "b", (5, 5), "bolt"))
    assert tuple(map(len, sides())) == (1, 1)


def test_background_images_give_their_share():
    write_clips("d", [1] * 40)
    write_tree("d", {f"{clip}-0.xml": voc_xml(size=(96, 96)) for clip in range(20)})
    _, val = sides()
    assert sorted(bool(record.labels) for record in val) == [False] * 3 + [True] * 3


def test_names_do_not_decide_the_split():
    _, before = sides(write_clips("d", [1] * 30))
    for path in list(Path("d").iterdir()):
        path.rename(path.with_name(f"new{path.name}"))
    assert stems(sides()[1]) == {f"new{stem}" for stem in stems(before)}


def test_look_alikes_are_found_among_many():
    rng = np.random.default_rng(0)
    looks = np.repeat(rng.standard_normal((2000, 100)), 2, axis=0) + 0.25 * rng.standard_normal((4000, 100))
    looks = (looks / np.linalg.norm(looks, axis=1, keepdims=True)).astype(np.float32)
    assert sorted(map(sorted, likeness.group(looks))) == [[row, row + 1] for row in range(0, 4000, 2)]
    assert likeness.have_twins(looks[::2], looks[1:2000:2]).tolist() == [True] * 1000 + [False] * 1000


def test_twins_in_the_datasets_own_splits_are_counted():
    write_clips("d/train", [4] * 5)
    write_clips("d/val", [1] * 3, first=10)
    for suffix in (".jpg", ".xml"):
        shutil.move(f"d/train/0-1{suffix}", "d/val")
        shutil.copy(f"d/train/1-1{suffix}", f"d/val/copy{suffix}")
    first, *_ = api.check_data("dataset.root=d", "network=tiny")["problems"]
    assert first["problem"].startswith("2 of 5 validation images have a twin in training")
    (sampled,) = leaks.find_twins(dataset.load(Data(root="d"), 0), most=1)
    assert sampled.problem.startswith("at least")
    assert "copy.jpg" in sampled.problem


def test_splits_that_do_not_leak_are_not_reported():
    write_clips("d/train", [4] * 5)
    write_clips("d/val", [4] * 2, first=10)
    assert leaks.find_twins(dataset.load(Data(root="d"), 0)) == []
