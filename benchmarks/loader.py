"""How the loader scales with cores, and its CPU time an image against ImageDetRecordIter's.

`python -m benchmarks.loader WORKERS [KEY=VALUE...]` feeds a stand-in learner once, with any data and settings.
"""

import itertools
import json
import os
import sys
import time
from dataclasses import replace

from benchmarks.generated import coco_folder
from benchmarks.measuring import SSDC, THREADS, Row, compared, in_turns, module, run
from ssdc.config.load import Request
from ssdc.data.loader import Loader
from ssdc.loss.multibox import MultiboxLoss
from ssdc.passes.pipeline import compile_network
from ssdc.prepare.setup import compile_for, load_dataset, make_plan

BATCH = 16
SECONDS_TIMED = 5


def loader_for_a_gpu(workers, words):
    """The default recipe's loader, and the work that the loss gives it."""
    settings = Request([f"train.batch_size={BATCH}", *words]).settings()
    dataset = load_dataset(settings)
    settings = compile_for(make_plan(settings, dataset).settings, dataset).settings
    trained = settings
    if window := settings.augment.window_size:
        trained = replace(settings, network=replace(settings.network, octaves=1), data_shape=window)
    loss = MultiboxLoss.of(compile_network(trained, False).graph, settings.loss)
    settings = replace(settings, device=("gpu",), train=replace(settings.train, workers=workers))
    return Loader(dataset, settings, settings.train.batch_size), loss.prepare


def feed(workers, words):
    """Take batches as a learner would whose step takes no time, on as many cores as there are workers."""
    loader, prepare = loader_for_a_gpu(workers, words)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: max(1, workers)])
    for _ in loader.epoch(1, prepare):  # starts the workers and fills the cache
        pass
    images, epochs, began, cpu_before = 0, itertools.count(2), time.perf_counter(), time.process_time()
    while (seconds := time.perf_counter() - began) < SECONDS_TIMED:
        images += sum(len(batch.images) for batch in loader.epoch(next(epochs), prepare))
    # This counts every thread of the main process, and none of the workers' time.
    return {"rate": images / seconds, "serial_us": 1e6 * (time.process_time() - cpu_before) / images}


def measure_scaling(words):
    counts = [count for count in (1, 2, 4, 8, 16) if count <= THREADS]
    rates = in_turns({count: lambda count=count: module("loader", count, *words).json()["rate"] for count in counts}, 3)
    for count in counts[1:]:
        yield compared(f"Images from {count} cores, against one", rates[count], rates[1], "/s", higher_is_better=True)
    serial = module("loader", counts[-1], *words).json()["serial_us"]
    yield Row("The main process's time an image", f"{serial:.0f} µs", "", f"allows {1e6 / serial:,.0f} images/s")


def ours(root, count):
    words = ["augment=ssd300", "data_shape=300", "train.cache_mb=0", "dataset.holdout=0"]
    settings = Request([f"dataset.root={root}", *words, "train.workers=0"]).settings()
    loader = Loader(load_dataset(settings), settings, batch_size=1)
    start = time.process_time()
    for _ in itertools.islice(itertools.chain.from_iterable(loader.epoch(n, len) for n in itertools.count()), count):
        pass
    return 1000 * (time.process_time() - start) / count


def measure(places):
    yield from measure_scaling(places.bccd)

    photographs = coco_folder(places.out / "photographs", 10, size=(3000, 4000))
    for what, root, count in (("BCCD", places.data / "bccd", 600), ("12-megapixel photographs", photographs, 20)):
        packed = places.out / f"{root.name}-rec"
        if not packed.exists():
            run(*SSDC, "data", "convert", f"dataset.root={root}", "--to", "rec", "--out", packed)
        contenders = {
            "ours": lambda root=root, count=count: ours(root, count),
            "peer": lambda packed=packed, count=count: module(
                "peers.classic", "load", packed / "train.rec", count
            ).json()["ms"],
        }
        yield compared(f"{what}, CPU time an image", *in_turns(contenders, 3).values(), "ms")

    small, large = (
        run(*SSDC, "data", "check", f"dataset.root={coco_folder(places.out / f'coco{n}', n)}")
        for n in (10_000, 100_000)
    )
    figures = (f"{each.seconds:.1f} s, {each.peak_mb:.0f} MB" for each in (large, small))
    yield Row(
        "`data check` on 100,000 COCO images, against 10,000",
        *figures,
        f"{large.seconds / small.seconds:.1f} times as long",
    )


if __name__ == "__main__":
    print(json.dumps(feed(int(sys.argv[1]), sys.argv[2:])))
