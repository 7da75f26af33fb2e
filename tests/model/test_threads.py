"""Each thread gets its own image's boxes, and the caller's process is left as it was."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import QUICK, RELEASED, needs, write_video

from ssdc import api
from ssdc.config.settings import Data
from ssdc.data import images, shapes

THREADS = 6
RUNTIMES = [
    *(pytest.param("run/best.safetensors", name, marks=needs(name)) for name in ("mxnet", "torch")),
    *(pytest.param("model.onnx", name, marks=needs("onnx", name)) for name in ("onnxruntime", "openvino")),
]


@pytest.fixture(scope="module")
def photographs():
    records = shapes.generate(Data(train_images=1, val_images=THREADS), 0).splits["val"].records
    return [images.decode(record.picture) for record in records]


@pytest.fixture(autouse=True)
def switching_often():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def in_threads(work, items):
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, items))


@pytest.mark.parametrize(("model", "runtime"), RUNTIMES)
def test_one_detector_in_many_threads(photographs, model, runtime):
    detector = api.load(RELEASED / model, f"backend={runtime}")
    wanted = [detector(photograph, 0.1) for photograph in photographs]
    assert in_threads(lambda photograph: detector(photograph, 0.1), photographs * 40) == wanted * 40


@pytest.mark.parametrize(("model", "runtime"), RUNTIMES)
def test_detectors_are_loaded_used_and_dropped_in_many_threads(photographs, model, runtime):
    def work(photograph):
        detector = api.load(RELEASED / model, f"backend={runtime}", "threads=1")
        return [detector(photograph, 0.1) for _ in range(10)]

    wanted, before = list(map(work, photographs)), (dict(os.environ), os.fstat(2).st_ino)
    assert in_threads(work, photographs * 2) == wanted * 2
    assert (dict(os.environ), os.fstat(2).st_ino) == before


def test_every_capped_image_is_counted(photographs):
    detector = api.load(RELEASED / "run/best.safetensors", "detect.keep_top_k=1")
    in_threads(lambda photograph: detector(photograph, 0.01), photographs * 20)
    assert detector.capped_images == 20 * len(photographs)


@needs("mxnet", "torch", "onnx", "onnxruntime", "openvino")
def test_the_library_leaves_its_callers_settings_alone():
    program = f"""
import logging, os, sys, warnings
import cv2, numpy, torch
cv2.setNumThreads(3), torch.set_num_threads(3)
def state():
    return list(warnings.filters), cv2.getNumThreads(), numpy.geterr(), list(sys.argv), list(logging.root.handlers)
before = state()
from ssdc import api
run = api.train(*{QUICK}, "train.epochs=1", "eval.metric=coco", "backend=mxnet")
api.sweep("network=tiny", "seed=choice(1)", command="inspect")
api.evaluate(run.best, "backend=torch")
(exported,) = api.export(run.best).files
for runtime in ("onnxruntime", "openvino"):
    list(api.detect(exported, ["{write_video("v.mp4")}"], "backend=" + runtime, draw="drawn"))
assert state() == before, [entry for entry in warnings.filters if entry not in before[0]]
assert torch.get_num_threads() == 3
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=200)
    assert result.returncode == 0, result.stderr
