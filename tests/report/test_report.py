import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import RELEASED, error_of, objects, settings_of
from typer.testing import CliRunner

from ssdc import api
from ssdc.boxes.geometry import iou
from ssdc.boxes.objects import Found
from ssdc.cli.commands import app
from ssdc.config.settings import Eval
from ssdc.data.records import Dataset, Label, Picture, Record, Split
from ssdc.evaluate.errors import NONE, Kind
from ssdc.evaluate.job import dataset_for
from ssdc.evaluate.score import score
from ssdc.report import gallery, job
from ssdc.report.facts import Context
from ssdc.report.suspects import find_disputes
from ssdc.size import Size

MODEL = RELEASED / "run/best.safetensors"


def report_on(images, context, paint=None):
    """Each image is a list of boxes of one class, with the score that each is detected with, or None."""
    records, found = [], []
    for number, rows in enumerate(images):
        path, hits = Path(f"{number}.png"), [(*box, score) for box, score in rows if score]
        records.append(
            Record(Picture(path, paint=paint), tuple(Label("a", box) for box, _ in rows), path, Size(640, 640))
        )
        table = np.array(hits, float).reshape(-1, 5)
        found.append(Found(table[:, :4], np.zeros(len(table), int), table[:, 4]))
    evaluation = score(Dataset("coco", Path(), ["a"], {"val": Split("val", records)}), found, Eval())
    return job.write(evaluation, context, Path("report.html"))


def advice(facts, topic):
    return " ".join(f"{each['text']} {each['remedy']}" for each in facts["findings"] if each["topic"] == topic)


def test_the_json_carries_the_report(awkward):
    _, facts = awkward
    cat, dog = facts["classes"]
    assert json.loads(json.dumps(facts, allow_nan=False)) == facts
    assert [(Path(each["image"]).name, each["kind"], each["class"], each["box"]) for each in facts["suspects"]] == [
        ("unlabelled.png", "missing_label", cat, [60, 20, 80, 40]),
        ("<b>confused&.png", "wrong_class", dog, [30, 20, 50, 40]),
    ]
    counts = {kind: figures["count"] for kind, figures in facts["errors"].items() if figures["count"]}
    assert counts == {"wrong_class": 1, "background": 1, "miss": 1}
    assert {"true": cat, "detected": dog, "count": 1} in facts["confusion"]
    assert [each["errors"] for each in facts["worst"]] == [{"miss": 1}, {"background": 1}, {"wrong_class": 1}]


def test_labels_that_are_spoilt_become_suspects():
    """The model is weak, so these are labels that it finds. `benchmarks/report.py` spoils any, for a good model."""
    root = api.convert_data("dataset=shapes", "dataset.train_images=1", "dataset.val_images=30", to="coco", out="data")
    clean = api.evaluate(MODEL, f"dataset.root={root}")
    is_found = clean.errors.find_best((clean.errors.kinds == Kind.RIGHT) & (clean.errors.scores > 0.8)) != NONE
    path = root / "annotations/instances_val.json"
    truth = json.loads(path.read_text())
    removed, renamed = (truth["annotations"][row] for row in np.flatnonzero(is_found)[[0, -1]])
    truth["annotations"].remove(removed)
    renamed["category_id"] = renamed["category_id"] % len(truth["categories"]) + 1
    path.write_text(json.dumps(truth))

    printed = CliRunner().invoke(app, ["eval", str(MODEL), f"dataset.root={root}", "--report", "r.html", "--json"])
    leading = {each["kind"]: each for each in json.loads(printed.stdout)["suspects"][:2]}
    names = {image["id"]: Path(image["file_name"]).name for image in truth["images"]}
    for kind, label in {"missing_label": removed, "wrong_class": renamed}.items():
        x, y, width, height = label["bbox"]
        assert Path(leading[kind]["image"]).name == names[label["image_id"]]
        assert iou(np.array([leading[kind]["box"]]), np.array([[x, y, x + width, y + height]])) >= 0.5


