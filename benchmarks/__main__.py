"""Run benchmarks, and write their tables and the plot of mAP against time."""

import argparse
import multiprocessing
from pathlib import Path

from benchmarks.measuring import ROOT, Places, write_table

NAMES = (
    "startup",
    "suite",
    "latency",
    "tiles",
    "video",
    "accuracy",
    "inference",
    "step",
    "contention",
    "loader",
    "sweeps",
    "scale",
    "large",
    "labelling",
    "report",
)

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of {', '.join(NAMES)}; all by default")
parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data", help="the folder of the four datasets")
parser.add_argument("--gluoncv-python", type=Path, help="the Python of an environment that has GluonCV")
parser.add_argument("--gluoncv-epochs", type=int, default=30, help="the length of its schedule")
parser.add_argument("--yolo-python", type=Path, help="the Python of an environment that has Ultralytics")
parser.add_argument("--out", type=Path, default=ROOT / "runs/benchmarks")
arguments = parser.parse_args()
places = Places(
    arguments.data.absolute(),
    arguments.out.absolute(),
    arguments.gluoncv_python,
    arguments.gluoncv_epochs,
    arguments.yolo_python,
)
places.out.mkdir(parents=True, exist_ok=True)

for name in arguments.names or NAMES:
    # A child's peak memory starts at its parent's, so no benchmark may leave anything in the next one's process.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(write_table, (name, places))
tables = [path.read_text() for name in NAMES if (path := places.out / f"{name}.md").exists()]
(places.out / "results.md").write_text("\n".join(tables))
