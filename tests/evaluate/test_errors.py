import numpy as np
import pytest
from helpers import SHARED, needs_shared, objects, random_boxes
from hypothesis import given
from hypothesis import strategies as st

from ssdc import api
from ssdc.boxes.objects import Found
from ssdc.config.settings import Eval
from ssdc.evaluate.confusion import Pairs
from ssdc.evaluate.errors import ERRORS, NONE, Errors, Kind


def square(left, side=10):
    return [left, 0, left + side, side]


def found(*rows):
    boxes, classes, scores = zip(*rows, strict=True)
    return Found(np.array(boxes, float), np.array(classes), np.array(scores))


def test_each_kind_of_error_and_its_gain():
    truth = objects([square(left) for left in range(0, 120, 20)], [0, 0, 0, 0, 1, 0], difficult=[0, 0, 0, 0, 0, 1])
    detections = found(
        (square(200), 0, 0.9),
        (square(0), 0, 0.8),
        (square(1), 0, 0.7),
        (square(25), 0, 0.6),
        (square(40), 1, 0.5),
        (square(85), 0, 0.4),
        (square(80), 1, 0.3),
        (square(100), 0, 0.2),
    )
    errors = Errors.of([detections], [truth], Eval())
    kinds = "background right duplicate poor_box wrong_class both right ignored"
    assert [Kind(kind).key for kind in errors.kinds] == kinds.split()
    assert errors.measure() == pytest.approx([1 / 2 / 4, 1 / 2])
    assert errors.mend_kind(Kind.BACKGROUND) == pytest.approx([1 / 4, 1 / 2])
    assert errors.mend_kind(Kind.POOR_BOX) == pytest.approx([(1 / 2 + 2 / 4) / 4, 1 / 2])
    assert errors.mend_kind(Kind.WRONG_CLASS) == pytest.approx([(1 / 2 + 2 / 5) / 4, 1])
    assert errors.mend_kind(Kind.MISS) == pytest.approx([1 / 2 / 3, 1 / 2])

    pairs = Pairs.at(0.1, errors)
    assert sorted(pairs.kinds[pairs.is_error]) == list(ERRORS)
    assert pairs.count_cells() == {(0, 0): 1, (1, 1): 1, (0, 1): 1, (0, NONE): 2, (NONE, 0): 4}


@needs_shared
def test_the_answers_of_tidecv():
    """From tidecv 1.0.1, which samples its curves at 101 points, and scores 0 for a class that mending empties."""
    folder = SHARED / "formats/ap/coco-100"
    scored = api.evaluate(None, f"dataset.val={folder}/truth.json", detections=folder / "detections.json")
    truth = [image[~image.crowd] for image in scored.truth]
    present = np.concatenate([image.classes for image in truth])
    errors = Errors.of([image[np.isin(image.classes, present)] for image in scored.found], truth, Eval())
    assert [np.sum(errors.kinds == kind) for kind in ERRORS[:-1]] == [74, 1, 0, 1, 0]
    gains = [errors.mend_kind(kind).mean() - errors.measure().mean() for kind in ERRORS[:-1]]
    assert gains == pytest.approx([0.1557, 0.0025, 0, 0.0002, 0], abs=0.001)
    without_misses = errors.mend_kind(Kind.MISS)
    is_emptied = (errors.measure() == 0) & (without_misses == 1)
    was_detected = np.isin(np.unique(present), errors.detections.classes)
    as_tidecv = np.where(is_emptied, 0, without_misses)[was_detected | ~is_emptied]
    assert as_tidecv.mean() - errors.measure().mean() == pytest.approx(0.1056, abs=0.001)


@given(st.integers(0, 2**32), st.floats(0, 1))
def test_mending_everything_is_perfect_and_every_box_is_in_one_cell(seed, threshold):
    rng = np.random.default_rng(seed)
    truth = [objects(random_boxes(rng, size), rng.integers(0, 3, size)) for size in rng.integers(0, 5, 4)]
    images = [
        Found(random_boxes(rng, size), rng.integers(0, 3, size), rng.random(size)) for size in rng.integers(0, 9, 4)
    ]
    errors = Errors.of(images, truth, Eval())
    assert errors.mend(errors.kinds != Kind.RIGHT, errors.is_counted) == pytest.approx(1)
    assert all((errors.mend_kind(kind) >= errors.measure() - 1e-9).all() for kind in ERRORS)
    pairs = Pairs.at(threshold, errors)
    assert sorted(pairs.objects[pairs.objects != NONE]) == list(range(sum(map(len, truth))))
    assert sorted(pairs.detections[pairs.detections != NONE]) == list(np.flatnonzero(errors.scores >= threshold))
