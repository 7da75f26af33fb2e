"""The symbols that ssdc writes, run by stock MXNet."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_detections, compiled, mxnet, needs, random_images, random_weights, rows_of

from ssdc import api
from ssdc.backends.mxnet import expressible
from ssdc.backends.protocol import planes
from ssdc.config.loss import Loss
from ssdc.config.settings import Detect
from ssdc.model import file


def find_kept(rows):
    return rows[rows[:, 0] >= 0]


def run_compiled(*words):
    """The detections that `ssdc compile`'s deploy symbol gives for two images, with random weights."""
    mx, network = mxnet(), api.compile("network=tiny", "num_classes=3", "overwrite=true", *words)
    symbol = mx.sym.load(str(network.save() / "deploy-symbol.json"))
    executor = symbol.simple_bind(mx.cpu(), "null", data=(2, 3, 128, 128))
    for name, value in random_weights(network.compiled.graph).items():
        (executor.arg_dict | executor.aux_dict)[name][:] = value
    (rows,) = executor.forward(data=planes(random_images(2, (128, 128))) / 64 - 2)
    return [find_kept(image) for image in rows.asnumpy()]


@needs("mxnet")
def test_keep_top_k_reaches_the_symbol(caplog):
    for capped, whole in zip(run_compiled("detect.keep_top_k=5"), run_compiled(), strict=True):
        assert len(whole) > 5
        assert np.array_equal(capped, whole[:5])
    assert "cannot express" not in caplog.text


@pytest.mark.parametrize(
    "word",
    [
        "detect.eta=0.9",
        "detect.best_class_only=false",
        "loss.assigner=NEAREST",
        "loss.conf_loss_type=FOCAL",
        "loss.loc_loss_type=GIOU",
        "loss.min_negatives=3",
    ],
)
def test_a_key_that_the_symbol_cannot_express_is_named(word, caplog):
    api.compile("network=tiny", word).save()
    assert f"cannot express {word.partition('=')[0]}," in caplog.text


def test_the_vote_and_the_limit_of_an_octave_are_named_too(caplog):
    api.compile("recipe=fast", "network.octaves=2", "network.octave_limit=100").save()
    assert "detect.vote_threshold" in caplog.text
    assert "network.octave_limit" in caplog.text


def test_a_key_that_is_added_later_cannot_slip_through(caplog):
    def add_key(group):
        return dataclasses.make_dataclass("Later", [("soft", bool, False)], bases=(group,), frozen=True)

    expressible.warn_of_dropped(add_key(Loss)(), add_key(Detect)())
    assert not caplog.text
    expressible.warn_of_dropped(add_key(Loss)(soft=True), add_key(Detect)(soft=True))
    assert "cannot express detect.soft, loss.soft," in caplog.text


@needs("mxnet")
@pytest.mark.parametrize(
    "words",
    [
        "network=resnet18_fpn data_shape=[75,100]",
        "network=resnet18_fpn data_shape=[75,100] network.octaves=2 network.levels=[level3,level4]",
        "network=mobilenet_v3 data_shape=96",
        "network=tiny loss.conf_loss_type=FOCAL",
        "network=tiny loss.conf_loss_type=LOGISTIC loss.background_label_id=0",
    ],
)
def test_stock_mxnet_finds_the_detections_of_a_sigmoid_network(words):
    caps = ("detect.top_k=60", "detect.keep_top_k=20")
    network = compiled("num_classes=3", *caps, "detect.vote_threshold=null", *words.split())
    model = file.Model(network.settings, ["a", "b", "c"], network.graph, random_weights(network.graph))
    assert model.settings.loss.activation == "sigmoid"
    file.save(model, Path("m.safetensors"))
    api.export("m.safetensors", to="mxnet", out="m")

    images = random_images(2, network.graph.size)
    module = mxnet().mod.Module.load("m", 0, label_names=None)
    module.bind([("data", planes(images).shape)], for_training=False)
    found = module.predict(planes(images)).asnumpy()
    for rows, wanted in zip(found, rows_of(api.load("m.safetensors"), images), strict=True):
        assert len(find_kept(rows)) == len(wanted) > 0
        assert_same_detections(find_kept(rows), wanted, cut=wanted[-1, 1])


@needs("mxnet")
def test_stock_mxnet_trains_the_symbol_of_an_anchor_free_network():
    mx = mxnet()
    symbol = api.compile("network=resnet18_fpn", "recipe=fast", "data_shape=64").symbol(training=True)
    module = mx.mod.Module(symbol, label_names=["label"])
    module.bind([("data", (2, 3, 64, 64))], [("label", (2, 1, 6))])
    module.init_params(mx.init.Xavier())
    module.init_optimizer(optimizer_params={"learning_rate": 0.001})
    images, labels = planes(random_images(2, (64, 64))) / 64 - 2, [[[0, 0.1, 0.1, 0.7, 0.7, 0]]] * 2
    losses = []
    for _ in range(3):
        module.forward_backward(mx.io.DataBatch([mx.nd.array(images)], [mx.nd.array(labels)]))
        module.update()
        losses.append(module.get_outputs()[1].asnumpy().sum())
    assert 0 < losses[-1] < losses[0]
