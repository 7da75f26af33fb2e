import json
import logging
import subprocess
import sys

import numpy as np
import pytest
from helpers import PRESETS, SHARED, compiled, mxnet, needs, needs_shared

from ssdc import api
from ssdc.ir.text import to_text

# The checker's own way of importing MXNet works only beside NumPy 1.
RUN_WITH_MXNET_LOADED = """
import runpy, sys, numpy.ma, ssdc.backends.mxnet.library
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@needs_shared
@needs("mxnet")
@pytest.mark.parametrize("facts", sorted((SHARED / "reference").glob("*.json")), ids=lambda path: path.stem)
def test_classic_presets_agree_with_mxnet_ssd(facts):
    network, side = facts.stem.rsplit("-", 1)
    folder = api.compile(f"network={network}", f"data_shape={side}", "num_classes=20").save()
    command = [sys.executable, "-c", RUN_WITH_MXNET_LOADED, SHARED / "tools/check_symbol.py", folder, facts]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stdout.strip() == "agrees", result.stderr


@pytest.mark.parametrize("preset", PRESETS)
def test_no_preset_warns_at_its_own_size(preset, caplog):
    graph = api.compile(f"network={preset}").compiled.graph
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]
    assert all(node.key.startswith(("network.", "data_shape")) for node in graph)


@pytest.mark.parametrize(("side", "levels", "anchors"), [(300, 6, 8732), (512, 7, 24576)])
def test_vgg_gains_a_level(side, levels, anchors):
    facts = api.inspect("network=vgg16_reduced", f"data_shape={side}").to_json()
    assert (len(facts["levels"]), facts["anchors"]) == (levels, anchors)


def test_the_old_resnet101_taps_compile_with_warnings(caplog):
    old = ["network.taps._plus12.sizes=[.1]", "network.taps._plus15.sizes=[.2]", "network.extras.conv8.from=_plus15"]
    compiled("network=resnet101", "~network.taps.stage3", "~network.taps.stage4", *old)
    assert "both have stride 16" in caplog.text
    assert "52 of the backbone's 104 convolutions" in caplog.text


def test_untested_sizes_and_legacy_presets_get_a_note(caplog):
    caplog.set_level(logging.INFO)
    compiled("network=mobilenet", "data_shape=320")
    compiled("network=legacy_vgg16_ssd_300")
    assert [message.split()[1:3] for message in caplog.messages] == [["is", "tested"], ["is", "kept"]]


def test_the_ir_as_text():
    gone = [f"~network.taps.stage{n}" for n in (3, 4, 5)]
    graph = compiled("network=tiny", "num_classes=1", "network.taps.stage1={sizes:.1,normalize:10}", *gone).graph
    assert to_text(graph).splitlines() == [
        "data: 3x128x128 = image(size=[128,128])  # data_shape",
        "stage1_conv: 16x64x64 = conv(data, kernel=[3,3], stride=[2,2], pad=[1,1], bias=false, filters=16)"
        "  # network.backbone.stage1",
        "stage1_bn: 16x64x64 = batchnorm(stage1_conv)  # network.backbone.stage1",
        "stage1_relu: 16x64x64 = relu(stage1_bn)  # network.backbone.stage1",
        "stage1_relu_norm: 16x64x64 = l2norm(stage1_relu, scale=10.0)  # network.taps.stage1",
        "stage1_relu_loc_pred_conv: 12x64x64 = conv(stage1_relu_norm, kernel=[3,3], pad=[1,1], filters=12)"
        "  # network.taps.stage1",
        "stage1_relu_cls_pred_conv: 6x64x64 = conv(stage1_relu_norm, kernel=[3,3], pad=[1,1], filters=6)"
        "  # network.taps.stage1",
        "offsets: 1x12288x4 = rows(stage1_relu_loc_pred_conv, width=4)  # network.taps",
        "logits: 1x12288x2 = rows(stage1_relu_cls_pred_conv, width=2)  # network.taps",
        "return offsets, logits",
    ]


def test_layers_have_their_known_receptive_fields():
    layers = {layer["key"]: layer for layer in api.inspect("network=resnet18").to_json(layers=True)["layers"]}
    assert [layers[f"stage{n}"]["receptive_field"][0] for n in (1, 2, 3, 4)] == [43, 99, 211, 435]


def test_symbols_carry_mxnet_ssds_attributes():
    nodes = json.loads((api.compile("network=vgg16_reduced").save() / "train-symbol.json").read_text())["nodes"]
    attributes = {node["name"]: node["attrs"] for node in nodes}
    assert float(attributes["relu7_cls_pred_conv_bias"]["__lr_mult__"]) == 2
    assert float(attributes["relu4_3_scale"]["__wd_mult__"]) == 0.1
    assert attributes["conv1_1_bias"] == {}


@needs("mxnet")
def test_stock_mxnet_initialises_and_trains_the_symbol():
    mx = mxnet()
    module = mx.mod.Module(
        api.compile("network=tiny", "network.taps.stage3.normalize=20").symbol(training=True), label_names=["label"]
    )
    module.bind([("data", (2, 3, 128, 128))], [("label", (2, 1, 6))])
    module.init_params(mx.init.Xavier())
    module.init_optimizer()
    assert (module.get_params()[0]["stage3_3_relu_scale"].asnumpy() == 20).all()
    module.forward_backward(
        mx.io.DataBatch(
            [mx.nd.random.normal(shape=(2, 3, 128, 128))], [mx.nd.array([[[0, 0.1, 0.1, 0.3, 0.3, 0]]] * 2)]
        )
    )
    module.update()
    assert np.abs(module.get_params()[0]["stage3_3_relu_cls_pred_conv_bias"].asnumpy()).sum() > 0


def test_loss_options_are_never_dropped_in_silence(caplog):
    api.compile("network=tiny", "loss.mining_type=HARD_EXAMPLE", "loss.use_difficult_gt=false").save()
    assert "loss.use_difficult_gt, loss.mining_type" in caplog.text
    with pytest.raises(api.SsdcError, match="code_type=CORNER"):
        api.compile("network=tiny", "loss.code_type=CORNER").save()
