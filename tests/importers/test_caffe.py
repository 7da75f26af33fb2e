import json
import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers import BACKENDS, error_of, needs, needs_shared
from importers.caffe_files import (
    PLAIN,
    SAMPLES,
    STEM,
    assert_detects_as_opencv,
    conv,
    declare_input,
    heads,
    imported,
    in_place,
    layer,
    level,
    needs_opencv_4,
    norm,
    output,
    pool,
    random_caffemodel,
    unit,
)

from ssdc import api
from ssdc.cli.commands import app
from ssdc.model import file

FACE = SAMPLES / "face/yufacedetectnet-open-v1"
SIGMOID = 'type: "Sigmoid"'
pointwise = partial(conv, kernel=1)


@pytest.fixture(scope="module")
def face(tmp_path_factory):
    folder = tmp_path_factory.mktemp("face")
    return api.import_model(f"{FACE}.prototxt", f"{FACE}.caffemodel", f"out={folder}", classes=["face"]).files[-1]


def assert_finds_the_faces(detector):
    expected = json.loads((FACE.parent / "expected.json").read_text())
    found = detector(FACE.parent / expected["image"], expected["threshold"])
    wanted = np.array(expected["score_and_box"])
    np.testing.assert_allclose([each.score for each in found], wanted[:, 0], atol=1e-3)
    np.testing.assert_allclose([each.box for each in found], wanted[:, 1:], atol=0.5)


@needs_shared
@pytest.mark.parametrize("backend", BACKENDS)
def test_the_face_model_finds_what_opencv_found(face, backend):
    assert_finds_the_faces(api.load(face, f"backend={backend}"))


@needs_shared
@needs("onnx", "onnxruntime")
def test_the_face_model_exports(face):
    api.export(face, out="face.onnx")
    assert_finds_the_faces(api.load("face.onnx"))


@needs_shared
def test_a_training_file_gives_the_same_model(face):
    api.import_model(f"{FACE}.train.prototxt", f"{FACE}.caffemodel", "out=o")
    trained, deployed = file.load(Path("o/model.safetensors")), file.load(face)
    assert trained.settings.data_shape == (320, 320)
    assert np.multiply(trained.settings.input.mean, 255) == pytest.approx([104, 117, 123])
    assert trained.settings.network.taps == deployed.settings.network.taps
    np.testing.assert_equal(trained.weights, deployed.weights)


@needs_shared
@needs_opencv_4
@pytest.mark.parametrize(
    ("sample", "side"), [("vgg/deploy", 268), ("mobilenet/deploy", 96), ("mobilenet/MobileNetSSD_deploy", 96)]
)
def test_the_samples_agree_with_opencv(sample, side):
    text = (SAMPLES / f"{sample}.prototxt").read_text().replace("dim: 300", f"dim: {side}")
    if "vgg" in sample:  # narrowed, to be quick
        text = re.sub(r"num_output: (64|128|256|512|1024)\b", lambda match: f"num_output: {int(match[1]) // 8}", text)
    assert_detects_as_opencv(text.replace("confidence_threshold: 0.25", "confidence_threshold: 0.01"))


def separable(name, source, filters):
    tower = unit(f"{name}/dw", source, 8, more="group: 8", activation="ReLU6")
    return tower + pointwise(name, f"{name}/dw", filters)


def with_batch_norm(name, source, filters):
    return conv(name, source, filters, more="bias_term: false") + norm(name)


def behind_stem(body, *levels, end=None):
    return declare_input() + STEM + body + heads(*levels or [level("c")]) + (end or output())


