"""Each command's time and peak memory on extreme inputs. `tiny` keeps the network from hiding the rest."""

import sys

from benchmarks.generated import coco_folder
from benchmarks.measuring import SSDC, Row, run

CASES = {  # how to generate the data, and overrides
    "10 images, 1 class, 1 box": ({"images": 10, "classes": 1, "boxes": 1}, []),
    "20,000 images": ({"images": 20_000, "size": (240, 320)}, []),
    "200 images, 200 classes": ({"images": 200, "classes": 200}, []),
    "100 images, 500 boxes each": ({"images": 100, "boxes": 500}, ["data_shape=320"]),
    "50 photographs of 12 megapixels": ({"images": 50, "size": (3000, 4000)}, []),
    "50 images at input 1024": ({"images": 50}, ["data_shape=1024"]),
}
FROM_PYTHON = """
import sys, pathlib; from ssdc import api
detector = api.load(sys.argv[1])
for path in sorted(pathlib.Path(sys.argv[2]).iterdir())[:200]: detector(path)
"""


def measure(places):
    for index, (what, (data, words)) in enumerate(CASES.items()):
        root, out = coco_folder(places.out / f"scale{index}", **data), places.out / f"scale{index}-run"
        words, model = [f"dataset.root={root}", "network=tiny", *words], out / "last.safetensors"
        commands = {
            "check": [*SSDC, "data", "check", *words],
            "inspect": [*SSDC, "inspect", *words],
            "one epoch": [*SSDC, "train", *words, "train.epochs=1", f"out={out}", "overwrite=true"],
            "eval": [*SSDC, "eval", model],
            "detect": [*SSDC, "detect", model, root / "images", "--json"],
            "export": [*SSDC, "export", model],
            "Python, up to 200 calls": [sys.executable, "-c", FROM_PYTHON, model, root / "images"],
        }
        results = {name: run(*command) for name, command in commands.items()}
        times = ", ".join(f"{name} {result.seconds:.1f} s" for name, result in results.items())
        yield Row(what, f"{times}; peak {max(result.peak_mb for result in results.values()):,.0f} MB")
