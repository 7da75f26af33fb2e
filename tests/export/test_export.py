import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    BACKENDS,
    ONNX_RUNTIMES,
    PRESETS,
    QUICK,
    ROOT,
    assert_same_detections,
    compiled,
    error_of,
    installed,
    mxnet,
    needs,
    random_images,
    random_weights,
    rows_of,
    smallest,
    write_tree,
)

from ssdc import api
from ssdc.backends.protocol import planes
from ssdc.data import images
from ssdc.export import quantize as quantizing
from ssdc.model import file

pytestmark = needs("onnx", "onnxruntime")


def saved_model(*words):
    network = compiled("num_classes=3", "detect.top_k=60", "detect.keep_top_k=20", *words)
    file.save(
        file.Model(network.settings, ["a", "b", "c"], network.graph, random_weights(network.graph)),
        path := Path("m.safetensors"),
    )
    return path


@pytest.mark.parametrize(
    "words",
    [
        *(f"network={preset} data_shape={smallest(preset)}" for preset in PRESETS),
        "network=resnet18_fpn data_shape=[96,120] network.octaves=3 network.octave_limit=40 detect.vote_threshold=0.3",
        "network=tiny detect.best_class_only=false detect.vote_threshold=0.3",
        "network=tiny recipe=caffe data_shape=[70,90]",
        "network=tiny loss.share_location=false loss.mining_type=NONE loss.code_type=CORNER_SIZE "
        "detect.force_suppress=true",
        "network=tiny loss.conf_loss_type=LOGISTIC loss.background_label_id=-1 loss.code_type=CORNER",
        "network=tiny network.extras.a={op:avg_pool,kernel:3,stride:2,pad:1,ceil:true} "
        "network.taps.a={min_size:30,normalize:2}",
    ],
)
def test_an_export_matches_its_source(words):
    import onnx

    source = saved_model(*words.split())
    (path,) = api.export(source).files
    onnx.checker.check_model(path, full_check=True)
    assert {entry.domain for entry in onnx.load(path).opset_import} == {""}
    detector, exported = api.load(source), api.load(path, "backend=onnxruntime")
    batch = random_images(3, detector.settings.size)
    wanted = rows_of(detector, batch)
    assert len(wanted[0])
    for size in (1, 3):
        for ours, theirs in zip(rows_of(exported, batch[:size]), wanted, strict=False):
            assert len(ours) == len(theirs)
            assert_same_detections(ours, theirs, cut=theirs[-1, 1])
    # Every cell of a blank image scores alike, so only the best score is certain.
    assert rows_of(exported, 0 * batch[:1])[0][0, 1] == pytest.approx(
        rows_of(detector, 0 * batch[:1])[0][0, 1], abs=1e-3
    )


@pytest.mark.parametrize("runtime", ONNX_RUNTIMES)
@pytest.mark.parametrize("raw", [False, True])
def test_a_trained_export_scores_the_same(trained, runtime, raw):
    (path,) = api.export(trained.best, "detect.confidence_threshold=0.01", out="m.onnx", raw=raw).files
    assert api.evaluate(path, f"backend={runtime}").map == pytest.approx(trained.map, abs=0.002)


@pytest.mark.parametrize("name", BACKENDS)
@pytest.mark.parametrize("preset", ["resnet18_fpn", "mobilenet_v3"])
def test_a_pyramid_trains_and_its_export_detects_the_same(preset, name):
    words = ("network.pretrained=null", "train.warmup=0", "detect.confidence_threshold=0", "detect.keep_top_k=10")
    run = api.train(f"network={preset}", *QUICK[1:], *words, f"backend={name}")
    assert np.isfinite([line["loss"] for line in run.history]).all()
    (path,) = api.export(run.best).files
    batch = random_images(1, (64, 64))
    (ours,), (theirs,) = (rows_of(api.load(model), batch, threshold=0) for model in (path, run.best))
    assert len(ours) == len(theirs) == 10
    assert_same_detections(ours, theirs, cut=theirs[-1, 1])


@pytest.mark.parametrize("runtime", ONNX_RUNTIMES)
def test_an_image_with_no_detections(trained, runtime):
    (path,) = api.export(trained.best, "detect.confidence_threshold=0.9", out="m.onnx").files
    assert (api.load(path, f"backend={runtime}").predict(np.zeros((3, 96, 96, 3), np.uint8))[0] == -1).all()
    assert error_of(api.load, path, "detect.nms_threshold=0.3").code == "conflict"


def test_int8(trained):
    import onnx

    exported = api.export(trained.best, int8=True, out="m.onnx")
    onnx.checker.check_model("m.onnx", full_check=True)
    assert exported.map_after >= exported.map_before - 0.01
    assert exported.files[0].stat().st_size < trained.best.stat().st_size / 2
    assert api.evaluate("m.onnx", "backend=onnxruntime").map == pytest.approx(trained.map, abs=0.02)


def test_int8_calibrates_on_unlabelled_images(trained):
    records = api.evaluate(trained.best).records[:20]
    photos = {f"{n}.png": images.encode(images.decode(record.picture), ".png") for n, record in enumerate(records)}
    write_tree("photos", photos | {"bad.jpg": "?"})
    exported = api.export(trained.best, "dataset.root=photos", int8=True, out="m.onnx")
    assert exported.is_model_labelled and exported.map_after >= 0.99
    scored = api.evaluate("m.onnx", "backend=onnxruntime", "dataset=shapes", "dataset.val_images=60")
    assert scored.map > trained.map - 0.05
    finding_nothing = ("dataset.root=photos", "detect.threshold=1")
    assert "finds nothing" in error_of(api.export, trained.best, *finding_nothing, int8=True).message


