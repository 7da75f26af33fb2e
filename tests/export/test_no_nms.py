"""`--no-nms` in OpenCV's dnn, and the manual's lines for it and for `--raw`."""

import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import (
    RELEASED,
    ROOT,
    assert_same_detections,
    compiled,
    error_of,
    needs,
    random_images,
    random_weights,
    rows_of,
)

from ssdc import api
from ssdc.backends.protocol import planes
from ssdc.model import file

pytestmark = needs("onnx", "onnxruntime")


def manual_code(section):
    text = (ROOT / "docs/deployment.md").read_text().partition(f"## {section}\n")[2]
    return re.search(r"```python\n(.*?)```", text, re.DOTALL)[1]


def saved_model(words):
    network = compiled("num_classes=3", "data_shape=96", "detect.top_k=-1", "detect.keep_top_k=20", *words.split())
    model = file.Model(network.settings, ["a", "b", "c"], network.graph, random_weights(network.graph))
    file.save(model, path := Path("m.safetensors"))
    return path


@pytest.mark.parametrize(
    "words",
    [
        "network=resnet18_fpn data_shape=[72,88] network.levels=[level3,level4] network.octaves=2 "
        "network.octave_limit=40 detect.vote_threshold=0.3",
        "network=mobilenet_v3",
        "network=tiny recipe=caffe network.extras.a={op:avg_pool,kernel:3,stride:2,pad:1,ceil:true} "
        "network.taps.a={min_size:30,normalize:2}",
        "network=tiny loss.conf_loss_type=LOGISTIC loss.background_label_id=-1 loss.code_type=CORNER",
        "network=tiny loss.code_type=CORNER_SIZE loss.encode_variance_in_target=true",
    ],
)
def test_opencv_and_the_manuals_decoding_give_the_models_detections(words):
    import onnx

    source = saved_model(words)
    (raw,), (plain,) = api.export(source, raw=True, out="raw").files, api.export(source, no_nms=True).files
    onnx.checker.check_model(plain, full_check=True)
    detector, exported = api.load(raw, "backend=onnxruntime"), api.load(plain, "backend=onnxruntime")
    batch = random_images(2, detector.settings.size)

    network = cv2.dnn.readNetFromONNX(str(plain))
    network.setInput(planes(batch))
    by_opencv = network.forward(["boxes", "scores"])
    exec(manual_code("Raw outputs"), manual := {})
    metadata = {entry.key: entry.value for entry in onnx.load(raw).metadata_props}
    by_manual = [manual["decode"](*outputs, metadata) for outputs in zip(*detector.predict(batch), strict=True)]
    for tables, wanted in zip(by_opencv, zip(*by_manual, strict=True), strict=True):
        assert np.mean(np.abs(tables - wanted) > 1e-3) < 1e-3  # a box may be just as large as its octave allows

    exported.predict = lambda _: by_opencv
    for ours, theirs in zip(rows_of(exported, batch), rows_of(detector, batch), strict=True):
        assert_same_detections(ours, theirs, cut=theirs[-1, 1])


def test_the_manuals_lines_detect_with_opencv(trained, capsys):
    constants = api.export(trained.best, no_nms=True, out="no-nms.onnx").constants
    cv2.imwrite("photo.jpg", cv2.imread(str(RELEASED / "shapes.png")))
    own = ", ".join(str(constants[name]) for name in ("width", "height", "threshold"))
    exec(manual_code("OpenCV").replace("384, 288, 0.4", own), {})
    printed = np.array(re.findall(r"[\d.e+-]+", capsys.readouterr().out), float).reshape(-1, 6)
    wanted = api.load(trained.best)("photo.jpg")
    assert len(wanted) and list(printed[:, 0]) == list(wanted.classes)
    np.testing.assert_allclose(printed[:, 2:], wanted.boxes, atol=1)


def test_a_box_for_each_class_is_refused():
    source = saved_model("network=tiny loss.share_location=false loss.mining_type=NONE")
    assert "--raw" in error_of(api.export, source, no_nms=True).help
