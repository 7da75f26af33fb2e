import numpy as np
import pytest
from helpers import random_boxes, vectors
from hypothesis import given as for_all
from hypothesis import strategies as st

from ssdc.boxes import geometry
from ssdc.boxes.matching import match
from ssdc.boxes.suppression import rank, suppress
from ssdc.coder import Coder
from ssdc.config.loss import Loss

SEEDS = st.integers(0, 10_000)


@vectors("area")
def test_area(given, expected, tolerance):
    assert geometry.area(np.array(given["box"])) == pytest.approx(expected["area"], abs=tolerance)


@vectors("iou")
def test_iou(given, expected, tolerance):
    assert geometry.iou(np.array([given["a"]]), np.array([given["b"]]))[0, 0] == pytest.approx(
        expected["iou"], abs=tolerance
    )


@vectors("pixel_area")
def test_pixel_area(given, expected, tolerance):
    box = np.array(given["box"]) * ([given["image_width"], given["image_height"]] * 2)
    assert geometry.area(box, plus_one=True) == pytest.approx(expected["area"], abs=tolerance)


@vectors("encode", "decode")
def test_encodings(given, expected, tolerance):
    in_target = given.get("encode_variance_in_target", given.get("variance_encoded_in_target"))
    coder = Coder(
        np.array([given["prior"]]),
        np.array([given["variance"]]),
        Loss(code_type=given["code_type"], encode_variance_in_target=in_target),
    )
    result = (
        coder.encode(np.array([given["box"]]), [0])
        if "offsets" in expected
        else coder.decode(np.array([given["offsets"]]))
    )
    np.testing.assert_allclose(result[0], *expected.values(), atol=tolerance)


@for_all(SEEDS, st.sampled_from(["CORNER", "CENTER_SIZE", "CORNER_SIZE"]))
def test_decoding_undoes_encoding(seed, code_type):
    rng = np.random.default_rng(seed)
    coder, boxes = (
        Coder(random_boxes(rng, 5), rng.uniform(0.1, 1, (5, 4)), Loss(code_type=code_type)),
        random_boxes(rng, 5),
    )
    np.testing.assert_allclose(coder.decode(coder.encode(boxes, np.arange(5))), boxes, atol=1e-9)


@vectors("match")
def test_matching(given, expected, tolerance):
    boxes = [
        box
        for box, label in zip(given["objects"], given["object_labels"], strict=True)
        if label == given.get("only_label", label)
    ]
    index, overlap = match(
        np.array(given["candidates"]),
        np.array(boxes),
        given.get("overlap_threshold"),
        given["ignore_cross_boundary_bbox"],
    )
    assert index.tolist() == expected["indices"]
    np.testing.assert_allclose(overlap, expected["overlaps"], atol=tolerance)


@for_all(SEEDS)
def test_bipartite_matching_is_greedy_with_stable_ties(seed):
    rng = np.random.default_rng(seed)
    candidates, boxes = (np.ceil(random_boxes(rng, count) * 16) / 16 for count in (12, 9))
    overlaps, wanted = geometry.iou(candidates, boxes), np.full(12, -1)
    while overlaps.max() > 1e-6:
        row, column = np.unravel_index(overlaps.argmax(), overlaps.shape)
        wanted[row], overlaps[row], overlaps[:, column] = column, 0, 0
    assert match(candidates, boxes, None)[0].tolist() == wanted.tolist()


@for_all(SEEDS, st.integers(1, 120))
def test_crowded_images_match_as_by_a_search_of_all_pairs(seed, count):
    rng = np.random.default_rng(seed)
    corners = (rng.integers(0, 28, (size, 2)) for size in (300, count))  # a coarse grid, for many ties
    candidates, boxes = (np.hstack([at, at + rng.integers(2, 5, at.shape)]) / 32 for at in corners)
    overlaps = geometry.iou(candidates, boxes)
    wanted = np.where(overlaps.max(axis=1) >= 0.3, overlaps.argmax(axis=1), -1)
    while overlaps.max() > 0:
        row, column = np.unravel_index(overlaps.argmax(), overlaps.shape)
        wanted[row], overlaps[row], overlaps[:, column] = column, 0, 0
    assert match(candidates, boxes, 0.3)[0].tolist() == wanted.tolist()


@vectors("nms")
def test_suppression(given, expected, tolerance):
    scores = np.array(given["scores"])
    order = [at for at in rank(scores) if scores[at] > given["confidence_threshold"]][: given["top_k"] % 100]
    assert [order[at] for at in suppress(np.array(given["boxes"])[order], given["nms_threshold"])] == expected["keep"]


@for_all(SEEDS, st.floats(0.1, 0.9), st.sampled_from([1, 0.9]))
def test_suppression_follows_the_rule(seed, threshold, eta):
    boxes, kept, limit = random_boxes(np.random.default_rng(seed), 40), [], threshold
    for index in range(len(boxes)):
        if (geometry.iou(boxes[[index]], boxes[kept]) <= limit).all():
            kept.append(index)
            limit *= eta if limit > 0.5 else 1
    assert suppress(boxes, threshold, eta).tolist() == kept