def test_int8_says_what_to_pass_when_the_training_data_is_elsewhere():
    error = error_of(api.export, saved_model("network=tiny", "dataset.root=/elsewhere/fish"), int8=True)
    assert "/elsewhere/fish" in error.message
    assert "dataset.root=DIR" in error.help and "no labels" in error.help


@pytest.mark.parametrize("best_class_only", [True, False])
def test_no_top_k_is_past_tensorrts_limit(best_class_only):
    import onnx

    caps = ("detect.top_k=4100", "detect.keep_top_k=3900", "detect.nms_threshold=1")
    source = saved_model("network=tiny", "data_shape=320", f"detect.best_class_only={best_class_only}", *caps)
    (path,) = api.export(source).files
    graph = onnx.load(path).graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    assert max(constants[node.input[1]] for node in graph.node if node.op_type == "TopK") == 3840
    batch = random_images(1, (320, 320))
    (ours,), (theirs,) = rows_of(api.load(path, "backend=onnxruntime"), batch), rows_of(api.load(source), batch)
    assert len(ours) == len(theirs) == 3900
    np.testing.assert_allclose(ours[:, 1], theirs[:, 1], atol=1e-4)
    np.testing.assert_allclose(ours.mean(axis=0), theirs.mean(axis=0), atol=2e-3)


def test_sensitive_layers_stay_in_float(trained):
    # The same function, but one channel now takes up the whole range of its layer.
    model = file.load(trained.best)
    weights = {name: value.copy() for name, value in model.weights.items()}
    weights["stage2_1_bn_gamma"][:4] *= 3000
    weights["stage2_1_bn_beta"][:4] *= 3000
    weights["stage2_2_conv_weight"][:, :4] /= 3000
    file.save(file.Model(model.settings, model.classes, model.graph, weights), Path("m.safetensors"))
    exported = api.export("m.safetensors", int8=True)
    assert exported.kept_in_float == ["stage2_2_conv"]
    assert exported.map_after >= exported.map_before - quantizing.MOST_LOST


def test_running_an_export_imports_no_framework(trained):
    api.export(trained.best, out="m.onnx")
    code = "import sys; from ssdc import api; api.bench('m.onnx');"
    code += "print([sys.modules.get(name) for name in ('mxnet', 'torch', 'openvino_telemetry')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[None, None, None]"


def test_the_manuals_lines_run_an_export_without_ssdc(trained):
    api.export(trained.best, out="model.onnx")
    record = api.evaluate(trained.best).records[0]
    Path("photo.jpg").write_bytes(images.encode(images.decode(record.picture), ".jpg"))
    code, *_ = re.findall(r"```python\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)
    printed = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert printed[0] == api.load("model.onnx")("photo.jpg")[0].name


@needs("mxnet")
def test_stock_mxnet_runs_an_export(trained):
    api.export(trained.best, to="mxnet", out="m")
    module = mxnet().mod.Module.load("m", 0, label_names=None)
    module.bind([("data", (1, 3, 96, 96))], for_training=False)
    detector = api.load(trained.best)
    batch = images.reduce(images.decode(api.evaluate(trained.best).records[0].picture), 2)[None]
    rows = module.predict(planes(batch)).asnumpy()[0]
    assert_same_detections(rows[rows[:, 0] >= 0], rows_of(detector, batch)[0], cut=0.01)
    assert json.loads(Path("m-info.json").read_text())["classes"] == detector.classes


@pytest.mark.parametrize("suffix", [".safetensors", *[".onnx"] * installed("onnx")])
@pytest.mark.parametrize("kept", [0, 100, -100])
def test_a_truncated_model_is_named(trained, suffix, kept):
    whole = trained.best if suffix == ".safetensors" else api.export(trained.best, out="whole.onnx").files[0]
    Path(f"cut{suffix}").write_bytes(whole.read_bytes()[:kept])
    assert error_of(api.load, f"cut{suffix}").where == f"cut{suffix}"


@pytest.mark.parametrize("options", [{}, {"raw": True}, {"to": "mxnet"}])
def test_an_export_carries_no_path(options):
    keys = ("init", "dataset.root", "dataset.train", "dataset.val", "dataset.names", "network.name")
    in_a_variant = "network.variants.a={when:64,pretrained:{source:/private/w}}"
    words = [f"{key}=/private/x" for key in (*keys, "network.pretrained.source")]
    source = saved_model("network=tiny", in_a_variant, *words)
    assert source.read_bytes().count(b"/private/") == len(words)
    exported = api.export(source, **options).files
    assert not any(b"private" in path.read_bytes() for path in exported)
    if "to" not in options:
        assert api.load(*exported).classes == ["a", "b", "c"]
        assert "dataset.root=DIR" in error_of(api.evaluate, *exported).help


def test_octaves_do_not_multiply_the_size_of_an_export():
    source = saved_model("network=resnet18_fpn", "data_shape=64", "network.levels=[level3]", "network.octaves=3")
    assert api.export(source).files[0].stat().st_size < 1.1 * source.stat().st_size