@pytest.mark.parametrize(
    ("detections", "kinds"),
    [
        ([([0, 0, 40, 40], 0, 0.9)], []),
        ([([25, 0, 65, 40], 0, 0.9)], ["poor_box"]),
        ([([25, 0, 65, 40], 0, 0.9), ([0, 0, 40, 40], 0, 0.9)], ["missing_label"]),  # a neighbour
        ([([0, 0, 20, 20], 0, 0.9), ([0, 0, 40, 40], 0, 0.9)], []),  # a part
        ([([0, 0, 40, 40], 1, 0.9)], ["wrong_class"]),
        ([([0, 0, 40, 40], 1, 0.9), ([0, 0, 40, 40], 0, 0.8)], []),  # the model is in two minds
        ([([50, 50, 90, 90], 1, 0.9), ([50, 50, 90, 90], 0, 0.8)], ["missing_label"]),
        ([([50, 50, 90, 90], 0, 0.3)], []),
        ([([110, 10, 130, 30], 0, 0.9)], []),  # in a crowd
    ],
)
def test_what_makes_a_label_suspect(detections, kinds):
    truth = objects([[0, 0, 40, 40], [100, 0, 200, 100]], [0, 0], crowd=[0, 1])
    found = Found(*map(np.array, zip(*detections, strict=True)))
    assert [dispute.kind for dispute in find_disputes(found, truth, sure=0.5)] == kinds


@pytest.mark.parametrize(
    ("side", "step", "wanted"),
    [(320, 32, "data_shape=[480,480]"), (336, 28, "data_shape=[504,504]"), (640, 32, "would not help much")],
)
def test_a_larger_input_is_advised_only_if_the_images_have_the_pixels(side, step, wanted):
    images = [[((0, 0, 20, 20), None), ((100, 100, 300, 300), 0.9)]] * 20
    facts = report_on(images, Context("", settings_of(f"data_shape={side}", f"network.sizing.step={step}")))
    assert wanted in advice(facts, "sizes")
    assert "missed objects: mending them would add 0.500" in advice(facts, "errors")


@pytest.mark.parametrize(
    ("scores", "wanted"),
    [([0.2, 0.4, 0.5], "train.epochs=6"), ([0.2, 0.5, 0.5], "levelled off"), ([0.2, 0.5, 0.4], "peaked at epoch 2")],
)
def test_whether_more_epochs_would_help(scores, wanted):
    history = [{"epoch": epoch, "seconds": 1, "loss": 1, "map": value} for epoch, value in enumerate(scores, 1)]
    assert wanted in advice(report_on([[((0, 0, 20, 20), 0.9)]], Context("", history=history)), "epochs")


def test_images_that_will_not_compress_are_cut_short(monkeypatch):
    monkeypatch.setattr(gallery, "MOST_IMAGE_BYTES", 1_000_000)
    noise = np.random.default_rng(0).integers(0, 256, (640, 640, 3), np.uint8)
    report_on([[((0, 0, 20, 20), None)]] * 500, Context(""), paint=lambda: noise)
    assert 500_000 < Path("report.html").stat().st_size < 1_100_000


def test_a_report_replaces_no_file_of_the_users():
    Path("report.html").write_text("theirs")
    assert error_of(api.evaluate, MODEL, report="report.html").code == "exists"
    assert Path("report.html").read_text() == "theirs"


def test_leaks_and_the_training_split():
    root = api.convert_data("dataset=shapes", "dataset.train_images=6", "dataset.val_images=4", to="yolo", out="data")
    shutil.copy(root / "images/train/train_00000.png", root / "images/val")
    shutil.copy(root / "labels/train/train_00000.txt", root / "labels/val")
    run = api.train(f"init={MODEL}", f"dataset.root={root}", "train.epochs=1", "train.batch_size=4")
    leak = "The splits leak: 1 of 5 validation images has a twin in training"
    assert leak in run.report.read_text(encoding="utf-8")
    assert leak in advice(api.evaluate(run.best, report="r.html").report, "leaks")
    on_training = api.evaluate(run.best, "dataset.val=train", report="r.html")
    assert len(on_training.records) == 6
    assert "was trained on these images" in advice(on_training.report, "leaks")


def test_a_sample_of_the_training_images_is_as_large_as_time_allows():
    detector = api.load(MODEL, "dataset=shapes", "dataset.train_images=20")
    sizes = [len(job.score_training_sample(detector, dataset_for(detector), limit).records) for limit in (0, 60)]
    assert sizes == [1, 20]
