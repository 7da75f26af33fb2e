"""Networks that nobody would write reach the corners of each backend's kernels."""

import random
from pathlib import Path

import numpy as np
import pytest
from helpers import CPU, assert_close, backend, compiled, needs, random_images, random_weights
from stepping import stepped

from ssdc.config import yaml_files
from ssdc.passes.optimize import embed_input, for_inference

NORM, RELU, HALVING = {"op": "batchnorm"}, {"op": "relu"}, {"op": "max_pool", "stride": 2}
DEPTHWISE = {"op": "depthwise", "kernel": 3, "pad": 1}


def conv(filters, kernel=3):
    return {"op": "conv", "filters": filters, "kernel": kernel, "pad": kernel // 2}


def random_layers(seed):
    rng = random.Random(seed)
    widths = rng.choice([(8, 16, 20, 24, 32), (16, 32, 48)])
    layers = [conv(rng.choice(widths)) | {"stride": 2}]
    while len(layers) < 10:
        weighted = conv(rng.choice(widths), rng.choice([1, 3])) | {"bias": rng.random() < 0.5}
        layers += rng.choice(
            [
                [weighted],
                [rng.choice([weighted, DEPTHWISE]), NORM, RELU],
                [NORM | {"use_global_stats": rng.random() < 0.3}, RELU | {"max": rng.choice([None, 6])}],
                [weighted, {"op": "concat"}],
                [DEPTHWISE, {"op": "add"}],
                [{"op": rng.choice(["max_pool", "avg_pool"]), "kernel": 3, "pad": 1, "stride": rng.choice([1, 2])}],
            ]
        )
    return layers


NETWORKS = {
    "a concat of part blocks": [conv(20), conv(20), {"op": "concat"}, conv(24)],
    "batch norm on a map with no blocks": [conv(24), conv(8), {"op": "concat"}, NORM, RELU, conv(16)],
    "blocks of two sizes": [conv(24), HALVING, conv(16, 1), NORM, RELU, conv(16, 1), NORM, RELU, conv(24)],
    **{f"seed {seed}": random_layers(seed) for seed in range(20)},
}


@pytest.fixture(params=NETWORKS)
def network(request):
    """A join reads the two layers above it."""
    backbone = {
        f"l{at}": layer | ({"from": [f"l{at - 2}", f"l{at - 1}"]} if layer["op"] in ("add", "concat") else {})
        for at, layer in enumerate(NETWORKS[request.param])
    }
    taps = {"l0": {"sizes": [0.2]}, list(backbone)[-1]: {"sizes": [0.5], "ratios": [1, 2, 0.5]}}
    Path("random.yaml").write_text(yaml_files.dump({"data_shape": [48, 40], "backbone": backbone, "taps": taps}))
    return "network=random.yaml"


@needs("mxnet", "torch")
def test_a_step_agrees(network):
    words = (network, "train.optimizer=sgd", "loss.mining_type=NONE")
    (_, got), (_, wanted) = stepped("mxnet", *words), stepped("torch", *words)
    # A bias in front of a batch norm has no gradient, so its move is rounding alone.
    rounding = 1e-4 * max(map(np.linalg.norm, wanted.values()))
    for name, move in wanted.items():
        assert np.linalg.norm(got[name] - move) <= 0.02 * np.linalg.norm(move) + rounding, name


@needs("mxnet", "torch", "onnxruntime")
def test_outputs_agree(network):
    from ssdc.backends.onnx.runtime import on_onnxruntime
    from ssdc.backends.onnx.writer import OnnxWriter

    built = compiled(network)
    model, images = (built.graph, random_weights(built.graph), built.settings.input), random_images(2, (48, 40))
    wanted, fast = backend("torch").predictor(*embed_input(*model), CPU)(images), for_inference(*model)
    exported = OnnxWriter(*fast).model().SerializeToString()
    for predict in (backend("mxnet").predictor(*fast, CPU), on_onnxruntime(exported, 1)):
        for got, reference in zip(predict(images), wanted, strict=True):
            assert_close(got, reference)
