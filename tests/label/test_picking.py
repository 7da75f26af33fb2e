import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ssdc.boxes.objects import Found
from ssdc.label.picking import rank

THRESHOLD = 0.4


def found(*detections):
    """From pairs of a class and a score."""
    classes, scores = np.array(detections).reshape(-1, 2).T
    return Found(np.zeros((len(scores), 4)), classes.astype(int), scores)


def order(images, looks=None):
    return list(rank(images, np.eye(len(images)) if looks is None else np.array(looks, float), THRESHOLD))


def test_doubt_comes_before_certainty():
    assert order([found((0, 0.99)), found((0, 0.6)), found((0, THRESHOLD))]) == [2, 1, 0]


def test_a_look_alike_waits():
    unsure = found((0, THRESHOLD))
    assert order([unsure, unsure, found((0, 0.6))], [[1, 0], [1, 0], [0, 1]]) == [0, 2, 1]


def test_a_rare_class_gets_its_turn():
    crowd = found(*[(0, THRESHOLD)] * 4)
    assert order([crowd, crowd, found((1, THRESHOLD))]) == [0, 2, 1]


def test_the_same_doubt_for_less_work_comes_first():
    assert order([found((0, THRESHOLD), *[(0, 0.99)] * 20), found((0, THRESHOLD))]) == [1, 0]


@given(st.lists(st.lists(st.tuples(st.integers(0, 3), st.floats(0, 1)), max_size=4), min_size=1, max_size=8))
def test_every_image_is_ranked_once(images):
    assert sorted(order([found(*detections) for detections in images])) == list(range(len(images)))
