"""Time commands and functions in turns, so that a noisy machine disturbs all of them alike."""

import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ssdc import host

ROOT = Path(__file__).parents[1]
SSDC = [sys.executable, "-m", "ssdc"]
THREADS = host.cores()


@dataclass(frozen=True)
class Places:
    data: Path  # holds aquarium/, safety/, bccd/ and raccoon/
    out: Path
    gluoncv_python: Path | None
    gluoncv_epochs: int
    yolo_python: Path | None

    @property
    def bccd(self):
        return [f"dataset.root={self.data / 'bccd'}", "dataset.train=trainval", "dataset.val=test"]

    def train(self, name, *words):
        """The last model of a run, and what the run cost. Benchmarks share runs, so a finished one is not repeated."""
        folder, cost = self.out / name, self.out / f"{name}.json"
        if not cost.exists():
            ran = run(*SSDC, "train", *words, f"out={folder}", "overwrite=true")
            cost.write_text(json.dumps({"seconds": ran.seconds, "cpu": ran.cpu_seconds}))
        return folder / "last.safetensors", json.loads(cost.read_text())


class Row(NamedTuple):
    what: str
    ours: str
    peer: str = ""
    ratio: str = ""


class Ran(NamedTuple):
    seconds: float
    peak_mb: float
    output: str
    cpu_seconds: float

    def json(self):
        return json.loads(self.output.splitlines()[-1])


def run(*command):
    environment = os.environ | {"OMP_NUM_THREADS": str(THREADS), "PYTHONPATH": str(ROOT)}
    with tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, stderr=errors, text=True, env=environment
        )
        output = process.stdout.read()
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} failed:\n{errors.read()[-3000:]}")
    return Ran(seconds, usage.ru_maxrss / 1024, output, usage.ru_utime + usage.ru_stime)


def module(name, *arguments):
    return run(sys.executable, "-m", f"benchmarks.{name}", *arguments)


def in_turns(contenders, rounds):
    """The median of what each function returns."""
    results = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            results[name].append(contender())
    return {name: statistics.median(values) for name, values in results.items()}


def compared(what, ours, peer, unit, higher_is_better=False):
    ratio = ours / peer if higher_is_better else peer / ours
    return Row(what, f"{ours:,.4g} {unit}", f"{peer:,.4g} {unit}", f"{ratio:.2f}x")


def write_table(name, places):
    lines = [f"## {name}", "", "| What | ssdc | Peer | Ratio |", "| --- | --- | --- | --- |"]
    print("\n".join(lines), flush=True)
    for row in importlib.import_module(f"benchmarks.{name}").measure(places):
        lines.append(f"| {' | '.join(row)} |")
        print(lines[-1], flush=True)
    (places.out / f"{name}.md").write_text("\n".join(lines) + "\n")
