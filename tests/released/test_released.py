"""What users stored with ssdc 0.1.0 gives today what it gave then. Neither the files nor their answers may change."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from helpers import BACKENDS, ONNX_RUNTIMES, RELEASED, SHARED, assert_close, mxnet, needs
from safetensors.numpy import load_file

from ssdc import api
from ssdc.backends.protocol import planes
from ssdc.data import images
from ssdc.data.records import Picture
from ssdc.model.inputs import MeasuredImage

FULL_SIZE = SHARED / "released/b882026"
EXPECTED = json.loads((RELEASED / "expected.json").read_text())
RUN_FILES = ("config.yaml", "metrics.jsonl", "best.safetensors", "last.safetensors")


class Release(NamedTuple):
    run: Path
    onnx: Path
    image: Path
    threshold: float
    detections: list[dict]
    map: float

    @property
    def best(self):
        return self.run / "best.safetensors"


needs_full_size = pytest.mark.skipif(not FULL_SIZE.is_dir(), reason="needs ../shared/released")


@pytest.fixture(params=["small", pytest.param("full size", marks=needs_full_size)])
def release(request):
    if request.param == "small":
        files = RELEASED / "run", RELEASED / "model.onnx", RELEASED / "shapes.png"
        return Release(*files, 0.15, EXPECTED["detections"], EXPECTED["map"])
    (result,) = json.loads((FULL_SIZE / "detections.json").read_text())
    best_map = max(line["map"] for line in history_of(FULL_SIZE))
    return Release(FULL_SIZE, FULL_SIZE / "model.onnx", FULL_SIZE / "shapes.png", 0.5, result["detections"], best_map)


def history_of(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def copy_of(run):
    Path("run").mkdir()
    for name in RUN_FILES:
        shutil.copyfile(run / name, Path("run", name))
    return Path("run")


def assert_detects_as_released(release, model, *words):
    (result,) = api.detect(model, [release.image], *words, threshold=release.threshold)
    assert [found.name for found in result.detections] == [wanted["class"] for wanted in release.detections]
    for found, wanted in zip(result.detections, release.detections, strict=True):
        assert found.score == pytest.approx(wanted["score"], abs=1e-4)
        assert found.box == pytest.approx(wanted["box"], abs=0.02)


@pytest.mark.parametrize("name", BACKENDS)
def test_a_model_detects_and_scores_as_before(release, name):
    assert_detects_as_released(release, release.best, f"backend={name}")
    assert api.evaluate(release.best, f"backend={name}").map == pytest.approx(release.map, abs=1e-4)


@pytest.mark.parametrize("runtime", ONNX_RUNTIMES)
def test_an_export_detects_and_scores_as_before(release, runtime):
    assert_detects_as_released(release, release.onnx, f"backend={runtime}")
    assert api.evaluate(release.onnx, f"backend={runtime}").map == pytest.approx(release.map, abs=1e-4)


@pytest.mark.parametrize("runtime", ONNX_RUNTIMES)
@pytest.mark.parametrize("release", ["small"], indirect=True)
def test_a_raw_export_detects_as_before(release, runtime):
    assert_detects_as_released(release, RELEASED / "raw.onnx", f"backend={runtime}")


@needs("onnx", "onnxruntime")
@pytest.mark.parametrize("raw", [False, True])
def test_a_model_exports_over_its_earlier_export(release, raw):
    shutil.copyfile(release.onnx, "model.onnx")
    api.export(release.best, out="model.onnx", raw=raw)
    assert_detects_as_released(release, "model.onnx", "backend=onnxruntime")


@needs("mxnet")
def test_a_model_exports_to_mxnet(release):
    api.export(release.best, to="mxnet", out="m")
    detector, photograph = api.load(release.best), images.decode(Picture(release.image))
    pixels, _ = detector.cutter.transform.for_testing(*MeasuredImage.of(photograph))
    module = mxnet().mod.Module.load("m", 0, label_names=None)
    module.bind([("data", (1, 3, *pixels.shape[:2]))], for_training=False)
    rows = module.predict(planes(pixels[None])).asnumpy()[0]
    rows = rows[(rows[:, 0] >= 0) & (rows[:, 1] > release.threshold)]
    assert [detector.classes[int(index)] for index in rows[:, 0]] == [each["class"] for each in release.detections]
    np.testing.assert_allclose(rows[:, 1], [each["score"] for each in release.detections], atol=1e-4)


@pytest.mark.parametrize("name", BACKENDS)
def test_a_stopped_run_resumes_to_the_same_loss_and_weights(name):
    run = api.train(f"resume={copy_of(RELEASED / 'run')}", f"backend={name}")
    *earlier, last = run.history
    assert earlier == history_of(RELEASED / "run")
    assert last["loss"] == pytest.approx(EXPECTED["resumed"]["loss"], rel=1e-4)
    assert last["map"] == pytest.approx(EXPECTED["resumed"]["map"], abs=1e-3)
    weights, stopped = load_file("run/last.safetensors"), load_file(RELEASED / "run/last.safetensors")
    # The last epoch moves the weights little, so it is the movement that is compared.
    for key, wanted in load_file(RELEASED / "resumed.safetensors").items():
        if name == "torch" and key.endswith("_moving_var"):
            continue  # MXNet made the file and keeps the biased variance, where PyTorch keeps the unbiased one
        assert_close(weights[key] - stopped[key], wanted - stopped[key], 0.02)


@needs_full_size
def test_a_finished_run_goes_on_for_another_epoch():
    earlier = history_of(FULL_SIZE)
    run = api.train(f"resume={copy_of(FULL_SIZE)}", f"train.epochs={len(earlier) + 1}")
    assert run.history[:-1] == earlier
    assert run.history[-1]["loss"] == pytest.approx(earlier[-1]["loss"], rel=0.1)
    assert run.history[-1]["map"] > 0.99
