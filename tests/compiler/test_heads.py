"""Necks and heads, the manual's examples of them, and the rewrites that must leave their meaning alone."""

import re
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    BACKENDS,
    CPU,
    QUICK,
    ROOT,
    assert_close,
    backend,
    compiled,
    error_of,
    random_images,
    random_weights,
)

from ssdc import api
from ssdc.ir.graph import LOGITS, OFFSETS
from ssdc.passes import optimize

EXAMPLES = dict(re.findall(r"```yaml\n# (\w+)\.yaml\n(.*?)```", (ROOT / "docs/network.md").read_text(), re.DOTALL))
BOX_TOWER = "tower: {op: unit, filters: 8}"
OFFSETS_ENTRY = "offsets: {op: conv, filters: <offsets>, kernel: 3, pad: 1}"


def write_example(name):
    Path(f"{name}.yaml").write_text(EXAMPLES[name])
    return f"network={name}.yaml"


def write_head(*entries):
    Path("head.yaml").write_text("\n  ".join(["defaults: [tiny, _self_]\nhead:", *entries]))
    return "network=head.yaml"


def test_the_manuals_retinanet_has_the_papers_anchors_and_towers():
    words = ("loss.conf_loss_type=FOCAL", "loss.mining_type=NONE", "num_classes=80")
    graph = compiled(write_example("retinanet"), *words).graph
    assert [graph[level.source].stride[0] for level in graph.levels] == [8, 16, 32, 64, 128]
    assert len(graph.anchors()) == 9 * (64**2 + 32**2 + 16**2 + 8**2 + 4**2)
    filters = 2 * 4 * 256 + 9 * (4 + 80)  # two towers of four layers and their predictors, once for all five levels
    assert graph.parameter_count(node for node in graph if node.part == "head") == filters * (256 * 3 * 3 + 1)


def test_the_manuals_ssdlite_head_is_depthwise_and_then_pointwise():
    lite, plain = (compiled(network).graph for network in (write_example("ssdlite"), "network=mobilenet_v2"))
    assert np.array_equal(lite.anchors(), plain.anchors())
    head = [node for node in lite if node.key == lite.levels[0].key]
    assert [node.op.kind for node in head] == 2 * ["depthwise", "batchnorm", "relu", "conv"]
    assert {node.op.kernel for node in head if node.predicts} == {(1, 1)}


def test_the_manuals_pyramid_is_the_preset():
    shown, preset = (compiled(network).graph for network in (write_example("pyramid"), "network=resnet18_fpn"))
    assert list(shown) == list(preset)


@pytest.mark.parametrize("name", BACKENDS)
@pytest.mark.parametrize(
    ("example", "options"), [("retinanet", "loss.conf_loss_type=FOCAL loss.mining_type=NONE"), ("ssdlite", "")]
)
def test_the_manuals_heads_train(example, options, name):
    words = ("network.pretrained=null", "train.epochs=1", "dataset.train_images=8", "dataset.val_images=2")
    run = api.train(write_example(example), *QUICK[1:], *words, *options.split(), f"backend={name}")
    assert np.isfinite(run.history[-1]["loss"])
    assert api.evaluate(run.best, f"backend={name}").map == run.map


def test_a_pyramid_fits_maps_that_do_not_halve_evenly():
    levels = api.inspect("network=resnet18_fpn", "data_shape=300").to_json()["levels"]
    assert [(level["height"], level["stride"][0]) for level in levels] == [(38, 8), (19, 16), (10, 32)]


@pytest.mark.parametrize(
    ("word", "strides", "has_last_stage"),
    [
        ("network.taps.level2.optional=false", [4, 8, 16, 32], True),
        ("network.taps.level6.optional=false", [8, 16, 32, 64], True),
        ("network.taps.level5=null", [8, 16], False),
    ],
)
def test_a_pyramids_levels_can_be_added_and_removed(word, strides, has_last_stage):
    graph = compiled("network=resnet18_fpn", word).graph
    assert [graph[level.source].stride[0] for level in graph.levels] == strides
    assert ("stage4_unit1_conv1" in graph) is has_last_stage


def test_shared_towers_have_one_set_of_weights_and_a_batch_norm_for_each_level():
    logits = "logits: {op: conv, from: tower, filters: <logits>, kernel: 1}"
    graph = compiled(write_head("tower: {op: unit, filters: 8, shared: true}", OFFSETS_ENTRY, logits)).graph
    names = [name for name in graph.parameters() if "tower" in name]
    assert [name for name in names if name.endswith("weight")] == ["head_tower_conv_weight"]
    assert sum(name.endswith("gamma") for name in names) == len(graph.levels) == 3


@pytest.mark.parametrize(
    ("logits", "words", "where"),
    [
        ("scores: {op: conv, from: input, filters: <logits>, kernel: 1}", (), "network.head.logits"),
        ("logits: {op: relu}", (), "network.head.logits"),
        ("logits: {op: conv, from: input, filters: 7, kernel: 1}", (), "network.head.logits"),
        ("logits: {op: conv, from: input, filters: <logits>, kernel: 3}", (), "network.head.logits"),
        (
            "logits: {op: conv, from: input, filters: <logits>, kernel: 1, shared: true}",
            ("network.backbone.stage5.filters=32",),
            "network.taps.stage5",
        ),
    ],
    ids=["no logits", "no convolution", "wrong filters", "a shrunken map", "shared between unlike levels"],
)
def test_a_head_that_cannot_serve_its_anchors_is_refused(logits, words, where):
    error = error_of(compiled, write_head(OFFSETS_ENTRY, logits), *words)
    assert (error.code, error.where) == ("head", where)


@pytest.mark.parametrize("name", BACKENDS)
@pytest.mark.parametrize(
    ("logits", "merges"),
    [
        (["logits: {op: conv, from: tower, filters: <logits>, kernel: 3, pad: 1}"], True),
        (["logits: {op: conv, from: tower, filters: <logits>, kernel: 3, pad: 1, shared: true}"], True),
        (
            ["own: {op: unit, from: input, filters: 8}", "logits: {op: conv, filters: <logits>, kernel: 3, pad: 1}"],
            False,
        ),
        (["logits: {op: conv, from: tower, filters: <logits>, kernel: 1}"], False),
        (["logits: {op: conv, from: tower, filters: <logits>, kernel: 3, pad: 2, dilate: 2}"], False),
        (["logits: {op: conv, from: tower, filters: <logits>, kernel: 3, pad: 1, bias: false}"], False),
    ],
    ids=["one tower", "one shared", "separate towers", "another kernel", "dilated", "no bias"],
)
def test_predictors_merge_only_where_they_read_one_map_alike(logits, merges, name):
    graph = compiled(write_head(BOX_TOWER, OFFSETS_ENTRY, *logits), "data_shape=64").graph
    weights, images = random_weights(graph), random_images(1, graph.size)
    merged = optimize.merge_heads(graph, weights)
    assert (len(merged[0].predictors(OFFSETS) + merged[0].predictors(LOGITS)) == 0) is merges
    before, after = (backend(name).predictor(*stage, CPU)(images) for stage in ((graph, weights), merged))
    for got, wanted in zip(after, before, strict=True):
        assert_close(got, wanted)
