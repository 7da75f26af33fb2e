import numpy as np

from ssdc.pictures import draw

GREY = 128


def drawn(corners):
    pixels = np.full((480, 640, 3), GREY, np.uint8)
    classes = np.zeros(len(corners), int)
    return (draw.boxes(pixels, np.array(corners), classes, ["a long name"], np.ones(len(corners))) != GREY).any(axis=2)


def test_labels_leave_small_dense_objects_in_view():
    corners = [(x, y, x + 16, y + 16) for y in range(100, 300, 20) for x in range(100, 400, 20)]
    is_inked = drawn(corners)
    assert max(is_inked[y1 + 2 : y2 - 1, x1 + 2 : x2 - 1].mean() for x1, y1, x2, y2 in corners) <= 0.25


def test_a_small_object_alone_has_its_label():
    assert drawn([(100, 100, 108, 108)])[90:100, 100:160].all()