NETWORKS = {
    "separable heads and sigmoid scores": behind_stem(
        "", level("a", separable), level("b", separable), end=output(activation=SIGMOID)
    ),
    "heads that differ": behind_stem(
        unit("c", "b", 8), level("a", separable), level("b", pointwise), level("c", with_batch_norm)
    ),
    "two heads on one layer, with fractional sizes": behind_stem(
        "",
        level("b", pointwise, "min_size: 5.9 max_size: 12.7 aspect_ratio: 2 clip: false"),
        level("b", pointwise, "min_size: 12.7 min_size: 20 aspect_ratio: 3 flip: false clip: false"),
    ),
    "priors of every form, coarse ones first": behind_stem(
        unit("c", "b", 8),
        level("c", prior="min_size: 30 min_size: 40 aspect_ratio: 2 step_h: 3 step_w: 5 offset: 0.2", anchors=6),
        level("b", prior="width: 9 width: 20 height: 14 height: 7.5 clip: true", anchors=2),
        level("a", prior="min_size: 9 aspect_ratio: 1 aspect_ratio: 2 flip: false clip: false", anchors=2),
    ),
    "residual, with a normalised input": declare_input()
    + layer("BatchNorm", "white", "data")
    + layer("Power", "small", "white", "power_param { scale: 0.02 shift: 0.1 }")
    + conv("a", "small", 8, more="stride: 2")
    + layer("BatchNorm", "bn", "a", "batch_norm_param { eps: 0.1 scale_bias: true }")
    + layer("ReLU", "relu", "bn")
    + conv("b", "relu", 8, more="group: 2")
    + layer("Eltwise", "c", "a b", "eltwise_param { coeff: 0.5 coeff: -1 }")
    + layer("Eltwise", "d", "a b c")
    + heads(level("d"))
    + output(),
    "fire module and concatenated ReLU": behind_stem(
        pointwise("narrow", "b", 4)
        + layer(
            "Convolution", "wide", "b", "convolution_param { num_output: 4 kernel_h: 1 kernel_w: 3 pad_h: 0 pad_w: 1 }"
        )
        + in_place("BatchNorm", "wide")
        + layer("Power", "negated", "wide", "power_param { scale: -1 }")
        + layer("Concat", "c", "narrow wide negated")
        + in_place("Scale", "c")
        + in_place("ReLU", "c")
        + in_place("Dropout", "c")
    ),
    "squeeze-excite and slices": behind_stem(
        pool("mean", "b", "pool: AVE global_pooling: true")
        + layer("InnerProduct", "gate", "mean", "inner_product_param { num_output: 8 }")
        + in_place("Sigmoid", "gate")
        + layer("Scale", "gated", "b gate", "scale_param { axis: 0 }")
        + layer("Slice", "halves", "gated", "slice_param { slice_point: 4 }", tops="left right")
        + layer("Eltwise", "c", "left right", "eltwise_param { operation: PROD }")
    ),
    "Normalize with an intermediate layer": behind_stem(
        layer("Normalize", "unit", "b", "norm_param { across_spatial: false channel_shared: true }")
        + conv("c", "unit", 6)
        + in_place("ReLU", "c")
    ),
    "corners for each class": behind_stem(
        "", level("b", offsets=12), end=output("num_classes: 3 share_location: false code_type: CORNER clip: true")
    ),
    "no background": behind_stem("", level("b"), end=output(activation=SIGMOID, background=3)),
}


@needs_opencv_4
@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_agrees_with_opencv(name):
    assert_detects_as_opencv(NETWORKS[name])


@needs_opencv_4
def test_one_channel_is_grey():
    assert_detects_as_opencv(PLAIN.replace("dim: 1 dim: 3", "dim: 1 dim: 1"), grey=True)


@needs_opencv_4
@pytest.mark.parametrize(
    ("fields", "height", "width"),
    [
        ("pool: AVE kernel_size: 3 stride: 2 pad: 1", 10, 13),  # the last window is cut short
        ("pool: MAX kernel_size: 2 stride: 2 pad: 1", 9, 12),  # or dropped
        ("pool: AVE kernel_size: 3 stride: 3 pad: 1", 11, 12),  # or one of each
        ("pool: MAX kernel_size: 3 stride: 2 ceil_mode: false", 10, 12),
    ],
)
def test_pools_round_as_caffe_does(fields, height, width):
    body = conv("a", "data", 4) + pool("b", "a", fields)
    assert_detects_as_opencv(declare_input(height, width) + body + heads(level("b")) + output())


def test_a_pool_that_is_larger_than_its_map_is_cut_down():
    body = conv("a", "data", 4) + pool("b", "a", "pool: AVE kernel_size: 3 stride: 2")
    pooled = imported(declare_input(2, 14) + body + heads(level("b")) + output()).compiled.graph["b"]
    assert (pooled.op.kernel, pooled.shape.size) == ((2, 3), (1, 7))


@needs_opencv_4
def test_weights_of_half_precision():
    caffemodel = random_caffemodel(PLAIN)
    for blob in (blob for stored in caffemodel.layer for blob in stored.blobs):
        blob.raw_data_type, blob.raw_data = 2, np.frombuffer(blob.data.pop(), "<f4").astype("<f2").tobytes()
    assert_detects_as_opencv(PLAIN, caffemodel=caffemodel)


