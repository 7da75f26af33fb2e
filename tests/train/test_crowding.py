"""Training leaves to other programs the cores that they use."""

import itertools
import logging
import subprocess
import sys

import pytest
from helpers import BACKENDS

from ssdc import host
from ssdc.train import crowding


class Threads:
    def __init__(self, count):
        self.count = count

    def count_threads(self):
        return self.count

    def use_threads(self, threads):
        self.count = threads


def threads_in_steps(monkeypatch, loads, threads=8, cores=8, may_yield=True):
    """The threads after each step, where others kept `loads` cores busy, and those after the epoch."""
    seconds = crowding.SECONDS_BETWEEN_LOOKS
    used = itertools.accumulate(loads, initial=0)
    usages = (crowding.Usage(seconds * step - 1e9, seconds * total) for step, total in enumerate(used))
    monkeypatch.setattr(crowding, "measure_usage", lambda: next(usages))
    monkeypatch.setattr(host, "allowed_cores", lambda: range(cores))
    backend, seen = Threads(threads), []
    watcher = crowding.Crowding(backend, may_yield)
    with watcher.stepping():
        for _ in loads:
            watcher.note_step()
            seen.append(backend.count)
    return seen, backend.count


def test_threads_follow_the_free_cores_down_to_half(monkeypatch, caplog):
    with caplog.at_level(logging.INFO, "ssdc"):
        assert threads_in_steps(monkeypatch, [0.3, 0.7, 2.1, 0, 7]) == ([8, 7, 6, 8, 4], 8)
    assert caplog.text.count("threads=8") == 1


def test_a_container_ignores_load_on_cores_that_it_does_not_need(monkeypatch):
    assert threads_in_steps(monkeypatch, [30, 63], threads=2, cores=64) == ([2, 1], 2)


def test_a_thread_count_of_the_users_stands(monkeypatch):
    assert threads_in_steps(monkeypatch, [5], may_yield=False) == ([8], 8)


@pytest.mark.parametrize("name", BACKENDS)
def test_steps_on_changing_threads_learn_the_same(name):
    script = f"""
import itertools, os
os.environ.pop("OMP_NUM_THREADS", None)
from ssdc import api, host
from ssdc.train import crowding
host.cores = lambda: 2
crowding.SECONDS_BETWEEN_LOOKS = 0
words = ("network=tiny", "dataset=shapes", "data_shape=64", "dataset.train_images=32", "dataset.val_images=2")
for pattern in ([2], [1, 1, 2]):
    counts = itertools.cycle(pattern)
    crowding.Crowding._count_free_cores = lambda self: next(counts)
    print(api.train(*words, "train.epochs=2", "train.optimizer=sgd", "backend={name}").history[-1]["loss"])
"""
    steady, changing = map(float, subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert changing == pytest.approx(steady, rel=1e-3)
