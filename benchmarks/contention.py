"""The default training step alone and beside a busy program, with ssdc's brief spinning and with OpenMP's own."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext

from benchmarks.measuring import compared, in_turns, module
from benchmarks.step import trainer_for
from ssdc import host

OPENMPS_OWN = {"GOMP_SPINCOUNT": "300000", "KMP_BLOCKTIME": "200"}
WORDS = (
    *("dataset=shapes", "dataset.train_images=64", "dataset.val_images=4", "network.pretrained=null"),
    *("augment.window.size=128", "augment.window.per_image=2", "train.batch_size=16"),
)
STEPS = 8  # in an epoch of the above


def time_a_step(backend):
    trainer = trainer_for(*WORDS, f"backend={backend}")
    trainer.train_epoch(1)
    start = time.perf_counter()
    trainer.train_epoch(2)
    trainer.learner.weights()
    return {"ms": 1000 * (time.perf_counter() - start) / STEPS}


@contextmanager
def busy_program():
    program = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        yield
    finally:
        program.kill()
        program.wait()


def measure(places):
    def step(backend, variables):
        with host.environment(**variables):
            return module("contention", backend).json()["ms"]

    for backend in ("mxnet", "torch"):
        contenders = {"ours": lambda name=backend: step(name, {}), "own": lambda name=backend: step(name, OPENMPS_OWN)}
        for where, company in (("alone", nullcontext), ("beside a busy program", busy_program)):
            with company():
                yield compared(f"A step on {backend}, {where}", *in_turns(contenders, 3).values(), "ms")


if __name__ == "__main__":
    print(json.dumps(time_a_step(sys.argv[1])))
