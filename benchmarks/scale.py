"""Each command's time and peak memory on extreme inputs. `tiny` keeps the network from hiding the rest."""

import json
import sys
import time
from pathlib import Path

from benchmarks.generated import coco_folder
from benchmarks.measuring import SSDC, Row, module, run
from ssdc import api

CASES = {  # how to generate the data, and the input size
    "10 images, 1 class, 1 box": ({"images": 10, "classes": 1, "boxes": 1}, 128),
    "20,000 images": ({"images": 20_000, "size": (240, 320)}, 128),
    "200 images, 200 classes": ({"images": 200, "classes": 200}, 128),
    "100 images, 500 boxes each": ({"images": 100, "boxes": 500}, 320),
    "50 photographs of 12 megapixels": ({"images": 50, "size": (3000, 4000)}, 128),
    "50 images at input 1024": ({"images": 50}, 1024),
}


def jobs(root, side):
    """Each job as a command and as a call."""
    words, out = [f"dataset.root={root}", "network=tiny", f"data_shape={side}"], root.with_name(f"{root.name}-run")
    training = [*words, "train.epochs=1", f"out={out}", "overwrite=true"]
    model, images = out / "last.safetensors", root / "images"
    return {
        "check": (["data", "check", *words], lambda: api.check_data(*words)),
        "inspect": (["inspect", *words], lambda: api.inspect(*words).to_json()),
        "one epoch": (["train", *training], lambda: api.train(*training)),
        "eval": (["eval", model], lambda: api.evaluate(model)),
        "detect": (["detect", model, images, "--json"], lambda: list(api.detect(model, [images]))),
        "export": (["export", model], lambda: api.export(model)),
    }


def row(what, seconds, peak_mb):
    times = ", ".join(f"{name} {value:.1f} s" for name, value in seconds.items())
    return Row(what, f"{times}; peak {peak_mb:,.0f} MB")


def measure(places):
    for index, (what, (data, side)) in enumerate(CASES.items()):
        root = coco_folder(places.out / f"scale{index}", **data)
        ran = {name: run(*SSDC, *command) for name, (command, _) in jobs(root, side).items()}
        yield row(what, {name: each.seconds for name, each in ran.items()}, max(each.peak_mb for each in ran.values()))
        called = module("scale", root, side)
        yield row("The same from Python", called.json(), called.peak_mb)


def timed(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


if __name__ == "__main__":
    print(json.dumps({name: timed(call) for name, (_, call) in jobs(Path(sys.argv[1]), sys.argv[2]).items()}))
