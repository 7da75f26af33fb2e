"""The backends, and the passes that prepare a graph for them, all compute the same thing."""

import numpy as np
import pytest
from helpers import (
    BACKENDS,
    CPU,
    PRESETS,
    assert_close,
    backend,
    compiled,
    needs,
    random_images,
    random_weights,
    smallest,
)
from stepping import assert_same_moves, assert_same_step, stepped

from ssdc.backends.protocol import Device
from ssdc.passes import optimize

ODD = (
    "network=tiny",
    "data_shape=[70,90]",
    "input.order=BGR",
    "network.extras.a={op:avg_pool,from:stage3,kernel:3,stride:2,pad:1,ceil:true}",
    "network.extras.b={op:max_pool,kernel:[2,3],stride:2,ceil:true}",
    "network.extras.c={op:avg_pool,global:true}",
    "network.taps={a:{sizes:.3,normalize:3,fix_scale:true,interm_layer:8},b:{min_size:9},c:{sizes:1}}",
)
NETWORKS = [*((f"network={preset}", f"data_shape={smallest(preset)}") for preset in PRESETS), ODD]


@needs("mxnet", "torch")
@pytest.mark.parametrize("words", NETWORKS, ids=lambda words: words[0])
def test_outputs_agree_between_backends_and_survive_optimising(words):
    network = compiled(*words)
    weights, images = random_weights(network.graph), random_images(2, network.graph.size)
    plain = optimize.embed_input(network.graph, weights, network.settings.input)
    fast = optimize.for_inference(network.graph, weights, network.settings.input)
    wanted = backend("torch").predictor(*plain, CPU)(images)
    for name, lowered in (("mxnet", plain), ("mxnet", fast), ("torch", fast)):
        for got, reference in zip(backend(name).predictor(*lowered, CPU)(images), wanted, strict=True):
            assert_close(got, reference)


@pytest.mark.parametrize("name", BACKENDS)
def test_normalisation_inside_the_graph(name):
    network = compiled("network=tiny", "recipe=caffe")
    weights, images = random_weights(network.graph), random_images(1, (128, 128))
    inside = backend(name).predictor(*optimize.embed_input(network.graph, weights, network.settings.input), CPU)(images)
    outside = backend(name).predictor(network.graph, weights, CPU)(images[..., ::-1] - np.array([104, 117, 123]))
    assert_close(inside[1], outside[1])


@needs("mxnet", "torch")
@pytest.mark.parametrize("words", NETWORKS, ids=lambda words: words[0])
def test_each_preset_takes_the_same_step_on_both_backends(words):
    words = (*words, "train.optimizer=sgd", "train.freeze_statistics=true", "loss.mining_type=NONE")
    assert_same_step(stepped("torch", *words, batch=1), stepped("mxnet", *words, batch=1), 2e-2)


@needs("mxnet", "torch")
@pytest.mark.parametrize(
    "options",
    [
        "recipe=fast",
        "recipe=fast train.optimizer=muon train.average=0.5",
        "recipe=caffe",
        "recipe=mxnet_ssd train.accumulate=2",
        "recipe=caffe network.op_defaults.batchnorm.fix_gamma=true",
    ],
)
def test_optimisers_agree_over_several_steps(options):
    words = ("network=tiny", *options.split(), "network.taps.stage3.normalize=5", "train.freeze=stage1")
    assert_same_step(stepped("torch", *words, steps=2), stepped("mxnet", *words, steps=2), 3e-2)


@needs("mxnet")
@pytest.mark.parametrize(
    "option",
    [
        "seed=0",
        "loss.normalization=VALID",
        "loss.normalization=FULL",
        "loss.normalization=BATCH_SIZE",
        "loss.normalization=NONE",
        "loss.loc_loss_type=L2",
        "loss.match_type=BIPARTITE",
        "loss.mining_type=NONE",
        "network.taps.stage3.variance=[.2,.3,.4,.5]",
    ],
)
def test_the_fast_graph_has_the_gradients_of_multibox_target(option):
    words = ("network=tiny", "recipe=mxnet_ssd", "train.weight_decay=0", option)
    fast, native = stepped("mxnet", *words), stepped("mxnet", *words, "loss.native=true")
    assert_same_moves(fast[1], native[1])
    if "normalization" not in option:  # the symbol always reports the loss over each term's own count
        assert fast[0] == pytest.approx(native[0], rel=1e-3)


@needs("mxnet")
def test_two_contexts_match_one():
    words = ("network=tiny", "recipe=caffe", "train.freeze_statistics=true")
    assert_same_step(
        stepped("mxnet", *words, devices=[CPU, Device("cpu", 1)], steps=2), stepped("mxnet", *words, steps=2)
    )


@pytest.mark.parametrize("name", BACKENDS)
def test_accumulating_matches_the_whole_batch(name):
    words = ("network=tiny", "recipe=caffe", "train.freeze_statistics=true")
    assert_same_step(stepped(name, *words, "train.accumulate=2", steps=2), stepped(name, *words, steps=2))
