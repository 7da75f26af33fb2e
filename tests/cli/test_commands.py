import json
import logging
import os
import re
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import QUICK, ROOT, error_of, installed, needs, ssdc, voc_xml, write_tree
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from ssdc import api
from ssdc.boxes.geometry import iou
from ssdc.config.schema import field_types
from ssdc.config.settings import Settings
from ssdc.data import images, shapes


@pytest.fixture(scope="module")
def record(trained):
    return api.evaluate(trained.best).records[0]


@pytest.mark.parametrize("command", ["compile", "inspect"])
def test_the_compiler_imports_no_framework(command):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ssdc", command, "--json"], capture_output=True, text=True
    )
    assert json.loads(result.stdout)["levels"][0].keys() >= {
        "name",
        "channels",
        "height",
        "width",
        "sizes",
        "ratios",
        "anchors",
    }
    assert not re.search(r"\| +(mxnet|torch|cv2|matplotlib)$", result.stderr, re.MULTILINE)


@pytest.mark.parametrize(
    "arguments",
    [
        "compile network=nope",
        "compile data_shape",
        "compile seed=1,2",
        "train dataset.root=nowhere",
        "train device=tpu",
        "eval nothing.safetensors",
        "eval",
    ],
)
def test_a_mistake_is_one_message_and_leaves_nothing(arguments):
    result = ssdc(*arguments.split(), status=2)
    assert (result.stdout, result.stderr.count("error[")) == ("", 1)
    assert not list(Path().iterdir())


def test_a_stalled_worker_does_not_keep_the_command_from_ending():
    program = """
import threading
from ssdc.cli.main import run
from ssdc.data import images, shapes
images.decode = lambda *_: threading.Event().wait()
run()
"""
    command = [sys.executable, "-c", program, "train", *QUICK, "train.stall_seconds=0.2"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr.count("error[stalled]")) == (1, 1)


@pytest.mark.parametrize("command", ["train", "eval", "detect", "compile", "inspect", "export", "import", "data check"])
def test_help_fits_a_terminal_and_shows_how_words_are_typed(command):
    lines = ssdc(*command.split(), "--help").stdout.splitlines()
    assert re.fullmatch(rf"Usage: ssdc {command} [A-Z.\[\] ]*\[KEY=VALUE\]\.\.\. \[OPTIONS\]", lines[0])
    assert max(map(len, lines)) <= 80


def test_a_backend_that_cannot_load_gives_its_cause_and_a_remedy():
    write_tree("broken", {"mxnet.py": "raise OSError('libcudart.so.11.0: cannot open shared object file')"})
    result = ssdc("train", *QUICK, "backend=mxnet", status=2, env=os.environ | {"PYTHONPATH": "broken"})
    assert "libcudart.so.11.0" in result.stderr
    assert "backend=torch" in result.stderr


def test_hydras_own_flags_recompile_a_config():
    ssdc("compile", "network=tiny", "out=a")
    ssdc("compile", "--config-path", "a", "--config-name", "config", "out=b")
    assert Path("a/train-symbol.json").read_text() == Path("b/train-symbol.json").read_text()


def test_inspect_prints_and_draws():
    assert "of the training boxes" in ssdc("inspect", *QUICK, "--plot", "a.png", "--graph", "g.png").stdout
    assert [Image.open(name).format for name in ("a.png", "g.png")] == ["PNG", "PNG"]
    assert re.search(
        r"stage2_2_relu +stage2 +relu +32x32x32 +4 +15", ssdc("inspect", "network=tiny", "--layers").stdout
    )


def test_class_names_stay_text_from_folder_to_pictures():
    names = ["[red]a[/b]", "$\\x{$ :smile:"]
    content = {f"{n}.xml": voc_xml((names[n % 2], 10, 10, 60, 60)) for n in range(8)} | {
        f"{n}.jpg": (100, 80) for n in range(8)
    }
    root = f"dataset.root={write_tree('my data, #1=é', content)}"
    assert all(name in ssdc("data", "check", root).stdout for name in names)
    ssdc("data", "preview", root, "--out", "p.png")
    ssdc("train", root, "network=tiny", "train.epochs=1", "dataset.holdout=0.5", "out=r")
    assert any(name in ssdc("eval", "r/best.safetensors").stdout for name in names)
    assert json.loads(ssdc("eval", "r/best.safetensors", root, "--json").stdout)["images"] == 4


