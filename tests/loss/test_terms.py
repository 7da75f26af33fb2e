"""Each hand-written gradient, against autograd on the formula as its paper gives it."""

from typing import get_args

import numpy as np
import pytest
from helpers import needs, random_boxes

from ssdc.boxes.coding import BOX_CODES
from ssdc.coder import ACTIVATIONS, EVERY_SLOT, Coder
from ssdc.config.loss import SCORE_KINDS, Loss
from ssdc.config.schema import field_types
from ssdc.loss.assigners import ASSIGNERS
from ssdc.loss.confidence import CONFIDENCE_TERMS
from ssdc.loss.location import LOCATION_TERMS
from ssdc.loss.mining import MINERS
from ssdc.loss.targets import Predicted, Targets

ANCHORS, CLASSES = 200, 3


@pytest.mark.parametrize(
    ("key", "table"),
    [
        ("assigner", ASSIGNERS),
        ("code_type", BOX_CODES),
        ("conf_loss_type", CONFIDENCE_TERMS),
        ("conf_loss_type", SCORE_KINDS),
        ("loc_loss_type", LOCATION_TERMS),
        ("mining_type", MINERS),
    ],
)
def test_every_choice_has_its_entry(key, table):
    assert set(get_args(field_types(Loss)[key])) == set(table)


@needs("onnx")
def test_every_activation_has_its_entry_wherever_scores_are_made():
    from ssdc.backends.mxnet import multibox
    from ssdc.backends.onnx import decoding

    used = {kind.activation for kind in SCORE_KINDS.values()}
    assert used == set(ACTIVATIONS) == set(multibox.ACTIVATIONS) == set(decoding.ACTIVATIONS)


def example(settings):
    """Predictions that record their gradients, and targets: some boxes overlap theirs and some do not."""
    import torch

    rng = np.random.default_rng(0)
    anchors, variances = (
        torch.tensor(random_boxes(rng, ANCHORS)),
        torch.tensor([[0.1, 0.1, 0.2, 0.2]] * ANCHORS).double(),
    )
    coder = Coder(anchors, variances, settings)
    offsets, wanted = (coder.encode(torch.tensor(random_boxes(rng, ANCHORS)))[None, :, None] for _ in range(2))
    logits = torch.tensor(rng.normal(0, 3, (1, ANCHORS, CLASSES + settings.has_background)))
    positive = torch.tensor(rng.random((1, ANCHORS)) < 0.7)
    labels = torch.where(positive, torch.tensor(rng.integers(CLASSES, size=ANCHORS)) + settings.has_background, -1)
    targets = Targets(labels, wanted, positive[..., None, None].expand(wanted.shape), positive.double())
    return Predicted(offsets.requires_grad_(), logits.requires_grad_(), coder), targets


def iou_and_giou(predicted, targets):
    import torch

    a, b = predicted.boxes, predicted.coder.decode(targets.offsets, EVERY_SLOT)
    shared = (torch.min(a[..., 2:], b[..., 2:]) - torch.max(a[..., :2], b[..., :2])).clamp(min=0).prod(-1)
    union = (a[..., 2:] - a[..., :2]).prod(-1) + (b[..., 2:] - b[..., :2]).prod(-1) - shared
    hull = (torch.max(a[..., 2:], b[..., 2:]) - torch.min(a[..., :2], b[..., :2])).prod(-1)
    return shared / union, shared / union - (hull - union) / hull


def assert_agrees(term, reference, along):
    loss, slope = term
    reference.sum().backward()
    assert loss.sum().item() == pytest.approx(reference.sum().item())
    assert along.grad.any()
    np.testing.assert_allclose(slope.detach(), along.grad, atol=1e-7)


@needs("torch")
@pytest.mark.parametrize("in_target", [False, True])
@pytest.mark.parametrize("code", BOX_CODES)
@pytest.mark.parametrize("name", LOCATION_TERMS)
def test_location_terms(name, code, in_target):
    from torch.nn import functional

    predicted, targets = example(Loss(code_type=code, encode_variance_in_target=in_target))
    error = (predicted.offsets - targets.offsets) / (predicted.coder.variances[:, None] if in_target else 1)
    reference = {
        "SMOOTH_L1": functional.smooth_l1_loss(error, 0 * error.detach(), reduction="none").sum(-1),
        "L2": error.square().sum(-1) / 2,
        "GIOU": 1 - iou_and_giou(predicted, targets)[1],
    }[name]
    assert_agrees(LOCATION_TERMS[name](predicted, targets), reference[targets.labels >= 0], predicted.offsets)


@needs("torch")
@pytest.mark.parametrize("gamma", [2, 0.5])
@pytest.mark.parametrize("name", CONFIDENCE_TERMS)
def test_confidence_terms(name, gamma):
    import torch
    from torch.nn import functional

    settings = Loss(conf_loss_type=name, focal_gamma=gamma)
    predicted, targets = example(settings)
    logits, scores = predicted.logits, predicted.logits.sigmoid()
    columns = targets.labels.clamp(min=0) if settings.has_background else targets.labels
    truth = (columns[..., None] == torch.arange(logits.shape[-1])).double()
    entropy = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
    overlap = iou_and_giou(predicted, targets)[0].detach() * truth
    weight = torch.where(truth > 0, overlap, 0.75 * scores.detach() ** gamma)
    reference = {
        "SOFTMAX": functional.cross_entropy(logits[0], truth[0], reduction="none"),
        "LOGISTIC": entropy,
        "FOCAL": torch.where(truth > 0, 0.25 * (1 - scores) ** gamma, 0.75 * scores**gamma) * entropy,
        "VARIFOCAL": functional.binary_cross_entropy_with_logits(logits, overlap, weight, reduction="none"),
    }[name]
    assert_agrees(CONFIDENCE_TERMS[name](predicted, targets), reference, logits)
