"""Networks that nobody would write reach the corners of each backend's kernels."""

import os
import random
from pathlib import Path

import numpy as np
import pytest
from helpers import CPU, assert_close, backend, compiled, needs, random_images, random_weights
from stepping import stepped

from ssdc.config import yaml_files
from ssdc.ir.ops import LAYERS
from ssdc.passes import optimize

NORM, RELU, HALVING = {"op": "batchnorm"}, {"op": "relu"}, {"op": "max_pool", "stride": 2}
DEPTHWISE = {"op": "depthwise", "kernel": 3, "pad": 1}
ACTIVATIONS = ("sigmoid", "silu", "hardsigmoid", "hardswish", "gelu")
JOINS = {"add": 2, "concat": 2, "multiply": 2, "attention": 3}  # how many layers each reads
SEEDS = int(os.environ.get("SSDC_RANDOM_NETWORKS", 30))


def conv(filters, kernel=3):
    return {"op": "conv", "filters": filters, "kernel": kernel, "pad": kernel // 2}


def random_layers(rng):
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
                [weighted, {"op": rng.choice(ACTIVATIONS)}],
                [weighted, {"op": "layernorm"}],
                [weighted, {"op": "slice", "start": rng.choice([0, 3]), "stop": 8}],
                [weighted | {"stride": 2}, rng.choice([{"op": "depth_to_space"}, {"op": "resize", "factor": 2}])],
                [rng.choice([DEPTHWISE, conv(1)]), {"op": "multiply"}],
                [{"op": "avg_pool", "global": True}, {"op": "multiply"}],
                [{"op": "positions", "size": [rng.randint(1, 30), 7]}, {"op": "scale"}],
                [conv(16), DEPTHWISE, conv(16, 1), {"op": "attention", "heads": rng.choice([1, 4])}],
                [{"op": "tokens"}, conv(16), {"op": "cells", "like": f"l{len(layers) - 1}"}],
            ]
        )
    return layers


def chain(layers):
    """A join reads the layers just above it."""
    named = {f"l{at}": layer for at, layer in enumerate(layers)}
    for at, (name, layer) in enumerate(named.items()):
        if reads := JOINS.get(layer["op"]):
            named[name] = layer | {"from": [f"l{above}" for above in range(at - reads, at)]}
    return named


def with_plain_heads(layers):
    taps = {"l0": {"sizes": [0.2]}, f"l{len(layers) - 1}": {"sizes": [0.5], "ratios": [1, 2, 0.5]}}
    return {"backbone": chain(layers), "taps": taps}


def random_head(rng):
    shared = {"shared": rng.random() < 0.6}

    def predictor(role):
        kernel = rng.choice([1, 3, 3])
        return conv(f"<{role}>", kernel) | {"bias": rng.random() < 0.8, "groups": rng.choice([1, 1, 1, 2])} | shared

    head = {"box_tower": {"op": "tower", "repeat": rng.choice([1, 2])} | shared, "offsets": predictor("offsets")}
    if rng.random() < 0.5:
        return head | {"class_tower": {"op": "tower", "from": "input"} | shared, "logits": predictor("logits")}
    alike = head["offsets"] | {"filters": "<logits>"}
    return head | {"logits": rng.choice([alike, alike, predictor("logits")]) | {"from": "box_tower"}}


def random_network(seed):
    rng = random.Random(seed)
    layers, width = random_layers(rng), rng.choice([12, 16])
    if seed % 2:
        return with_plain_heads(layers)
    neck = {
        "coarse": conv(width) | {"stride": rng.choice([2, 3])},
        "lateral": conv(width, 1) | {"from": "l0"},
        "up": {"op": "resize", "from": "coarse", "like": "lateral"},
        "fine": {"op": "add", "from": ["lateral", "up"]},
    }
    return {
        "blocks": {"tower": {"conv": rng.choice([conv(width), DEPTHWISE]), "bn": NORM, "relu": RELU}},
        "backbone": chain(layers),
        "neck": neck,
        "head": random_head(rng),
        "taps": {level: {"sizes": [size], "ratios": [1, 2]} for level, size in (("fine", 0.2), ("coarse", 0.5))},
    }


