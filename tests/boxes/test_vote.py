import numpy as np
import pytest
from helpers import compiled

from ssdc.boxes.objects import Found
from ssdc.boxes.suppression import vote
from ssdc.coder import Coder
from ssdc.config.settings import Detect
from ssdc.model import decode


def test_a_box_becomes_the_mean_of_those_that_agree_with_it():
    rows = [
        ([0, 0, 10, 10], 0, 0.9),
        ([1, 0, 11, 10], 0, 0.6),
        ([0, 1, 10, 11], 1, 0.8),  # of another class
        ([0, 1, 10, 11], 0, 0.4),  # with too low a score
        ([5, 0, 15, 10], 0, 0.8),  # too far off
    ]
    voters = Found(*map(np.array, zip(*rows, strict=True)))
    np.testing.assert_allclose(vote(voters[:1], voters, 0.65).boxes, [[0.4, 0, 10.4, 10]], atol=1e-5)
    np.testing.assert_allclose(vote(voters[:1], voters[:0], 0.65).boxes, [[0, 0, 10, 10]])


@pytest.mark.parametrize("threshold", [0.3, 0.6, 0.9])
def test_a_detection_is_the_same_at_any_threshold_that_it_passes(threshold):
    network, rng = compiled("network=resnet18_fpn", "data_shape=96", "num_classes=2"), np.random.default_rng(0)
    coder = Coder.of(network.graph, network.settings.loss)
    outputs = rng.normal(size=coder.anchors.shape), rng.random((2, len(coder.anchors)))
    every, some = (
        decode.detections(*outputs, coder, Detect(confidence_threshold=lowest, vote_threshold=0.4))[0]
        for lowest in (0.01, threshold)
    )
    assert len(some)
    np.testing.assert_allclose(some.boxes, every[every.scores > threshold].boxes)
