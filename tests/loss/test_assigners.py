import numpy as np
import pytest
from helpers import compiled, objects, random_boxes
from hypothesis import given
from hypothesis import strategies as st

from ssdc.boxes import geometry
from ssdc.coder import Coder
from ssdc.config.loss import Loss
from ssdc.loss.assigners import ASSIGNERS
from ssdc.loss.multibox import MultiboxLoss
from ssdc.loss.targets import NEGATIVE, Predicted, Truth

SIDE = 128
GRAPH = compiled("network=resnet18_fpn", f"data_shape={SIDE}", "network.tap_defaults.span=5").graph
STRIDES = np.repeat([8, 16, 32], [256, 64, 16])
CENTRES = geometry.centres(GRAPH.anchors()) * SIDE


def assign(name, images, offsets=0, logits=0):
    coder = Coder.of(GRAPH, Loss(assigner=name, conf_loss_type="VARIFOCAL"))
    assigner = ASSIGNERS[name](coder, [level.grid for level in GRAPH.levels], 1)
    shape = (len(images), len(STRIDES))
    predicted = Predicted(np.zeros((*shape, 1, 4)) + offsets, np.zeros((*shape, 2)) + logits, coder)
    return assigner.assign(Truth(images, assigner.prepare(images)), predicted), predicted


def one_box(*corners, **flags):
    return objects(np.array(corners) / SIDE, [1], **flags)


def test_an_object_gets_nine_cells_on_the_level_that_suits_it():
    targets, _ = assign("NEAREST", [one_box(40, 32, 80, 72)])
    positive = targets.labels[0] == 1
    assert set(STRIDES[positive]) == {8}
    assert sorted(CENTRES[positive].round().tolist()) == [[x, y] for x in (52, 60, 68) for y in (44, 52, 60)]


@pytest.mark.parametrize(("side", "strides"), [(2, {8}), (57, {8, 16}), (80, {16}), (128, {16, 32})])
def test_levels_within_the_tolerance_share_an_object(side, strides):
    targets, _ = assign("NEAREST", [one_box(0, 0, side, side)])
    assert set(STRIDES[targets.labels[0] == 1]) == strides


def test_the_smaller_object_wins_a_cell():
    nested = objects(np.array([[40, 32, 80, 72], [57, 49, 63, 55]]) / SIDE, [0, 1])
    targets, _ = assign("NEAREST", [nested])
    assert np.bincount(targets.labels[targets.labels >= 0]).tolist() == [8, 1]


@pytest.mark.parametrize("name", ASSIGNERS)
def test_an_object_that_is_cut_is_neither_taught_nor_background_for_its_own_class(name):
    loss = MultiboxLoss.of(GRAPH, Loss(assigner=name, conf_loss_type="VARIFOCAL", mining_type="NONE"))
    cut = objects(np.array([[0, 0, 30, 62], [0, 30, 62, 62]]) / SIDE, [1, 0], cut=[1, 1])
    terms, gradients = loss(np.zeros((1, len(STRIDES), 4)), np.zeros((1, len(STRIDES), 2)), loss.prepare([cut]))
    on_first = (CENTRES <= [30, 62]).all(axis=1)
    on_second = (CENTRES <= 62).all(axis=1) & (CENTRES[:, 1] >= 30)
    assert np.array_equal(gradients.logits[0] == 0, np.column_stack([on_second, on_first]))
    assert terms.count == 0


@given(st.sampled_from(list(ASSIGNERS)), st.integers(0, 999))
def test_every_positive_decodes_to_an_object_of_its_class(name, seed):
    rng = np.random.default_rng(seed)
    images = [objects(random_boxes(rng, count), rng.integers(2, size=count)) for count in (3, 0, 7)]
    targets, predicted = assign(name, images)
    for image, labels, offsets, matches in zip(images, targets.labels, targets.offsets, targets.matches, strict=True):
        assert (matches == (labels >= 0)).all()
        assert matches.any() == bool(len(image))
        boxes = predicted.coder.decode(offsets[:, 0])[labels >= 0]
        same = (geometry.iou(boxes, image.boxes) > 0.999) & (labels[labels >= 0, None] == image.classes)
        assert same.any(axis=1).all()


@given(st.integers(0, 999))
def test_task_aligned_assignment_equals_a_plain_search(seed):
    rng = np.random.default_rng(seed)
    image = objects(np.add(random_boxes(rng, 4).astype(np.float32), [0, 0, 0.15, 0.15]), [0, 1, 1, 0])
    noise = rng.normal(size=(len(STRIDES), 1, 4)), rng.normal(size=(len(STRIDES), 2))
    targets, predicted = assign("TASK_ALIGNED", [image], *noise)
    overlaps = geometry.iou(image.boxes, predicted.boxes[0, :, 0])
    wanted, best = np.full(len(STRIDES), NEGATIVE), np.zeros(len(STRIDES))
    for box, column, overlap in zip(image.boxes * SIDE, image.classes, overlaps, strict=True):
        inside = np.flatnonzero(((box[:2] <= CENTRES) & (box[2:] >= CENTRES)).all(axis=1))
        for row in sorted(inside, key=lambda row: -predicted.scores[0, row, column] * overlap[row] ** 6)[:9]:
            if overlap[row] > best[row]:
                wanted[row], best[row] = column, overlap[row]
    assert targets.labels[0].tolist() == wanted.tolist()