def test_the_network_file_is_readable_and_compiles_alone():
    graph = imported(NETWORKS["separable heads and sigmoid scores"]).compiled.graph
    network = yaml.safe_load(Path("o/network.yaml").read_text())
    assert list(network["backbone"]) == ["a", "a_batchnorm", "a_relu", "b", "b_batchnorm", "b_relu"]
    assert network["head"]["loc_depthwise"] == {"op": "depthwise", "kernel": 3, "pad": 1, "bias": False}
    assert network["taps"]["b_relu"] == {"min_size": 8, "max_size": 16, "aspect_ratio": 2}
    assert api.compile("network=o/network.yaml", "num_classes=2").compiled.graph.macs() == graph.macs()


@pytest.mark.parametrize(
    "declaration",
    [
        b'\xef\xbb\xbfinput: "data"\r\ninput_dim: 1 # \xca\xe4\xc8\xeb\r\ninput_dim: 3 input_dim: 37 input_dim: 46\r\n',
        b'layer { name: "in" type: "Input" top: "data" input_param { shape: { dim: [8, 3, 37, 46] } } }',
    ],
)
def test_each_way_to_declare_the_input(declaration):
    assert imported(declaration + PLAIN.removeprefix(declare_input()).encode()).compiled.graph.size == (37, 46)


def test_a_file_for_both_phases_gives_the_settings_of_testing():
    def data(phase, side):
        resize = f"resize_param {{ height: {side} width: {side} resize_mode: FIT_LARGE_SIZE_AND_PAD }}"
        transform = f"transform_param {{ scale: 0.0078125 mean_value: 128 mirror: true {resize} }}"
        return layer("AnnotatedData", "data", "", f"include {{ phase: {phase} }} {transform}", tops="data label")

    text = data("TEST", 40) + data("TRAIN", 64) + PLAIN.removeprefix(declare_input())
    result = imported(text, None, "detect.top_k=7").compiled.settings
    assert (result.data_shape, result.augment.resize.resize_mode) == ((40, 40), "FIT_LARGE_SIZE_AND_PAD")
    assert result.input.mean == result.input.std == (128 / 255,) * 3
    assert (result.detect.nms_threshold, result.detect.keep_top_k, result.detect.top_k) == (0.4, 40, 7)


def test_the_mean_comes_from_the_user_or_the_caffemodel_or_is_said_to_be_a_guess(caplog):
    caffemodel = random_caffemodel(PLAIN)
    imported(PLAIN, caffemodel)
    assert "BGR less (104, 117, 123)" in caplog.text
    caplog.clear()
    caffemodel.layer.add(name=b"data").transform_param.mean_value.extend([51, 102, 153])
    assert imported(PLAIN, caffemodel).compiled.settings.input.mean == (0.2, 0.4, 0.6)
    assert imported(PLAIN, caffemodel, "input.mean=0.5").compiled.settings.input.mean == (0.5,) * 3
    assert "input.mean" not in caplog.text


def test_mobilenet_ssd_gets_its_own_range_of_pixels(caplog):
    named = f'name: "MobileNet-SSD" {PLAIN}'
    pixels = imported(named, random_caffemodel(PLAIN)).compiled.settings.input
    assert (pixels.mean, pixels.std, pixels.order) == ((0.5,) * 3, (0.5,) * 3, "BGR")
    assert imported(named, random_caffemodel(PLAIN), "input.mean=0.4").compiled.settings.input.std == (1 / 255,) * 3
    assert caplog.text.count("from -1 to 1") == 1


def test_a_key_in_a_table_replaces_only_itself():
    stated = imported(PLAIN).compiled.settings.detect.top_k
    detect = imported(PLAIN, None, "detect={keep_top_k:7}").compiled.settings.detect
    assert (detect.top_k, detect.keep_top_k) == (stated, 7)


def test_a_list_of_classes_may_begin_with_the_background():
    imported(PLAIN, random_caffemodel(PLAIN))
    arguments = ("net.prototxt", "net.caffemodel", "out=o", "overwrite=true")
    api.import_model(*arguments, classes=["__background__", "cat", "dog"])
    assert file.load(Path("o/model.safetensors")).classes == ["cat", "dog"]
    assert error_of(api.import_model, *arguments, classes=["cat", "dog", "dog"]).message == "`dog` stands twice"
    assert error_of(api.import_model, *arguments, classes=["cat", "dog", "cow"]).code == "mismatch"
    mistyped = ["import", *arguments, "--classes", "lables.txt"]
    assert error_of(app, mistyped, standalone_mode=False).code == "missing-file"
