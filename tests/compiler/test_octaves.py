import numpy as np
import pytest
from helpers import BACKENDS, CPU, assert_close, backend, compiled, random_weights

from ssdc.boxes import geometry
from ssdc.coder import Coder
from ssdc.config.settings import Detect
from ssdc.model import decode
from ssdc.passes.optimize import for_inference

SHALLOW = ("network=resnet18_fpn", "network.levels=[level3,level4]", "num_classes=2")


def test_octaves_add_anchors_and_a_third_more_work_and_no_weights():
    one, three = (compiled(*SHALLOW, "data_shape=256", f"network.octaves={count}").graph for count in (1, 3))
    assert list(three.parameters()) == list(one.parameters())
    assert three.macs() == one.macs() * (1 + 1 / 4 + 1 / 16)
    smaller = [compiled(*SHALLOW, f"data_shape={side}").graph.anchors() for side in (256, 128, 64)]
    np.testing.assert_allclose(three.anchors(), np.concatenate(smaller), atol=1e-6)


@pytest.mark.parametrize("name", BACKENDS)
def test_the_second_octave_is_the_network_on_the_halved_image(name):
    both, small = (
        compiled(*SHALLOW, "data_shape=[64,96]", "network.octaves=2"),
        compiled(*SHALLOW, "data_shape=[32,48]"),
    )
    weights = random_weights(small.graph)
    halved = np.random.default_rng(0).integers(0, 256, (2, 32, 48, 3), np.uint8)
    outputs = [
        backend(name).predictor(*for_inference(network.graph, weights, network.settings.input), CPU)(images)
        for network, images in ((both, halved.repeat(2, axis=1).repeat(2, axis=2)), (small, halved))
    ]
    for whole, wanted in zip(*outputs, strict=True):
        assert_close(whole[:, -wanted.shape[1] :], wanted)


def test_only_the_last_octave_reports_boxes_past_the_limit():
    network = compiled(*SHALLOW, "data_shape=512", "network.octaves=2", "network.octave_limit=60")
    coder = Coder.of(network.graph, network.settings.loss)
    offsets, scores = np.zeros_like(coder.anchors), np.full((2, len(coder.anchors)), 0.9)
    found, _ = decode.detections(offsets, scores, coder, Detect(nms_threshold=1, clip=False))
    sides, counts = np.unique((geometry.sides(found.boxes)[:, 0] * 512).round(), return_counts=True)
    # The anchors of 80 pixels that are left are the halved image's, and not the first octave's as well.
    assert dict(zip(sides, counts, strict=True)) == {40: 64**2, 80: 32**2, 160: 16**2}
