"""The default recipe from start to finish, on a narrow network."""

import logging
from pathlib import Path

import numpy as np
import pytest
from helpers import BACKENDS, needs, settings_of
from safetensors.numpy import load_file

from ssdc import api, host
from ssdc.backends.protocol import Device
from ssdc.config.settings import Settled
from ssdc.prepare import setup
from ssdc.train.precision import settle_precision
from ssdc.train.team import Team

NARROW = """
defaults: [parts/pyramid, _self_]
op_defaults: {pyramid_top: {filters: 32}, pyramid_step: {filters: 32}, smooth: {filters: 32}}
blocks:
  down:
    conv: {op: conv, filters: 32, kernel: 3, pad: 1, stride: 2, bias: false}
    bn:   {op: batchnorm}
    relu: {op: relu}
backbone: {stage1: {op: down, repeat: 2}, stage2: {op: down}, stage3: {op: down}, stage4: {op: down}}
neck: {p2: {from: stage1}, p3: {from: stage2}, p4: {from: stage3}, p5: {from: stage4}}
"""
WORDS = ("network=narrow.yaml", "dataset=shapes", "dataset.val_images=30", "augment.window.size=64")


@pytest.fixture(autouse=True)
def narrow_network(in_a_scratch_folder):
    Path("narrow.yaml").write_text(NARROW)


@pytest.mark.parametrize("name", BACKENDS)
def test_a_network_that_trains_on_windows_finds_objects_larger_than_them(name):
    run = api.train(
        *WORDS, "dataset.train_images=200", "train.iterations=450", "train.eval_every=99", f"backend={name}"
    )
    evaluation = api.evaluate(run.best)
    assert api.load(run.best).settings.network.octaves == 2
    assert evaluation.map == pytest.approx(run.map, abs=1e-3)
    assert run.map > 0.5
    assert (
        max((found.boxes[:, 2] - found.boxes[:, 0])[found.scores > 0.4].max(initial=0) for found in evaluation.found)
        > 80
    )


def test_a_run_on_windows_resumes_bit_for_bit_and_keeps_a_threshold_that_was_set():
    words = (*WORDS, "dataset.train_images=8", "train.schedule=step", "detect.threshold=0.33")
    whole = api.train(*words, "train.epochs=2", "out=whole")
    api.train(*words, "train.epochs=1", "out=parts")
    resumed = api.train("resume=parts", "train.epochs=2")
    wanted, got = (load_file(run.folder / "last.safetensors") for run in (whole, resumed))
    assert all(np.array_equal(got[name], value) for name, value in wanted.items())
    assert api.load(resumed.best).threshold == 0.33


@needs("torch")
@pytest.mark.parametrize(
    ("flags", "backend", "word", "precision", "note"),
    [
        ("avx2 avx512_bf16", "torch", "seed=0", "bfloat16", ""),
        ("avx2 avx512_bf16", "mxnet", "seed=0", "auto", "backend=torch"),
        ("avx2 avx512_bf16", "torch", "train.precision=float32", "float32", ""),
        ("avx2 avx512_bf16", "torch", "recipe=classic", "auto", ""),
        ("avx2", "torch", "seed=0", "auto", ""),
    ],
)
def test_bfloat16_is_for_windows_on_a_processor_that_has_it(monkeypatch, caplog, flags, backend, word, precision, note):
    Path("cpuinfo").write_text(f"flags : {flags}\n")
    monkeypatch.setattr(host, "CPU_INFO", Path("cpuinfo"))
    settings = settings_of("dataset.train_images=8", "data_shape=96", "num_classes=4", word)
    settled = Settled.of(setup.make_plan(settings, setup.load_dataset(settings)).settings)
    with caplog.at_level(logging.INFO):
        assert settle_precision(settled, backend, Team([Device("cpu", 0)])).precision == precision
    assert note in caplog.text
    assert bool(note) == ("bfloat16" in caplog.text)
