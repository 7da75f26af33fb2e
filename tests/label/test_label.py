import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from data.samples import load
from helpers import RELEASED, error_of, needs, write_tree
from PIL import ExifTags, Image
from typer.testing import CliRunner

from ssdc import api
from ssdc.boxes import geometry
from ssdc.cli.commands import app
from ssdc.config.settings import Data
from ssdc.data import images, shapes
from ssdc.data.seen import Seen, digest_of
from ssdc.label import job
from ssdc.label.folder import STEPS

MODEL = RELEASED / "run/best.safetensors"
LOW = 0.25  # a score that this small model reaches for several classes
NAMES = ["a.png", "more/a.png", "#1 100%25 é.png", "test_2.png", "train.png"]


@pytest.fixture
def photos():
    records = shapes.generate(Data(train_images=len(NAMES), val_images=1), seed=5).splits["train"].records
    encoded = [images.encode(images.decode(record.picture), ".png") for record in records]
    return write_tree("photos", dict(zip(NAMES, encoded, strict=True)))


@pytest.fixture(scope="module")
def detector():
    return api.load(MODEL)


def label(detector, inputs, to="yolo", out="out", pick=None):
    return job.label(detector, MODEL, inputs, to, Path(out), pick, LOW)


def assert_reads_back(labelled, detections):
    read = {record.picture.path: record.labels for record in load(labelled.out).splits["train"].records}
    assert len(read) == len(labelled.images)
    assert labelled.boxes > 0
    for image in labelled.images:
        ours, theirs = read[image.copy.absolute()], detections(image.image)
        assert [each.name for each in ours] == [each.name for each in theirs]
        np.testing.assert_allclose([each.box for each in ours], [each.box for each in theirs], atol=0.02)


@pytest.mark.parametrize("to", STEPS)
def test_each_format_reads_back_as_the_models_boxes(detector, photos, to):
    labelled = label(detector, [photos], to)
    assert load("out").format == to
    assert_reads_back(labelled, lambda image: detector(image, LOW))
    assert "Model-labelled" in Path("out/README.md").read_text()


@pytest.mark.parametrize(
    ("model", "tiles"),
    [(MODEL, True), pytest.param(RELEASED / "model.onnx", False, marks=needs("onnx", "onnxruntime"))],
)
def test_tiles_and_exports(photos, model, tiles):
    labelled = api.label(model, [photos], to="coco", out="out", pick=2, threshold=LOW, tiles=tiles)
    detector = api.load(model)
    assert_reads_back(labelled, lambda image: detector(image, LOW, tiles))


def test_the_command(photos):
    words = ["label", str(MODEL), "photos", "--to", "cvat", "--out", "out", "--pick", "2", "--json"]
    result = json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)
    assert sorted(Path(image["copy"]) for image in result["images"]) == sorted(Path("out/images/train").iterdir())
    assert len(result["images"]) == 2


def test_labels_are_never_replaced(detector, photos):
    label(detector, [photos])
    assert error_of(label, detector, [photos]).code == "exists"
    overwriting = api.load(MODEL, "overwrite=true")
    label(overwriting, [photos], "labelme")
    assert not Path("out/labels").exists()
    Path("out/train/a.json").write_text("corrected")
    assert "never replaces yours" in error_of(label, overwriting, [photos], "labelme").message
    assert Path("out/train/a.json").read_text() == "corrected"
    api.convert_data("dataset=shapes", "dataset.train_images=1", "dataset.val_images=1", to="yolo", out="converted")
    for out in ("converted", "photos/inner", "."):
        assert error_of(label, overwriting, [photos], out=out).code == "exists"


def test_a_bad_image_is_skipped_in_a_folder_and_refused_by_name(detector, photos):
    write_tree(photos, {"bad.jpg": b"no image"})
    assert error_of(label, detector, [photos / "bad.jpg"]).code == "bad-image"
    assert len(label(detector, [photos, photos / "a.png"]).images) == len(NAMES)


def test_what_the_model_has_seen_is_passed_over_and_copies_are_picked_last(photos):
    detector, exif = api.load(MODEL), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.open(photos / "train.png").save(photos / "turned.jpg", exif=exif)
    (upright,) = label(detector, [photos / "turned.jpg"], out="first").images
    detector.past = Seen(frozenset(digest_of(path.read_bytes()) for path in (upright.copy, photos / "train.png")))
    shutil.copy(photos / "a.png", photos / "copy.png")
    picked = [image.image.relative_to(photos).as_posix() for image in label(detector, [photos], pick=9).images]
    assert sorted(picked) == sorted([*NAMES[:4], "copy.png"])
    assert picked[-1] in ("a.png", "copy.png")
    assert len(label(detector, [photos], out="unpicked").images) == len(picked)
    assert error_of(label, detector, [photos / "train.png"], out="none").code == "no-images"


def test_a_model_reports_the_chosen_classes(detector):
    picture = RELEASED / "shapes.png"
    merging = api.load(MODEL, "dataset.rename={box: block, cross: block}", "dataset.classes=[block,disc]")
    before, after = detector(picture, 0.05), merging(picture, 0.05)
    assert merging.classes == ["block", "disc"]
    assert [each for each in after if each.name == "disc"] == [each for each in before if each.name == "disc"]
    blocks = np.array([each.box for each in after if each.name == "block"])
    assert next(each.box for each in before if each.name in ("box", "cross")) == tuple(blocks[0])
    assert np.triu(geometry.iou(blocks, blocks), 1).max() <= merging.settings.detect.nms_threshold
    assert error_of(api.load, MODEL, "dataset.classes=[dog]").code == "unknown-class"
