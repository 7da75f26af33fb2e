import numpy as np
import pytest
from helpers import assert_close, needs, objects, random_boxes, vectors

from ssdc.boxes.anchors import Grid, Priors
from ssdc.boxes.geometry import iou
from ssdc.coder import Coder
from ssdc.config.loss import Loss, MiningNms
from ssdc.loss.confidence import CONFIDENCE_TERMS
from ssdc.loss.multibox import MultiboxLoss
from ssdc.loss.targets import LEFT_OUT, NEGATIVE, Predicted, Targets
from ssdc.size import Size

GRID = Grid((Priors((25, 45), (1, 2)),), Size(4, 4), Size(100, 100), (25, 25))
ANCHORS = GRID.anchors().astype(float)
OPTIONS = [
    {},
    {"code_type": "CORNER", "bp_inside": True},
    {"code_type": "CORNER_SIZE", "encode_variance_in_target": True},
    {"match_type": "BIPARTITE", "ignore_cross_boundary_bbox": True},
    {"use_prior_for_matching": False},
    {"mining_type": "NONE", "share_location": False},
    {"mining_type": "NONE", "share_location": False, "use_prior_for_matching": False},
    {"mining_type": "HARD_EXAMPLE", "sample_size": 10, "nms_param": MiningNms(0.4, 30)},
    {"nms_param": MiningNms(), "use_prior_for_nms": True, "min_negatives": 3},
    {"loc_loss_type": "L2", "loc_weight": 2.5, "normalization": "FULL"},
    {"conf_loss_type": "LOGISTIC", "normalization": "BATCH_SIZE"},
    {"conf_loss_type": "LOGISTIC", "background_label_id": -1, "normalization": "NONE"},
    {"normalization": "EACH_TERM", "use_difficult_gt": False},
    {"assigner": "NEAREST", "conf_loss_type": "FOCAL", "loc_loss_type": "GIOU", "mining_type": "NONE"},
    {"assigner": "TASK_ALIGNED", "loc_loss_type": "GIOU", "code_type": "CORNER_SIZE"},
    {"assigner": "NEAREST", "loc_loss_type": "GIOU", "mining_type": "NONE", "share_location": False},
]
ANCHOR_FREE = {"conf_loss_type": "VARIFOCAL", "loc_loss_type": "GIOU", "mining_type": "NONE"}
ON_THE_DEVICE = [{"min_negatives": 8}, *({"assigner": name, **ANCHOR_FREE} for name in ("NEAREST", "TASK_ALIGNED"))]


