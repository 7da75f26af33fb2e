"""The default training step beside a busy program: leaving that program its core, and keeping every thread."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager

from benchmarks.measuring import THREADS, compared, module
from benchmarks.step import trainer_for

WORDS = (
    *("dataset=shapes", "dataset.train_images=64", "dataset.val_images=4", "network.pretrained=null"),
    *("augment.window.size=128", "augment.window.per_image=3", "train.batch_size=16"),
)
STEPS = 12  # in an epoch of the above


@contextmanager
def busy_program():
    program = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        yield
    finally:
        program.kill()
        program.wait()


def time_a_step(backend, threads):
    """In milliseconds, after an epoch to settle in."""
    os.environ.pop("OMP_NUM_THREADS", None)  # it would fix the number of threads
    trainer = trainer_for(*WORDS, f"backend={backend}", f"threads={threads}")
    trainer.train_epoch(1)
    start = time.perf_counter()
    trainer.train_epoch(2)
    return 1000 * (time.perf_counter() - start) / STEPS


def measure(places):
    for backend in ("mxnet", "torch"):
        alone = module("contention", backend, "null").json()
        with busy_program():  # it starts here, since training counts its own children as itself
            yielding, fixed = (module("contention", backend, threads).json() for threads in ("null", THREADS))
        what = f"A step on {backend} beside a busy program"
        yield compared(f"{what}, against threads={THREADS}", yielding, fixed, "ms")
        yield compared(f"{what}, against alone", yielding, alone, "ms")


if __name__ == "__main__":
    print(json.dumps(time_a_step(*sys.argv[1:])))
