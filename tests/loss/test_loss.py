import numpy as np
import pytest
from helpers import assert_close, needs, objects, random_boxes, vectors

from ssdc.boxes.anchors import Grid, Priors
from ssdc.config.loss import Loss, MiningNms
from ssdc.loss.codec import Codec
from ssdc.loss.multibox import MultiboxLoss, confidence_loss
from ssdc.loss.targets import LEFT_OUT, NEGATIVE, Targets

ANCHORS = Grid((Priors((25, 45), (1, 2)),), (4, 4), (100, 100), (25, 25)).anchors().astype(float)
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
]


def loss_with(**options):
    return MultiboxLoss(Codec(ANCHORS, np.tile([0.1, 0.1, 0.2, 0.2], (len(ANCHORS), 1)), Loss(**options)), classes=2)


def example(loss, images=None):
    rng = np.random.default_rng(3)
    images = images or [objects(random_boxes(rng, 3), [0, 1, 1], difficult=[0, 0, 1]), objects([], [])]
    offsets, logits = (rng.normal(size=(len(images), len(ANCHORS), width)) for width in loss.settings.head_widths(2))
    return offsets, logits, Targets.join([loss.targets(image) for image in images])


def mined(loss, images=None):
    offsets, logits, targets = example(loss, images)
    return np.abs(loss(offsets, logits, targets)[1].logits).sum(axis=2) > 0, logits, targets


@vectors("conf_loss")
def test_confidence_loss(given, expected, tolerance):
    settings = Loss(conf_loss_type=given["conf_loss_type"], background_label_id=given["background_label_id"])
    loss, _ = confidence_loss(np.array(given["logits"]), np.array(given["labels"]), settings)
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
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_it_gives_the_same_on_tensors(options):
    import torch

    loss = loss_with(**options)
    offsets, logits, targets = example(loss)
    ours = loss(offsets, logits, targets)
    theirs = loss(torch.tensor(offsets), torch.tensor(logits), targets.moved(torch.tensor))
    for got, wanted in zip([*theirs[0], *theirs[1]], [*ours[0], *ours[1]], strict=True):
        assert_close(got.numpy(), wanted, 1e-6)


@needs("torch")
def test_the_default_loss_never_reads_a_value_back():
    import torch

    loss = loss_with(min_negatives=8)
    offsets, logits, targets = example(loss)

    def without_values(array):
        return torch.tensor(array).to("meta")

    _, gradients = loss(without_values(offsets), without_values(logits), targets.moved(without_values))
    assert gradients.logits.shape == logits.shape


def test_a_loss_worked_by_hand():
    loss = loss_with(match_type="BIPARTITE")
    targets = loss.targets(objects([ANCHORS[15]], [1]))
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
    assert (
        loss_with(use_difficult_gt=False).targets(objects([ANCHORS[15]], [0], difficult=[1])).labels == NEGATIVE
    ).all()
    labels = loss_with(ignore_crowds=True).targets(objects([ANCHORS[15]], [0], crowd=[1])).labels[0]
    assert (labels[15], labels.max()) == (LEFT_OUT, NEGATIVE)
