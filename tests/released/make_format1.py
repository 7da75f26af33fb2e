"""How `format1/` was made. Run it in an empty folder, with ssdc 0.1.0 (commit b882026) on the path, and no later one.

The run is stopped one epoch before its end. `expected.json` and `resumed.safetensors` hold what that ssdc gave for it.
"""

import json
import shutil
import tempfile
from pathlib import Path
from unittest import mock

from PIL import Image
from safetensors.numpy import save_file

from ssdc import api
from ssdc.data import images
from ssdc.model import file
from ssdc.train import folder

EPOCHS = 40
WORDS = (
    "network=tiny",
    "dataset=shapes",
    "data_shape=64",
    "dataset.train_images=96",
    "dataset.val_images=16",
    "network.backbone.stage1.filters=6",
    "network.backbone.stage2.filters=8",
    "network.backbone.stage3.filters=8",
    "network.backbone.stage4.filters=8",
    "network.backbone.stage5.filters=8",
    "train.lr=0.02",
    "train.precision=float32",
    "train.eval_every=13",
    f"train.epochs={EPOCHS}",
)


def save_and_keep_a_copy(place, model, progress, save_epoch=folder.save_epoch):
    save_epoch(place, model, progress)
    if len(progress.history) == EPOCHS - 1:
        shutil.copytree(place, "run", ignore=shutil.ignore_patterns(".*"))


with tempfile.TemporaryDirectory() as scratch:
    with mock.patch.object(folder, "save_epoch", save_and_keep_a_copy):
        api.train(*WORDS, f"out={scratch}/whole")
    resumed = api.train(f"resume={shutil.copytree('run', f'{scratch}/resumed')}")
    save_file(file.load(resumed.folder / "last.safetensors").weights, "resumed.safetensors")

api.export("run/best.safetensors", out="model.onnx")
api.export("run/best.safetensors", out="raw.onnx", raw=True)
evaluation = api.evaluate("run/best.safetensors")
busiest = max(evaluation.records, key=lambda record: len(record.labels))
Image.fromarray(images.decode(busiest.picture)).resize((112, 96)).save("shapes.png")
(result,) = api.detect("run/best.safetensors", ["shapes.png"], threshold=0.15)
expected = {"detections": result.to_json()["detections"], "map": evaluation.map, "resumed": resumed.history[-1]}
Path("expected.json").write_text(json.dumps(expected, indent=1) + "\n")
