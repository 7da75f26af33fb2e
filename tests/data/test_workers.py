"""The loader's worker processes, and the cache that they share."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, compiled, error_of, settings_of
from PIL import Image

from ssdc import host, processes
from ssdc.data import dataset, images, sampling
from ssdc.data.cache import Allotter, ImageCache, SharedCache
from ssdc.data.loader import Loader
from ssdc.data.records import Picture
from ssdc.data.workers import Reply
from ssdc.loss.multibox import MultiboxLoss

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
UNGUARDED_SCRIPT = f"""
import itertools, sys
from ssdc.config.load import Request
from ssdc.data import dataset
from ssdc.data.loader import Loader

settings = Request([*{QUICK}, "train.workers=2"]).settings()
loader = Loader(dataset.load(settings.dataset, 0), settings, batch_size=4)
list(loader.epoch(1, len))
try:
    print("running", flush=True)
    for epoch in itertools.count(2):
        list(loader.epoch(epoch, len))
except KeyboardInterrupt:
    sys.exit(130)
"""


def loader_of(*words, data=None):
    settings = settings_of(*QUICK, *words)
    return Loader(data or dataset.load(settings.dataset, 0), settings, batch_size=8)


def children_of(pid):
    listed = (path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    return {int(child) for text in listed for child in text.split()}


def is_running(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


@pytest.fixture
def started(monkeypatch):
    """The worker processes, as they start."""
    workers, start = [], processes.start_worker

    def start_and_note(*arguments):
        workers.append(start(*arguments))
        return workers[-1]

    monkeypatch.setattr(processes, "start_worker", start_and_note)
    return workers


@pytest.fixture
def on_disk(tmp_path):
    data = dataset.load(settings_of(*QUICK).dataset, 0)
    records = data.splits["train"].records
    for index, record in enumerate(records):
        Image.fromarray(images.decode(record.picture)).save(path := tmp_path / f"{index}.bmp")
        records[index] = replace(record, picture=Picture(path))
    return data


def test_workers_give_the_same_batches_for_every_epoch_and_end_with_the_loader(started):
    words = ("augment=ssd300", "augment.mosaic.prob=0.3", "train.cache_mb=1")
    network = compiled(*QUICK, "num_classes=4")
    prepare = MultiboxLoss.of(network.graph, network.settings.loss).prepare
    here, apart = loader_of(*words, "train.workers=0"), loader_of(*words, "train.workers=2")
    next(apart.epoch(9, prepare))  # an epoch that is given up leaves nothing behind for the next
    for epoch in (1, 2):
        # All are taken before any is looked at, so a later one must not be written over an earlier one.
        for expected, batch in list(zip(here.epoch(epoch, prepare), apart.epoch(epoch, prepare), strict=True)):
            np.testing.assert_array_equal(batch.images, expected.images)
            np.testing.assert_equal(tuple(batch.prepared.arrays), tuple(expected.prepared.arrays))
            assert [record.labels for record in batch.records] == [record.labels for record in expected.records]
    assert [worker.poll() for worker in started] == [None, None]
    del apart
    assert all(worker.wait(30) for worker in started)


def test_what_one_worker_decoded_serves_all(on_disk, tmp_path):
    loader = loader_of("augment=none", "train.workers=2", data=on_disk)
    list(loader.epoch(1, len))
    for path in tmp_path.glob("*.bmp"):
        path.unlink()
    assert [batch.prepared for epoch in (2, 3) for batch in loader.epoch(epoch, len)] == [8] * 6


def test_a_bad_image_and_a_lost_worker_are_plain_errors(on_disk, tmp_path, started):
    loader = loader_of("device=gpu", "train.workers=1", data=on_disk)
    (tmp_path / "5.bmp").write_text("no image")
    error = error_of(list, loader.epoch(1, len))
    assert (error.code, Path(error.where).name) == ("bad-image", "5.bmp")
    started[0].kill()
    assert error_of(list, loader.epoch(2, len)).code == "lost-worker"


def test_the_shared_cache_and_the_parents_keep_to_one_budget(on_disk):
    records, own = on_disk.splits["train"].records, ImageCache(1)
    own.decode(records[0].picture, 1)
    shared = SharedCache(records, 2**20)
    reserve = Allotter(shared, own).reserve
    for _ in range(2):
        decoded = [shared.decode(reserve, index, record.picture, 1) for index, record in enumerate(records)]
    assert sum(np.shares_memory(pixels, shared.pixels.bytes) for pixels in decoded) == 2**20 // (192 * 192 * 3) - 1
    np.testing.assert_equal(decoded, [images.decode(record.picture) for record in records])


@pytest.mark.parametrize("tray_bytes", [1, 50_000, 200_000])
def test_arrays_arrive_whether_or_not_the_tray_holds_them(tray_bytes):
    rng, tray = np.random.default_rng(0), np.zeros(tray_bytes, np.uint8)
    arrays = [rng.integers(9, size=5001, dtype=np.uint8), rng.random((100, 100)).T, rng.random(5000)[::2], np.ones(3)]
    arrived = Reply.pack(arrays, tray).unpack(tray)
    tray[:] = 0
    np.testing.assert_equal(arrived, arrays)
    assert all(array.flags.writeable for array in arrived)


@on_linux
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_a_script_needs_no_guard_and_leaves_nothing_however_it_ends(tmp_path, ending):
    (script := tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    (scratch := tmp_path / "scratch").mkdir()
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = os.environ | {"TMPDIR": str(scratch)}
    # A shell's background jobs inherit a deafness to Ctrl-C.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    parent = subprocess.Popen([sys.executable, script], env=environment, process_group=0, **streams)
    signal.signal(signal.SIGINT, before)
    assert parent.stdout.readline() == "running\n"
    workers = children_of(parent.pid)
    os.killpg(parent.pid, getattr(signal, ending))  # as a terminal does
    assert parent.communicate(timeout=60) == ("", "")
    deadline = time.monotonic() + 30
    while any(map(is_running, workers)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert len(workers) == 2
    assert not any(map(is_running, workers))
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("cores", "words", "environment", "workers", "uses_processes"),
    [
        (2, [], {}, 1, False),
        (16, [], {}, 4, True),
        (16, ["device=gpu"], {}, 15, True),
        (16, ["device=gpu"], {"OMP_NUM_THREADS": "1", "LOCAL_WORLD_SIZE": "2"}, 7, True),  # as torchrun sets them
        (16, ["device=gpu", "threads=4"], {}, 3, True),
        (16, ["device=gpu", "train.workers=0"], {}, 0, False),
    ],
)
def test_the_workers_follow_the_machine(monkeypatch, cores, words, environment, workers, uses_processes):
    monkeypatch.setattr(host, "cores", lambda: cores)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with host.environment(**environment):
        loader = loader_of(*words)
    assert (loader.workers, loader.uses_processes) == (workers, uses_processes)


def test_pools_that_the_cache_cannot_hold_are_left_to_threads(monkeypatch):
    monkeypatch.setattr(sampling, "PIXELS_THAT_MIX_FREELY", 0)
    words = ("train.workers=2", "augment.window.size=32", "augment.window.per_image=32")
    assert loader_of(*words).uses_processes
    assert not loader_of(*words, "train.cache_mb=1").uses_processes
