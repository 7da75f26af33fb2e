"""What tests share."""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from ssdc.backends import choose
from ssdc.backends.protocol import Device
from ssdc.boxes.objects import Objects
from ssdc.config.load import Request, presets
from ssdc.diagnostics import SsdcError
from ssdc.ir.ops import Kind
from ssdc.passes.pipeline import compile_network

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
SCORE_TIE = 1e-5  # what rounding in another runtime can move a score by
CPU = Device("cpu", 0)
PRESETS = presets("network")
SSDC = [sys.executable, "-m", "ssdc"]
QUICK = (
    "network=tiny",
    "dataset=shapes",
    "data_shape=64",
    "dataset.train_images=24",
    "dataset.val_images=8",
    "train.epochs=2",
    "train.batch_size=8",
)
EXTRAS = ("mxnet", "torch", "onnx", "onnxruntime", "openvino", "trackforge", "optuna", "joblib", "submitit", "ray")


def installed(module):
    if module not in EXTRAS and module not in sys.stdlib_module_names:
        raise ValueError(f"`{module}` is not one of {EXTRAS}")  # a misspelt name would skip its tests for ever
    return importlib.util.find_spec(module) is not None


def needs(*modules):
    missing = [module for module in modules if not installed(module)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {' and '.join(missing)}")


needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs ../shared")
BACKENDS = [pytest.param(name, marks=needs(name)) for name in ("mxnet", "torch")]
ONNX_RUNTIMES = [pytest.param(name, marks=needs("onnx", name)) for name in ("onnxruntime", "openvino")]
RELEASED = ROOT / "tests/released/format1"  # a small run and its exports, as ssdc 0.1.0 wrote them


def settings_of(*words):
    return Request(words).settings()


def compiled(*words):
    return compile_network(settings_of(*words))


def smallest(preset):
    """A size that a preset compiles at, to keep tests quick."""
    return {"vgg16_reduced": 268, "legacy_vgg16_ssd_300": 268, "legacy_vgg16_ssd_512": 396}.get(preset, 96)


def backend(name):
    return choose.load(name, 1, on_cpu=True)


def mxnet():
    backend("mxnet")
    return sys.modules["mxnet"]


def ssdc(*arguments, status=0, **options):
    result = subprocess.run([*SSDC, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result


def error_of(function, *arguments, **options):
    with pytest.raises(SsdcError) as caught:
        function(*arguments, **options)
    return caught.value


def vectors(*ops):
    """The runs of Caffe's worked examples for these ops, as (inputs, expected, tolerance)."""
    path = SHARED / "spec/caffe_vectors.json"
    cases = json.loads(path.read_text())["cases"] if path.exists() else []
    runs = [
        pytest.param(case["input"] | run["input"], run["expected"], case["tolerance"], id=f"{case['id']}-{index}")
        for case in cases
        if case["op"] in ops
        for index, run in enumerate(case["runs"])
    ]
    return pytest.mark.parametrize(("given", "expected", "tolerance"), runs)


def objects(boxes, classes, difficult=None, crowd=None, cut=None):
    flags = [np.array(flag or [0] * len(classes), bool) for flag in (difficult, crowd, cut)]
    return Objects(np.array(boxes, float).reshape(-1, 4), np.array(classes, int), *flags)


def random_boxes(rng, count):
    corner = rng.uniform(0, 0.6, (count, 2))
    return np.hstack([corner, corner + rng.uniform(0.1, 0.4, (count, 2))])


def random_weights(graph):
    """Weights that keep activations near 1 and make every parameter matter."""
    rng = np.random.default_rng(0)

    def draw(parameter):
        if parameter.kind is Kind.WEIGHT:
            return rng.standard_normal(parameter.shape, np.float32) * np.sqrt(1 / np.prod(parameter.shape[1:]))
        if parameter.slot.start:
            return rng.uniform(0.7, 1.3, parameter.shape)
        return rng.normal(0, 0.1, parameter.shape)

    return {name: draw(parameter).astype(np.float32) for name, parameter in graph.parameters().items()}


def random_images(count, size):
    return np.random.default_rng(1).integers(0, 256, (count, *size, 3), np.uint8)


def assert_close(got, wanted, tolerance=1e-4):
    """To within `tolerance` of the largest value."""
    np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * np.abs(wanted).max() + 1e-12)


def rows_of(detector, batch, threshold=0.01):
    """Each image's detections as rows of class, score and box."""
    found = [detector.finish(list(outputs), threshold)[0] for outputs in zip(*detector.predict(batch), strict=True)]
    return [np.column_stack([image.classes, image.scores, image.boxes]) for image in found]


def assert_same_detections(ours, theirs, cut, tolerance=1e-3):
    """Rows of class, score and box, each with a partner. Only a row whose score ties with the `cut` may lack one."""
    for rows, others in ((ours, theirs), (theirs, ours)):
        unclaimed = list(others)
        for row in rows[rows[:, 1] > cut + SCORE_TIE]:
            distances = [np.abs(row - other).max() for other in unclaimed]
            assert min(distances, default=np.inf) < tolerance, f"{row} has no partner"
            del unclaimed[np.argmin(distances)]


def write_tree(root, content):
    """Files from text or bytes, and images from a (width, height)."""
    for name, value in content.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(value, tuple):
            Image.fromarray(
                np.random.default_rng(list(name.encode())).integers(0, 256, (*value[::-1], 3), np.uint8)
            ).save(path)
        else:
            path.write_bytes(value.encode() if isinstance(value, str) else value)
    return Path(root)


def write_video(name, codec="mp4v", rate=10):
    """Twelve frames of shapes that slide sideways."""
    frame = cv2.imread(str(RELEASED / "shapes.png"))
    writer = cv2.VideoWriter(name, cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*codec), rate, frame.shape[1::-1])
    assert writer.isOpened()
    for shift in range(12):
        writer.write(np.roll(frame, shift, axis=1))
    writer.release()
    return Path(name)


def voc_xml(*boxes, size=(100, 80)):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    listed = "".join(
        f"<object><name>{name}</name><bndbox>{corners.format(*box)}</bndbox></object>" for name, *box in boxes
    )
    return f"<annotation><size><width>{size[0]}</width><height>{size[1]}</height></size>{listed}</annotation>"