def test_detect_on_files_and_folders(trained, record):
    pixels = cv2.resize(images.decode(record.picture), (600, 400))
    empty = shapes._paint((), [0])  # clutter, and no shape
    write_tree(
        "in", {"a/x.png": images.encode(pixels, ".png"), "b/x.png": images.encode(empty, ".png"), "bad.jpg": "?"}
    )
    result = ssdc("detect", trained.best, "in", "--draw", "drawn", "--json", "--threshold", "0.3")
    first, blank = json.loads(result.stdout)
    assert (first["image"], blank["detections"]) == ("in/a/x.png", [])
    assert iou(np.array([first["detections"][0]["box"]]), record.fractions() * (600, 400, 600, 400)).max() > 0.5
    assert "bad.jpg" in result.stderr
    assert not np.array_equal(Image.open("drawn/a/x.png"), pixels)
    assert np.array_equal(Image.open("drawn/b/x.png"), empty)
    assert error_of(list, api.detect(trained.best, ["in"], draw="in")).code == "exists"
    assert error_of(list, api.detect(trained.best, ["in/a"], draw="in/b")).code == "exists"
    assert [len(list(api.detect(trained.best, ["in"], draw="in/drawn"))) for _ in range(2)] == [2, 2]
    assert error_of(list, api.detect(trained.best, ["in/bad.jpg"])).code == "bad-image"


def test_detect_on_video(trained, record):
    writer = cv2.VideoWriter("v.avi", cv2.VideoWriter.fourcc(*"MJPG"), 10, (192, 192))
    for _ in range(11):
        writer.write(images.decode(record.picture)[..., ::-1].copy())
    writer.release()
    frames = list(api.detect(trained.best, ["v.avi"], threshold=0.3, draw="drawn"))
    assert [frame.frame for frame in frames if frame.detections] == list(range(11))
    assert cv2.VideoCapture("drawn/v.avi.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 11


def test_reaching_the_cap_is_reported(trained, record, caplog):
    Path("a.png").write_bytes(images.encode(images.decode(record.picture), ".png"))
    (result,) = api.detect(trained.best, ["a.png"], "detect.keep_top_k=1", "detect.nms_threshold=1", threshold=0.01)
    assert len(result.detections) == 1
    assert "detect.keep_top_k" in caplog.text


def test_bench(trained):
    times = json.loads(ssdc("bench", trained.best, "--json").stdout)
    assert times["total_ms"] > times["network_ms"] > 0 < min(times["preprocess_ms"], times["postprocess_ms"])


def test_doctor():
    findings = {finding["name"]: finding for finding in json.loads(ssdc("doctor", "--json").stdout)}
    for name in ("mxnet", "torch", "openvino", "optuna", "ray"):
        assert findings[name]["works"] == installed(name) == (not findings[name]["remedy"])


@pytest.mark.parametrize(
    ("change", "code"),
    [({"format_version": "99"}, "newer-model"), ({"network": "{}"}, "bad-model"), ({"classes": "["}, "bad-model")],
)
def test_a_model_that_cannot_be_read_is_named(trained, change, code):
    with safe_open(trained.best, "numpy") as file:
        save_file(load_file(trained.best), "m.safetensors", file.metadata() | change)
    error = error_of(api.load, "m.safetensors")
    assert (error.code, error.where) == (code, "m.safetensors")


@needs("mxnet", "torch", "onnx")
def test_the_manuals_python_runs_and_changes_no_global_state():
    before = Path.cwd(), list(logging.root.handlers), logging.root.level
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL))
    exec(code, names := {})
    assert names["logits"].shape == (2, len(names["network"].anchors), 21)
    assert (Path.cwd(), logging.root.handlers, logging.root.level) == before


def test_the_manuals_network_compiles():
    code = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/network.md").read_text(), re.DOTALL)
    for index, text in enumerate(code[:2]):
        Path(f"{index}.yaml").write_text(text)
        assert api.compile(f"network={index}.yaml").to_json()["levels"]


def test_the_manual_names_every_key():
    def keys(cls):
        for name, hint in field_types(cls).items():
            yield name
            yield from keys(hint) if hasattr(hint, "__dataclass_fields__") else ()

    words = set(re.findall(r"\w+", "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))))
    assert set(keys(Settings)) <= words