NETWORKS = {
    "a concat of part blocks": with_plain_heads([conv(20), conv(20), {"op": "concat"}, conv(24)]),
    "batch norm on a map with no blocks": with_plain_heads([conv(24), conv(8), {"op": "concat"}, NORM, RELU, conv(16)]),
    "blocks of two sizes": with_plain_heads(
        [conv(24), HALVING, conv(16, 1), NORM, RELU, conv(16, 1), NORM, RELU, conv(24)]
    ),
    "a strided 1x1 convolution of under a block": with_plain_heads([conv(5), conv(48, 1) | {"stride": 2}]),
    "every activation": with_plain_heads([layer for op in ACTIVATIONS for layer in (conv(16), {"op": op})]),
    **{f"seed {seed}": random_network(seed) for seed in range(SEEDS)},
}


def test_the_networks_use_every_op():
    layers = [layer for network in NETWORKS.values() for layer in network["backbone"].values()]
    assert {layer["op"] for layer in layers} == set(LAYERS)


def test_the_heads_have_one_tower_or_two_and_shared_weights_or_their_own():
    heads = [network["head"] for network in NETWORKS.values() if "head" in network]
    assert len({("class_tower" in head, head["offsets"]["shared"]) for head in heads}) == 4


@pytest.fixture(params=NETWORKS)
def network(request):
    Path("random.yaml").write_text(yaml_files.dump({"data_shape": [48, 40], **NETWORKS[request.param]}))
    return "network=random.yaml"


def assert_same_moves(got, wanted):
    # A bias in front of a batch norm has no gradient, so its move is rounding alone.
    rounding = 1e-4 * max(map(np.linalg.norm, wanted.values()))
    assert got.keys() == wanted.keys()
    for name, move in wanted.items():
        assert np.linalg.norm(got[name] - move) <= 0.02 * np.linalg.norm(move) + rounding, name


@needs("mxnet", "torch")
def test_a_step_agrees(network):
    words = (network, "train.optimizer=sgd", "loss.mining_type=NONE")
    assert_same_moves(stepped("mxnet", *words)[1], stepped("torch", *words)[1])


@needs("torch")
def test_a_step_is_the_same_with_frozen_layers_folded(network, monkeypatch):
    words = (network, "train.optimizer=sgd", "loss.mining_type=NONE", "train.freeze=l[0-6]_(?!loc|cls)|.*box_tower")
    _, folded = stepped("torch", *words)
    monkeypatch.setattr(optimize, "fold_batchnorm", lambda graph, weights, spare: (graph, weights))
    assert_same_moves(folded, stepped("torch", *words)[1])


@needs("mxnet", "torch", "onnxruntime", "openvino")
def test_outputs_agree_between_backends_after_every_pass(network):
    from ssdc.backends.onnx.runtime import RUNTIMES
    from ssdc.backends.onnx.writer import OnnxWriter

    built, images = compiled(network), random_images(2, (48, 40))
    plain = optimize.embed_input(built.graph, random_weights(built.graph), built.settings.input)
    folded = optimize.fold_batchnorm(*plain)
    merged = optimize.merge_heads(*folded)
    exported = OnnxWriter(*merged).model().SerializeToString()
    predictors = [
        *(backend(name).predictor(*stage, CPU) for name in ("mxnet", "torch") for stage in (plain, folded, merged)),
        *(runtime(exported, 1) for runtime in RUNTIMES.values()),
    ]
    wanted, *others = (predict(images) for predict in predictors)
    for outputs in others:
        for got, reference in zip(outputs, wanted, strict=True):
            assert_close(got, reference)
