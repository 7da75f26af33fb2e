"""CPU time an image with SSD300's augmentation and no cache, against ImageDetRecordIter."""

import itertools
import time

from benchmarks.generated import coco_folder
from benchmarks.measuring import SSDC, Row, compared, in_turns, module, run
from ssdc.config.load import Request
from ssdc.data.loader import Loader
from ssdc.prepare.setup import load_dataset


def ours(root, count):
    words = ["augment=ssd300", "data_shape=300", "train.cache_mb=0", "dataset.holdout=0"]
    settings = Request([f"dataset.root={root}", *words, "train.workers=0"]).settings()
    loader = Loader(load_dataset(settings), settings, batch_size=1)
    start = time.process_time()
    for _ in itertools.islice(itertools.chain.from_iterable(loader.epoch(n, len) for n in itertools.count()), count):
        pass
    return 1000 * (time.process_time() - start) / count


def measure(places):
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
