import json

import numpy as np
import pytest
from helpers import ONNX_RUNTIMES, RELEASED, ssdc, voc_xml, write_tree

from ssdc import api
from ssdc.boxes import geometry
from ssdc.config.settings import Data
from ssdc.data import images, shapes
from ssdc.model import file

ACROSS = 5


@pytest.fixture(scope="module")
def pictures():
    records = shapes.generate(Data(train_images=1, val_images=ACROSS**2), 0).splits["val"].records
    return [images.decode(record.picture) for record in records], records


@pytest.fixture
def stitched(pictures):
    """A folder with one large image, and the boxes of its objects."""
    parts, records = pictures
    whole = np.vstack([np.hstack(parts[row : row + ACROSS]) for row in range(0, len(parts), ACROSS)])
    labels = [
        (label.name, *np.add(label.box, np.tile([index % ACROSS, index // ACROSS], 2) * shapes.SIDE))
        for index, record in enumerate(records)
        for label in record.labels
    ]
    content = {"val/a.png": images.encode(whole, ".png"), "val/a.xml": voc_xml(*labels, size=whole.shape[:2])}
    write_tree("large", content)
    return np.array([box for _, *box in labels])


def count_found(detections, boxes):
    found = np.array([detection.box for detection in detections]).reshape(-1, 4)
    return int((geometry.iou(boxes, found).max(axis=1, initial=0) > 0.5).sum())


def test_tiles_find_what_the_parts_yield_one_by_one(trained, pictures, stitched):
    detector = api.load(trained.best)
    singly = sum(count_found(detector(part), record.pixel_boxes()) for part, record in zip(*pictures, strict=True))
    tiled = detector("large/val/a.png", tiles=True)
    assert count_found(tiled, stitched) >= 0.9 * singly > len(stitched) / 3
    assert count_found(detector("large/val/a.png"), stitched) < 0.2 * singly

    boxes, names = np.array([each.box for each in tiled]), np.array([each.name for each in tiled])
    assert np.triu(geometry.iou(boxes, boxes) * (names[:, None] == names), 1).max() <= 0.5


def test_a_shrunk_image_is_told_of_tiles_and_a_tiled_one_is_not(trained, stitched):
    assert "--tiles" in ssdc("detect", trained.best, "large/val/a.png").stderr
    tiled = ssdc("detect", trained.best, "large/val/a.png", "--tiles", "--json")
    assert "--tiles" not in tiled.stderr
    assert len(json.loads(tiled.stdout)[0]["detections"]) > len(stitched) / 3


@pytest.mark.parametrize("runtime", ONNX_RUNTIMES)
def test_an_export_is_scored_in_tiles_as_its_model_is(trained, stitched, runtime):
    (exported,) = api.export(trained.best, out="a.onnx").files
    own = api.evaluate(trained.best, "dataset.root=large", tiles=True).map
    assert api.evaluate(exported, "dataset.root=large", f"backend={runtime}", tiles=True).map == pytest.approx(
        own, 0.01
    )
    assert own > 3 * api.evaluate(trained.best, "dataset.root=large").map


def test_images_of_any_size_keep_their_own_tiles_in_a_stream(trained, pictures, stitched):
    write_tree("large/val", {"b.png": images.encode(pictures[0][0], ".png"), "c.png": (3, 2)})
    detector = api.load(trained.best)
    for result in api.detect(trained.best, ["large/val"], tiles=True):
        alone = detector(result.image, tiles=True)
        assert [each.score for each in result.detections] == pytest.approx([each.score for each in alone], abs=1e-4)


def test_the_threshold_of_validation_is_the_default_of_detection(trained, pictures):
    threshold, image = api.evaluate(trained.best).threshold, pictures[0][0]
    assert file.load(trained.best).settings.detect.threshold == threshold != 0.5
    detector = api.load(trained.best)
    assert detector(image) == [each for each in detector(image, 0.01) if each.score > threshold]
    assert api.load(trained.best, "detect.threshold=1")(image) == []


def test_a_released_model_keeps_a_threshold_of_a_half():
    assert api.load(RELEASED / "run/best.safetensors").threshold == 0.5
