import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, RELEASED, compiled, error_of, needs, random_weights
from safetensors.numpy import save_file

from ssdc import api
from ssdc.backends.mxnet import params
from ssdc.model import file

FAULTS = [("stage2_1_conv_weight", np.nan), ("stage1_bn_beta", np.inf), ("stage1_bn_moving_var", -1)]


def spoil(weights, name, value):
    tensor = weights[name].copy()
    tensor.flat[-1] = value
    return weights | {name: tensor}


def assert_refused(path, function, *arguments):
    error = error_of(function, *arguments)
    assert (error.code, Path(error.where).name) == ("bad-model", path)
    assert error.message.startswith("the weights cannot be used")


@pytest.mark.parametrize(("name", "value"), FAULTS)
def test_a_model_with_one_unusable_weight_does_not_load(name, value):
    model = file.load(RELEASED / "run/best.safetensors")
    file.save(replace(model, weights=spoil(model.weights, name, value)), Path("m.safetensors"))
    assert_refused("m.safetensors", api.load, "m.safetensors")
    assert_refused("m.safetensors", api.export, "m.safetensors")
    assert_refused("m.safetensors", api.train, "init=m.safetensors", *QUICK[1:])


@pytest.mark.parametrize(("name", "value"), FAULTS)
def test_nor_is_it_imported(name, value):
    network = api.compile("network=tiny")
    Path("p.params").write_bytes(params.pack(spoil(random_weights(network.compiled.graph), name, value)))
    assert_refused("p.params", api.import_model, network.save() / "deploy-symbol.json", "p.params", "data_shape=128")


def test_nor_do_pretrained_weights():
    parameters = compiled("network=tiny").graph.parameters().values()
    tensors = {
        f"{each.node.name}.{each.slot.torch_name}": np.full(each.shape, np.nan, np.float32) for each in parameters
    }
    save_file(tensors, "w.safetensors")
    assert_refused("w.safetensors", api.train, *QUICK, "network.pretrained.source=w.safetensors")


def test_nor_does_an_optimizers_state():
    last = shutil.copytree(RELEASED / "run", Path("run")) / "last.safetensors"
    done = file.load_progress(last)
    state = spoil(done.optimizer_state, next(iter(done.optimizer_state)), np.nan)
    file.save(file.load(last), last, replace(done, optimizer_state=state))
    assert_refused("last.safetensors", api.train, "resume=run")


@needs("onnx")
def test_nor_does_an_export():
    import onnx

    proto = onnx.load(RELEASED / "model.onnx")
    weight = next(tensor for tensor in proto.graph.initializer if len(tensor.dims) == 4)
    weight.raw_data = np.float32(np.nan).tobytes() + weight.raw_data[4:]
    onnx.save(proto, "m.onnx")
    assert_refused("m.onnx", api.load, "m.onnx")
