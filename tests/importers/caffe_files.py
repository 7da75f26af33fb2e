"""Write small Caffe SSDs with random weights, and hold their imports against OpenCV."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from google.protobuf import text_format
from helpers import SHARED, assert_same_detections

from ssdc import api
from ssdc.importers.caffe import schema

SAMPLES = SHARED / "formats/caffe"
PRIOR = "min_size: 8 max_size: 16 aspect_ratio: 2 clip: false"
ANCHORS = 4  # of PRIOR
SOFTMAX = 'type: "Softmax" softmax_param { axis: 2 }'
CODING = "num_classes: 3 code_type: CENTER_SIZE"
needs_opencv_4 = pytest.mark.skipif(not hasattr(cv2.dnn, "readNetFromCaffe"), reason="OpenCV 5 reads no Caffe files")


def layer(kind, name, bottoms="", rest="", tops=None):
    wiring = [f'bottom: "{blob}"' for blob in bottoms.split()] + [f'top: "{blob}"' for blob in (tops or name).split()]
    return f'layer {{ name: "{name}" type: "{kind}" {" ".join(wiring)} {rest} }}\n'


def in_place(kind, blob, rest=""):
    return layer(kind, f"{blob}/{kind.lower()}", blob, rest, tops=blob)


def conv(name, bottom, filters, kernel=3, more=""):
    window = f"kernel_size: {kernel} pad: {kernel // 2}"
    return layer("Convolution", name, bottom, f"convolution_param {{ num_output: {filters} {window} {more} }}")


def norm(blob):
    return in_place("BatchNorm", blob) + in_place("Scale", blob, "scale_param { bias_term: true }")


def unit(name, bottom, filters, kernel=3, more="", activation="ReLU"):
    return conv(name, bottom, filters, kernel, f"bias_term: false {more}") + norm(name) + in_place(activation, name)


def pool(name, bottom, fields):
    return layer("Pooling", name, bottom, f"pooling_param {{ {fields} }}")


def declare_input(height=37, width=46, channels=3):
    return f'input: "data" input_shape {{ dim: 1 dim: {channels} dim: {height} dim: {width} }}\n'


def level(source, predict=conv, prior=PRIOR, anchors=ANCHORS, columns=3, offsets=4):
    """A function that writes the level's layers under a name. `predict` writes a branch."""

    def write(name):
        text = ""
        for role, width in (("loc", offsets), ("conf", columns)):
            branch = f"{name}_{role}"
            text += predict(branch, source, anchors * width)
            text += layer("Permute", f"{branch}_perm", branch, "permute_param { order: 0 order: 2 order: 3 order: 1 }")
            text += layer("Flatten", f"{branch}_flat", f"{branch}_perm")
        variance = "variance: 0.1 variance: 0.1 variance: 0.2 variance: 0.2"
        return text + layer("PriorBox", f"{name}_prior", f"{source} data", f"prior_box_param {{ {prior} {variance} }}")

    return write


def heads(*levels):
    names = [f"level{index}" for index in range(len(levels))]
    text = "".join(write(name) for write, name in zip(levels, names, strict=True))
    for part, suffix, axis in (("loc", "loc_flat", 1), ("conf", "conf_flat", 1), ("priors", "prior", 2)):
        text += layer(
            "Concat", part, " ".join(f"{name}_{suffix}" for name in names), f"concat_param {{ axis: {axis} }}"
        )
    return text


def output(coding=CODING, activation=SOFTMAX, background=0):
    suppression = "nms_param { nms_threshold: 0.4 top_k: 30 } keep_top_k: 40 confidence_threshold: 0.02"
    fields = f"{coding} background_label_id: {background} {suppression}"
    fields += "" if "share_location" in coding else " share_location: true"
    return (
        layer("Reshape", "rows", "conf", "reshape_param { shape { dim: 0 dim: -1 dim: 3 } }")
        + f'layer {{ name: "scores" {activation} bottom: "rows" top: "scores" }}\n'
        + layer("Flatten", "flat", "scores")
        + layer("DetectionOutput", "found", "loc flat priors", f"detection_output_param {{ {fields} }}")
    )


