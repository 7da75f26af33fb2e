"""--classes, --crops, --track, what is printed, and what Python gets."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import RELEASED, error_of, needs, write_tree, write_video
from PIL import ExifTags, Image

from ssdc import api
from ssdc.boxes.objects import Found
from ssdc.cli.commands import app
from ssdc.cli.views.detection import json_list
from ssdc.detect import job
from ssdc.detect.tracking import UNCONFIRMED, Tracker

MODEL, IMAGE = RELEASED / "run/best.safetensors", RELEASED / "shapes.png"


@pytest.fixture(scope="module")
def detector():
    return api.load(MODEL)


@pytest.fixture
def printed(capsys):
    def run(*words):
        app(["detect", str(MODEL), *map(str, words), "--threshold", "0.15"], standalone_mode=False)
        return capsys.readouterr().out

    return run


def test_jsonl_has_the_items_of_json(printed):
    sources = (IMAGE, write_video("v.mp4"))
    items = json.loads(printed(*sources, "--json"))
    assert list(map(json.loads, printed(*sources, "--jsonl").splitlines())) == items
    assert [item.get("frame") for item in items] == [None, *range(12)]


def test_json_stays_valid_when_a_source_fails(capsys):
    def failing():
        yield from api.detect(MODEL, [IMAGE])
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        json_list(failing())
    assert len(json.loads(capsys.readouterr().out)) == 1


def test_a_video_is_summed_up_per_frame(printed):
    results = list(api.detect(MODEL, [write_video("v.mp4")], threshold=0.15))
    name = results[0].detections[0].name
    counts = [sum(found.name == name for found in result.detections) for result in results]
    assert f"{np.mean(counts):.1f} {name} (at most {max(counts)})" in printed("v.mp4")


def test_classes_filter(detector):
    everything = detector(IMAGE, 0.05)
    first, second = detector.classes[:2]
    for asked in (f"{first}, {second}", [first, second]):
        (result,) = api.detect(MODEL, [IMAGE], threshold=0.05, classes=asked)
        assert [] != result.detections == [found for found in everything if found.name in (first, second)] != everything
    assert first in error_of(list, api.detect(MODEL, [IMAGE], classes=first.upper())).help


def test_crops_hold_each_object_and_are_not_read_as_input(detector):
    write_tree("in", {"a.png": IMAGE.read_bytes(), "a.webp": IMAGE.read_bytes()})
    for _ in range(2):
        results = list(api.detect(MODEL, ["in"], threshold=0.15, crops="in/crops"))
    assert len(results) == 2
    assert len(list(Path().glob("in/crops/*/*"))) == 2 * len(results[0].detections) > 0
    name, _, box = results[0].detections[0]
    wanted = Image.open(IMAGE).crop((*np.floor(box[:2]), *np.ceil(box[2:])))
    assert np.abs(np.subtract(Image.open(f"in/crops/{name}/a.png_1.jpg"), wanted, dtype=int)).mean() < 12
    assert error_of(list, api.detect(MODEL, ["in/crops"], crops="in/crops")).code == "exists"


@pytest.mark.parametrize("name", ["..", "../../up", "a/b"])
def test_a_class_name_stays_inside_the_folder_of_crops(name):
    detector = api.load(MODEL)
    detector.classes = [name] * len(detector.classes)
    (result,) = job.detect(detector, [IMAGE], job.Options(0.15, crops=Path("a/b/crops")))
    assert len(list(Path().glob("a/b/crops/*/*.jpg"))) == len(result.detections) > 0


@needs("trackforge")
@pytest.mark.parametrize("seed", range(3))
def test_a_pan_counts_each_object_once(seed):
    """Ten objects cross the view. They are missed at times, change class, and have false ones among them."""
    rng, tracker, numbers = np.random.default_rng(seed), Tracker(), {}
    corners = np.column_stack([np.arange(10) * 150 + 600, rng.uniform(0, 400, 10)])
    for frame in range(200):
        near = corners - (10 * frame, 0) + rng.normal(0, 2, corners.shape)
        seen = np.flatnonzero((near[:, 0] > 0) & (near[:, 0] < 640) & (rng.random(10) > 0.2))
        near = np.vstack([near[seen], [rng.uniform(0, 1e4), rng.uniform(600, 1e4)]])
        found = Found(np.hstack([near, near + 80]), rng.integers(0, 2, len(near)), rng.uniform(0.05, 1, len(near)))
        *real, false = tracker.follow(found)
        assert false == UNCONFIRMED
        for index, number in zip(seen, real, strict=True):
            numbers.setdefault(index, set()).add(number)
    assert sorted(sorted(own) for own in numbers.values()) == [[UNCONFIRMED, number] for number in range(1, 11)]


@needs("trackforge")
def test_tracks_are_printed_counted_and_drawn(printed):
    lines = printed(write_video("v.mp4"), "--track", "--jsonl", "--draw", "drawn", "--crops", "crops").splitlines()
    tracks = [[found["track"] for found in json.loads(line)["detections"]] for line in lines]
    assert set(tracks[0]) == {None} and 1 in tracks[2]
    assert list(Path().glob("crops/*/v_frame000002_track1.jpg"))
    counts = [int(word) for word in printed("v.mp4", "--track").split() if word.isdecimal()]
    assert (sum(counts[:-1]), counts[-1]) == (len({number for own in tracks for number in own} - {None}), 12)


def test_a_detector_takes_pillow_images_and_lists(detector):
    image, wanted = Image.open(IMAGE), detector(IMAGE, 0.1)
    turned = image.transpose(Image.Transpose.ROTATE_90)
    turned.getexif()[ExifTags.Base.Orientation] = 6
    assert detector(image, 0.1) == detector(image.convert("RGBA"), 0.1) == detector(turned, 0.1) == wanted != []
    deep = Image.fromarray(np.asarray(image.convert("L")).astype(np.uint16) * 257)
    assert detector(deep, 0.1) == detector(image.convert("L"), 0.1)
    results = detector([image, IMAGE, np.asarray(image)] * 3, 0.1)
    np.testing.assert_allclose([found.boxes for found in results], [wanted.boxes] * 9, atol=1e-2)
    assert detector([]) == []


@pytest.mark.parametrize("threshold", [0.1, 1])
def test_results_give_arrays(detector, threshold):
    (result,) = api.detect(MODEL, [IMAGE], threshold=threshold)
    for found in (result, detector(IMAGE, threshold)):
        assert found.boxes.shape == (len(result.detections), 4)
        rows = zip(found.classes, found.scores, found.boxes, strict=True)
        assert [(detector.classes[index], score, tuple(box)) for index, score, box in rows] == result.detections


def test_a_folder_of_nothing_but_bad_files_is_an_error():
    folder = write_tree("photos", {"a.jpg": "text", "b.mp4": "text"})
    assert error_of(list, api.detect(MODEL, [folder], save="saved")).code == "no-images"
    assert not Path("saved").exists()
