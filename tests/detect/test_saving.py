"""Detections that `detect --save` wrote score as the model itself does."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import RELEASED, error_of, needs

from ssdc import api
from ssdc.config.settings import Data
from ssdc.data import images, shapes
from ssdc.model import file

MODEL = RELEASED / "run/best.safetensors"
CATEGORY_IDS = {"triangle": 1, "disc": 2, "box": 17, "cross": 90}
IMAGE_IDS = {f"{number}.png": 7 - number for number in range(8)}  # each file is named like another's id


@pytest.fixture(autouse=True)
def coco(in_a_scratch_folder):
    records = shapes.generate(Data(train_images=1, val_images=8), 0).splits["val"].records
    for split, first in (("train", 100), ("val", 0)):
        Path("data", split).mkdir(parents=True)
        listed, annotations = [], []
        for name, record in zip(IMAGE_IDS, records, strict=True):
            Path("data", split, name).write_bytes(images.encode(images.decode(record.picture), ".png"))
            listed.append({"id": first + IMAGE_IDS[name], "file_name": name, "height": 192, "width": 192})
            for label, (x1, y1, x2, y2), *_ in record.labels:
                box = [x1, y1, x2 - x1, y2 - y1]
                annotations.append({"image_id": listed[-1]["id"], "category_id": CATEGORY_IDS[label], "bbox": box})
        categories = [{"id": id, "name": name} for name, id in CATEGORY_IDS.items()]
        content = {"images": listed, "annotations": annotations, "categories": categories}
        Path("data", split, "truth.json").write_text(json.dumps(content))


def save(model, *words, images="data/val"):
    list(api.detect(model, [images], *words, threshold=0.01, save="out"))
    return json.loads(Path("out/detections.json").read_text())


def assert_true_ids(entries, first=0):
    assert entries
    for entry in entries:
        assert entry["category_id"] == CATEGORY_IDS[entry["class"]]
        assert entry["image_id"] == first + IMAGE_IDS[Path(entry["image"]).name]


@pytest.mark.parametrize("truth", ["dataset.root=data", "dataset.val=data/val/truth.json"])
def test_a_model_that_knows_no_ids_scores_the_same_from_its_file(truth):
    save(MODEL, images=shutil.copytree("data/val", "copy"))
    wanted = api.evaluate(MODEL, "dataset.root=data").map
    assert api.evaluate(None, truth, detections="out/detections.json").map == pytest.approx(wanted) and wanted > 0.4


def test_the_truth_gives_its_ids_when_it_is_named():
    assert_true_ids(save(MODEL, "dataset.val=data/val/truth.json"))


@pytest.mark.parametrize(("split", "first"), [("val", 0), ("train", 100)])
def test_a_released_model_takes_the_ids_of_the_dataset_that_it_records(split, first):
    model = file.load(MODEL)
    file.save(replace(model, settings=replace(model.settings, dataset=Data(root="data"))), Path("m.safetensors"))
    assert_true_ids(save("m.safetensors", images=f"data/{split}"), first)


@needs("onnx", "onnxruntime")
def test_a_new_model_and_its_export_keep_the_category_ids():
    run = api.train(f"init={MODEL}", "dataset.root=data", "train.epochs=1")
    Path("data").rename("moved")
    for model in (run.best, *api.export(run.best).files):
        entries = save(model, images="moved/val")
        assert {entry["class"]: entry["category_id"] for entry in entries} == CATEGORY_IDS


def test_an_image_is_not_taken_for_the_one_whose_id_is_its_name():
    shutil.copyfile("data/val/0.png", "100.png")
    save(MODEL, images="100.png")
    error = error_of(api.evaluate, None, "dataset.val=data/train/truth.json", detections="out/detections.json")
    assert "`100.png` is not in the split" in error.message