def loss_with(**options):
    coder = Coder(ANCHORS, np.tile([0.1, 0.1, 0.2, 0.2], (len(ANCHORS), 1)), Loss(**options))
    return MultiboxLoss(coder, [GRID], slots=coder.settings.head_widths(2)[0] // 4)


def targets_of(image, **options):
    return loss_with(**options).prepare([image]).arrays


def example(loss, images=None):
    rng = np.random.default_rng(3)
    images = images or [objects(random_boxes(rng, 3), [0, 1, 1], difficult=[0, 0, 1]), objects([], [])]
    offsets, logits = (rng.normal(size=(len(images), len(ANCHORS), width)) for width in loss.settings.head_widths(2))
    return offsets, logits, loss.prepare(images)


def mined(loss, images=None):
    offsets, logits, targets = example(loss, images)
    return np.abs(loss(offsets, logits, targets)[1].logits).sum(axis=2) > 0, logits, targets.arrays


@vectors("conf_loss")
def test_confidence_loss(given, expected, tolerance):
    settings = Loss(conf_loss_type=given["conf_loss_type"], background_label_id=given["background_label_id"])
    predicted = Predicted(None, np.array(given["logits"]), Coder(None, None, settings))
    loss, _ = CONFIDENCE_TERMS[settings.conf_loss_type](predicted, Targets(np.array(given["labels"]), None, None, None))
    np.testing.assert_allclose(loss, expected["loss"], atol=tolerance)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_the_gradient_is_the_slope_of_the_loss(options):
    loss = loss_with(**options)
    *outputs, targets = example(loss)
    terms, gradients = loss(*outputs, targets)
    for which, gradient in enumerate(gradients):
        assert gradient.any()
        direction = np.random.default_rng(which).normal(size=gradient.shape)
        nudged = [output + 1e-7 * direction if index == which else output for index, output in enumerate(outputs)]
        # Targets are held still: no gradient flows through matching.
        slope = (loss(*nudged, targets)[0].total - terms.total) / 1e-7
        assert slope == pytest.approx((gradient * direction).sum(), rel=1e-3)


@needs("torch")
@pytest.mark.parametrize("options", OPTIONS + ON_THE_DEVICE, ids=str)
def test_it_gives_the_same_on_tensors(options):
    import torch

    loss = loss_with(**options)
    offsets, logits, targets = example(loss)
    ours = loss(offsets, logits, targets)
    loss.move(torch.tensor)
    theirs = loss(torch.tensor(offsets), torch.tensor(logits), targets.with_arrays(map(torch.tensor, targets.arrays)))
    for got, wanted in zip([*theirs[0], *theirs[1]], [*ours[0], *ours[1]], strict=True):
        assert_close(got.numpy(), wanted, 1e-6)


@needs("torch")
@pytest.mark.parametrize("options", ON_THE_DEVICE, ids=str)
def test_the_usual_losses_never_read_a_value_back(options):
    import torch

    loss = loss_with(**options)
    offsets, logits, targets = example(loss)

    def without_values(array):
        return torch.tensor(array).to("meta")

    loss.move(without_values)
    _, gradients = loss(
        without_values(offsets), without_values(logits), targets.with_arrays(map(without_values, targets.arrays))
    )
    assert gradients.logits.shape == logits.shape


def test_a_loss_worked_by_hand():
    loss = loss_with(match_type="BIPARTITE")
    targets = loss.prepare([objects([ANCHORS[15]], [1])])
    terms, _ = loss(np.full((1, len(ANCHORS), 4), [0.5, 2, 0, 0]), np.zeros((1, len(ANCHORS), 3)), targets)
    assert terms == (pytest.approx(4 * np.log(3) + 0.125 + 1.5), 1)


def test_mining_takes_the_three_hardest_negatives_a_positive():
    taken, logits, targets = mined(loss_with())
    hardness = np.log(np.exp(logits[0]).sum(axis=1)) - logits[0, :, 0]
    negatives, positives = np.flatnonzero(targets.labels[0] == NEGATIVE), np.flatnonzero(targets.labels[0] >= 0)
    hardest = negatives[np.argsort(-hardness[negatives])][: 3 * len(positives)]
    assert set(np.flatnonzero(taken[0])) == {*hardest, *positives}


@pytest.mark.parametrize(
    ("options", "count"),
    [({}, 0), ({"min_negatives": 5}, 5), ({"mining_type": "HARD_EXAMPLE"}, 0), ({"mining_type": "NONE"}, 48)],
)
def test_what_a_background_image_contributes(options, count):
    assert mined(loss_with(**options), [objects([], [])])[0].sum() == count


def test_hard_example_mining_takes_its_sample_size():
    assert mined(loss_with(mining_type="HARD_EXAMPLE", sample_size=7))[0][0].sum() == 7


def test_difficult_and_crowd_boxes():
    assert (targets_of(objects([ANCHORS[15]], [0], difficult=[1]), use_difficult_gt=False).labels == NEGATIVE).all()
    labels = targets_of(objects([ANCHORS[15]], [0], crowd=[1]), ignore_crowds=True).labels[0]
    assert (labels[15], labels.max()) == (LEFT_OUT, NEGATIVE)


def on_one_anchor(**options):
    """The terms for one object that lies on anchor 15, with even scores and the same offsets everywhere."""
    loss = loss_with(match_type="BIPARTITE", **options)
    targets = loss.prepare([objects([ANCHORS[15]], [1]), objects([], [])])
    return loss(np.full((2, len(ANCHORS), 4), [0.5, 2, 0, 0]), np.zeros((2, len(ANCHORS), 3)), targets)[0]


@pytest.mark.parametrize(
    ("options", "location", "count"),
    [
        ({"loc_weight": 2}, 2 * 1.625, 1),
        ({"loc_loss_type": "L2"}, 2.125, 1),
        ({"normalization": "FULL"}, 1.625, 2 * 48),
        ({"normalization": "BATCH_SIZE"}, 1.625, 2),
        ({"normalization": "NONE"}, 1.625, 0),
    ],
)
def test_weights_and_normalizations_worked_by_hand(options, location, count):
    assert on_one_anchor(**options) == (pytest.approx(4 * np.log(3) + location), count)


def test_hard_examples_are_ranked_by_both_losses():
    assert on_one_anchor(mining_type="HARD_EXAMPLE", sample_size=1) == (pytest.approx(np.log(3) + 1.625), 1)


def test_mining_with_suppression_takes_no_two_negatives_that_overlap():
    def worst_overlap(**options):
        taken, _, _ = mined(loss_with(min_negatives=20, use_prior_for_nms=True, **options), [objects([], [])])
        return np.triu(iou(ANCHORS[taken[0]], ANCHORS[taken[0]]), 1).max()

    assert worst_overlap(nms_param=MiningNms(0.3)) <= 0.3 < worst_overlap()


@pytest.mark.parametrize(("background", "column"), [(0, 2), (-1, 1)])
def test_each_anchor_is_positive_left_out_or_negative_by_its_overlap(background, column):
    loss = loss_with(neg_overlap=0.2, conf_loss_type="LOGISTIC", background_label_id=background)
    overlap = iou(ANCHORS, ANCHORS[[15]])[:, 0]
    wanted = np.select([overlap >= 0.5, overlap >= 0.2], [column, LEFT_OUT], NEGATIVE)
    assert set(wanted) == {column, LEFT_OUT, NEGATIVE}
    assert loss.prepare([objects([ANCHORS[15]], [1])]).arrays.labels[0].tolist() == wanted.tolist()


def test_anchors_that_cross_any_edge_can_be_ignored():
    labels = targets_of(objects([], []), ignore_cross_boundary_bbox=True).labels[0]
    assert (labels == LEFT_OUT).tolist() == [min(anchor) < 0 or max(anchor) > 1 for anchor in ANCHORS]


def test_bp_inside_trains_only_the_corners_that_lie_in_the_image():
    targets = targets_of(objects([ANCHORS[1].clip(0, 1)], [0]), code_type="CORNER", bp_inside=True)
    assert targets.trained[0, 1, 0].tolist() == [False, False, True, True]


def test_matching_on_predictions_follows_the_predicted_box():
    loss = loss_with(use_prior_for_matching=False, match_type="BIPARTITE")
    box, offsets = ANCHORS[[15]] + 0.01, np.zeros((1, len(ANCHORS), 4))
    offsets[0, 40] = Coder(ANCHORS[40], np.array([0.1, 0.1, 0.2, 0.2]), loss.settings).encode(box)
    _, gradients = loss(offsets, np.zeros((1, len(ANCHORS), 3)), loss.prepare([objects(box, [0])]))
    assert np.flatnonzero(gradients.logits[0, :, 1] < 0).tolist() == [40]
