import json
from pathlib import Path

import numpy as np
import pytest
from helpers import SHARED, error_of, needs_shared, objects, vectors

from ssdc import api
from ssdc.boxes.objects import Found
from ssdc.coder import Coder
from ssdc.config.loss import Loss
from ssdc.config.settings import Detect, Eval
from ssdc.evaluate import results
from ssdc.evaluate.coco import FIGURES
from ssdc.evaluate.precision import Curve, ignored, judge
from ssdc.model.decode import detections


@vectors("average_precision")
def test_average_precision(given, expected, tolerance):
    curve = Curve.of(np.array(given["scores"]), np.array(given["tp"]), given["npos"])
    metric = {"Integral": "integral", "MaxIntegral": "voc", "11point": "voc07"}[given["ap_version"]]
    assert curve.average_precision(metric) == pytest.approx(expected["ap"], abs=tolerance)
    np.testing.assert_allclose(curve.precision, expected.get("precision", curve.precision), atol=tolerance)


@vectors("detection_evaluate")
def test_judging(given, expected, tolerance):
    settings = Eval(iou=given["overlap_threshold"], evaluate_difficult_gt=given["evaluate_difficult_gt"])
    targets, detected, rows, counted = np.array(given["targets"]), np.array(given["detections"]), [], []
    for image in range(3):
        true, own = targets[targets[:, 0] == image], detected[detected[:, 0] == image]
        truth = objects(true[:, 3:7], true[:, 1], true[:, 7].tolist())
        outcomes = judge(Found(own[:, 3:], own[:, 1], own[:, 2]), truth, settings)
        rows += [[*row[:3], outcome == 1, outcome == 0] for row, outcome in zip(own.tolist(), outcomes, strict=True)]
        counted += truth.classes[~ignored(truth, settings)].tolist()
    assert sorted(rows) == sorted(expected["rows"])
    assert [[label, counted.count(label)] for label in (1, 2)] == expected["npos"]


@vectors("detection_output")
def test_detection_output(given, expected, tolerance):
    loss = Loss(
        mining_type="NONE",
        conf_loss_type="LOGISTIC",
        **{key: given[key] for key in ("code_type", "share_location", "background_label_id")},
    )
    coder = Coder(np.array(given["priors"]), np.array([given["variance"]] * 4), loss)
    settings = Detect(
        confidence_threshold=-1,
        nms_threshold=given["nms_threshold"],
        top_k=given.get("top_k"),
        best_class_only=False,
        clip=False,
    )
    rows = [
        [image, index + loss.has_background, score, *box]
        for image, (offsets, scores) in enumerate(zip(given["offsets"], given["scores"], strict=True))
        for index, score, box in detections(np.array(offsets), np.array(scores).T, coder, settings)[0].rows()
    ]
    np.testing.assert_allclose(sorted(rows, key=lambda row: row[:2]), expected["rows"], atol=tolerance)


def scored(folder, *words):
    return api.evaluate(
        None, "dataset=coco", f"dataset.val={folder}/truth.json", *words, detections=f"{folder}/detections.json"
    ).to_json()


@needs_shared
@pytest.mark.parametrize("case", ["toy-cats", "seven-images", "coco-100"])
def test_known_answers(case):
    folder = SHARED / "formats/ap" / case
    expected, coco = json.loads((folder / "expected.json").read_text()), scored(folder, "eval.metric=coco")
    assert [coco[name] for name in FIGURES] == pytest.approx(list(expected["coco"].values()), abs=1e-5)
    for answer in expected.get("voc", []):
        words = f"eval.iou={answer['iou']}", f"eval.plus_one={answer['plus_one_pixel']}"
        assert scored(folder, "eval.metric=voc07", *words)["map"] == pytest.approx(answer["ap_11_point"], abs=1e-5)
        assert scored(folder, *words)["map"] == pytest.approx(answer["ap_all_points"], abs=1e-5)


@pytest.mark.parametrize("metric", ["voc", "voc07", "integral", "coco"])
@pytest.mark.parametrize("order", [1, -1])
def test_an_unpredicted_class_scores_0_and_an_absent_one_is_left_out(metric, order):
    truth = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 99, "height": 99}],
        "annotations": [{"image_id": 1, "category_id": id, "bbox": [9, 9, 40, 40]} for id in (0, 5)],
        "categories": [{"id": 0, "name": "found"}, {"id": 5, "name": "missed"}, {"id": 2, "name": "absent"}][::order],
    }
    Path("truth.json").write_text(json.dumps(truth))
    Path("detections.json").write_text(
        json.dumps([{"image_id": 1, "category_id": id, "bbox": [9, 9, 40, 40], "score": 0.7} for id in (0, 2)])
    )
    figures = scored(".", f"eval.metric={metric}")
    assert {name: row["ap"] for name, row in figures["classes"].items()} == pytest.approx({"found": 1, "missed": 0})
    assert (figures["map"], figures["classes"]["found"]["threshold"]) == pytest.approx((0.5, 0.7))
    Path("detections.json").write_text("[]")
    assert scored(".", f"eval.metric={metric}")["map"] == 0
    Path("detections.json").write_text('[{"image_id": 1}]')
    assert error_of(scored, ".").code == "syntax"


def test_saved_detections_score_the_same_here_and_in_pycocotools(trained):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    root = api.convert_data("dataset=shapes", "dataset.train_images=1", "dataset.val_images=30", to="coco", out="data")
    ours = api.evaluate(trained.best, f"dataset.root={root}", "eval.metric=coco", save="saved")
    assert len(api.evaluate(trained.best, f"dataset.val={root}/annotations/instances_val.json").records) == 30
    truth = COCO(root / "annotations/instances_val.json")
    reference = COCOeval(truth, truth.loadRes("saved/detections.json"), "bbox")
    for step in (reference.evaluate, reference.accumulate, reference.summarize):
        step()
    assert ours.map == pytest.approx(reference.stats[0], abs=1e-3)
    assert api.evaluate(
        None, f"dataset.root={root}", "eval.metric=coco", detections="saved/detections.json"
    ).map == pytest.approx(reference.stats[0])


def test_the_text_formats_of_results():
    found = Found(np.array([[1.5, 2.7, 11.4, 12.9]]), np.array([1]), np.array([0.5]))
    voc, ilsvrc = (
        results.format_files(format, [results.ImageResults("img", found)], ["a/b", "dog"], {})
        for format in ("voc", "ilsvrc")
    )
    assert voc | ilsvrc == {
        "comp4_det_test_a%2Fb.txt": "",
        "comp4_det_test_dog.txt": "img 0.500000 1 2 10 12\n",
        "detections.txt": "img 2 0.500000 1 2 10 12\n",
    }


def test_numbers_in_quotes_are_numbers_and_other_forms_are_refused():
    truth = {
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [9, 9, 40, 40]}],
        "categories": [{"id": 1, "name": "a"}],
    }
    Path("truth.json").write_text(json.dumps(truth))
    quoted = {"image_id": 1, "category_id": 1, "bbox": ["9", "9", "40", "40"], "score": "0.7"}
    Path("detections.json").write_text(json.dumps([quoted]))
    assert scored(".")["map"] == 1
    for content in ({"detections": [quoted]}, [quoted | {"score": 10**400}]):
        Path("detections.json").write_text(json.dumps(content))
        assert error_of(scored, ".").code == "syntax"