STEM = unit("a", "data", 8, more="stride: 2") + unit("b", "a", 8, more="stride: 2")
PLAIN = declare_input() + STEM + heads(level("a"), level("b")) + output()


def random_caffemodel(text, colours=3):
    """A message with weights that keep activations near 1."""
    rng = np.random.default_rng(0)
    net = text_format.Parse(text, schema.new_message(schema.PROTOTXT), allow_unknown_field=True)
    model, channels = schema.new_message(schema.CAFFEMODEL), {"data": colours}
    for each in (each for each in net.layer if each.bottom):
        before = after = channels[each.bottom[0]]
        arrays = []
        if "Convolution" in each.type or each.type == "InnerProduct":
            param = each.inner_product_param if each.type == "InnerProduct" else each.convolution_param
            after, shape = param.num_output, [before]
            if each.type != "InnerProduct":
                shape = [before // param.group, *(list(param.kernel_size) * 2 or [param.kernel_h, param.kernel_w])[:2]]
            spread = np.sqrt(1.5 / np.prod(shape)) * (0.02 if each.bottom == ["data"] else 1)
            arrays = [rng.standard_normal([after, *shape], np.float32) * spread, rng.normal(0, 0.1, after)]
            arrays = arrays[: 1 + param.bias_term]
        elif each.type == "BatchNorm":
            arrays = [999 * rng.normal(0, 0.1, before), 999 * rng.uniform(0.7, 1.3, before), np.array([999])]
            arrays += [rng.uniform(0.7, 1.3, before), rng.normal(0, 0.1, before)] * each.batch_norm_param.scale_bias
        elif each.type == "Scale" and len(each.bottom) == 1:
            arrays = [rng.uniform(0.7, 1.3, before), rng.normal(0, 0.1, before)][: 1 + each.scale_param.bias_term]
        elif each.type == "Normalize":
            arrays = [rng.uniform(2, 4, 1 if each.norm_param.channel_shared else before)]
        elif each.type == "Concat":
            after = sum(channels[name] for name in each.bottom)
        stored = model.layer.add(name=each.name.encode())
        for array in arrays:
            stored.blobs.add(data=[array.astype("<f4").tobytes()]).shape.dim.extend(array.shape)
        channels |= dict.fromkeys(each.top, after // len(each.top))
    return model


def imported(text, caffemodel=None, *overrides):
    Path("net.prototxt").write_bytes(text.encode() if isinstance(text, str) else text)
    if caffemodel is not None:
        Path("net.caffemodel").write_bytes(
            caffemodel if isinstance(caffemodel, bytes) else caffemodel.SerializeToString()
        )
    weights = None if caffemodel is None else "net.caffemodel"
    return api.import_model("net.prototxt", weights, "out=o", "overwrite=true", *overrides)


def assert_detects_as_opencv(text, *overrides, caffemodel=None, grey=False):
    caffemodel = caffemodel or random_caffemodel(text, 1 if grey else 3)
    size = imported(text, caffemodel, "input.mean=110/255").compiled.settings.size
    image = np.random.default_rng(1).integers(0, 256, (*size, 3), np.uint8)
    pixels = cv2.cvtColor(image.astype(np.float32), cv2.COLOR_RGB2GRAY if grey else cv2.COLOR_RGB2BGR)
    net = cv2.dnn.readNetFromCaffe("net.prototxt", "net.caffemodel")
    net.setInput(cv2.dnn.blobFromImage(pixels - 110))
    theirs = net.forward()[0, 0, :, 1:]
    theirs = theirs[theirs[:, 1] > 0]
    theirs[:, 2:] = theirs[:, 2:].clip(0, 1)  # as a detector reports them

    detector = api.load("o/model.safetensors", *overrides)
    first_label = detector.settings.loss.has_background
    found = detector(image, detector.settings.detect.confidence_threshold)
    ours = np.array(
        [[int(each.name) + first_label, each.score, *np.divide(each.box, size.box_scale)] for each in found]
    )
    assert len(ours) == len(theirs) >= 5
    assert_same_detections(ours, theirs, cut=ours[-1, 1])
