import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import write_tree
from PIL import ExifTags, Image

from ssdc import api
from ssdc.data import images
from ssdc.evaluate.job import dataset_for
from ssdc.evaluate.score import score
from ssdc.model.inputs import MeasuredImage


@pytest.fixture(scope="module")
def detector(trained):
    return api.load(trained.best)


@pytest.fixture(scope="module")
def dataset(detector):
    return dataset_for(detector)


def found_in(detector, dataset):
    return [found for _, found in detector.stream(dataset.splits["val"].records, MeasuredImage.of_record)]


@pytest.mark.parametrize("batch", [1, 7, 59])
def test_the_map_is_the_same_at_any_batch_size(trained, detector, dataset, batch, monkeypatch):
    monkeypatch.setattr("ssdc.model.detector.BATCH", batch)
    found = found_in(detector, dataset)
    assert len(found) == 60
    assert score(dataset, found, detector.settings.eval).map == pytest.approx(trained.map, abs=1e-4)


def test_detections_on_a_background_image_are_false_positives(detector, dataset):
    split, found = dataset.splits["val"], found_in(detector, dataset)
    with_copies = replace(split, records=[*split.records, *(replace(record, labels=()) for record in split.records)])
    alone = score(dataset, found, detector.settings.eval)
    doubled = score(replace(dataset, splits={"val": with_copies}), found * 2, detector.settings.eval)
    for name, curve in alone.curves.items():
        assert doubled.curves[name].precision[-1] == pytest.approx(curve.precision[-1] / 2, rel=0.02)


def test_a_turned_photograph_gives_boxes_as_it_is_displayed(detector, dataset):
    upright = images.decode(dataset.splits["val"].records[0].picture)[:170]
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(upright)).save("turned.png", exif=tags)
    assert detector("turned.png", 0.1) == detector(upright, 0.1) != []


def test_saved_detections_keep_images_of_one_name_apart(trained, dataset):
    first, second = (images.encode(images.decode(r.picture), ".png") for r in dataset.splits["val"].records[:2])
    write_tree("in", {"day/1.png": first, "night/1.png": second})
    list(api.detect(trained.best, ["in"], threshold=0.05, save="out"))
    saved = json.loads(Path("out/detections.json").read_text())
    assert {entry["image_id"] for entry in saved} == {"day/1.png", "night/1.png"}


def test_a_saved_evaluation_gives_each_class_its_operating_point(trained):
    api.evaluate(trained.best, save="out")
    for figures in json.loads(Path("out/evaluation.json").read_text())["classes"].values():
        precision, recall = figures["precision"], figures["recall"]
        assert figures["f1"] == pytest.approx(2 * precision * recall / (precision + recall))
        assert 0 < min(figures["ap"], figures["threshold"]) <= 1
