"""The default network and the newer features on large inputs, by command and from Python."""

import json
import sys
import time
from pathlib import Path

from benchmarks.generated import coco_folder
from benchmarks.measuring import SSDC, Row, module, run
from ssdc import api

FIRST_STEPS = ("train.iterations=20", "backend=torch", "overwrite=true")
SIZE = (240, 320)


def list_jobs(out):
    """Each job as a command and as a call. The later ones use the model of 200 classes."""
    many_images = f"dataset.root={coco_folder(out / 'many-images', 20_000, size=SIZE)}"
    classes = coco_folder(out / "many-classes", 400, classes=200, size=SIZE)
    huge = coco_folder(out / "huge", 1, size=(10_000, 10_000)) / "images"
    photos = coco_folder(out / "unseen", 400, size=(300, 400)) / "images"
    model = out / "many-classes-run/last.safetensors"

    def training(data, folder, *words):
        words = (data, *FIRST_STEPS, f"out={out / folder}", *words)
        return ["train", *words], lambda: api.train(*words)

    return {
        "The plan for 20,000 images": (["inspect", many_images], lambda: api.inspect(many_images).to_json()),
        "20 steps on them": training(many_images, "many-images-run", "dataset.holdout=0"),
        "20 steps on 200 classes": training(f"dataset.root={classes}", "many-classes-run"),
        "A report on 200 classes": (
            ["eval", model, "--report", out / "report.html", "overwrite=true"],
            lambda: api.evaluate(model, "overwrite=true", report=out / "report.html"),
        ),
        "Picking 50 of 400 images to label": (
            ["label", model, photos, "--pick", 50, "--to", "coco", "--out", out / "labelled", "overwrite=true"],
            lambda: api.label(model, [photos], "overwrite=true", pick=50, to="coco", out=out / "labelled"),
        ),
        "10,000 x 10,000 pixels in tiles": (
            ["detect", model, huge, "--tiles", "--json"],
            lambda: list(api.detect(model, [huge], tiles=True)),
        ),
    }


def measure(places):
    for what, (command, _) in list_jobs(places.out).items():
        ran, called = run(*SSDC, *command), module("large", places.out, what)
        seconds = f"{ran.seconds:.1f} s, and {called.json():.1f} s from Python"
        yield Row(what, f"{seconds}; peak {max(ran.peak_mb, called.peak_mb):,.0f} MB")


if __name__ == "__main__":
    _, call = list_jobs(Path(sys.argv[1]))[sys.argv[2]]
    start = time.perf_counter()
    call()
    print(json.dumps(time.perf_counter() - start))
