"""A new op takes one class, and one entry for each backend."""

from dataclasses import dataclass

import numpy as np
import pytest
from helpers import BACKENDS, QUICK, error_of, needs, random_images

from ssdc import api
from ssdc.backends.mxnet.symbol import SymbolWriter
from ssdc.config.schema import Share
from ssdc.ir import ops

WORDS = (*QUICK, "network.blocks.unit.relu={op:leaky,slope:0.3}", "train.epochs=1")


@dataclass(frozen=True)
class Leaky(ops.Op):
    kind = "leaky"
    slope: Share = 0.1


def on_mxnet(self, node, op, source):
    return self.emit("LeakyReLU", node.name, source, slope=op.slope)


def on_torch(self, node, op, source):
    from torch import nn

    return self._call(node, nn.LeakyReLU(op.slope), source)


def on_onnx(self, node, op, source):
    return self._emit("LeakyRelu", source, name=node.name, alpha=op.slope)


@pytest.fixture(autouse=True)
def the_class(monkeypatch):
    monkeypatch.setitem(ops.LAYERS, "leaky", Leaky)


@needs("mxnet", "torch", "onnxruntime")
@pytest.mark.parametrize("name", BACKENDS)
def test_it_trains_runs_and_exports(name, monkeypatch):
    monkeypatch.setattr(SymbolWriter, "leaky", on_mxnet, raising=False)
    monkeypatch.setattr("ssdc.backends.torch.module.ModuleWriter.leaky", on_torch, raising=False)
    monkeypatch.setattr("ssdc.backends.onnx.writer.OnnxWriter.leaky", on_onnx, raising=False)
    model = api.train(*WORDS, f"backend={name}").best
    (exported,) = api.export(model, raw=True).files
    detectors = [api.load(model, "backend=mxnet"), api.load(model, "backend=torch"), api.load(exported)]
    wanted, *others = (detector.predict(random_images(2, (64, 64)))[0] for detector in detectors)
    for offsets in others:
        np.testing.assert_allclose(offsets, wanted, atol=1e-4)


def test_its_fields_are_checked_and_a_missing_entry_is_named():
    assert error_of(api.compile, *WORDS, "network.blocks.unit.relu.slope=2").where == "network.blocks.unit.relu.slope"
    assert "no `leaky`" in error_of(api.compile(*WORDS).save).message
