"""Our MXNet training step against the classic loop: the same network, batch and augmentation, and 20 classes."""

import json
import math
import sys
import time

from benchmarks.generated import coco_folder
from benchmarks.measuring import SSDC, compared, module, run
from ssdc.backends.choose import choose
from ssdc.config.load import Request
from ssdc.model.file import Progress
from ssdc.prepare import setup
from ssdc.train.loop import Start, Trainer
from ssdc.train.team import Team

CASES = {"mobilenet": (16, 8), "vgg16_reduced": (8, 2)}  # batch and steps


def trainer_for(*words):
    settings = Request(words).settings()
    chosen, dataset = choose(settings), setup.load_dataset(settings)
    return Trainer(Start(setup.first_model(settings, dataset, None), Progress(), dataset, chosen, Team(chosen.devices)))


def ours(network, root, batch):
    words = ["recipe=mxnet_ssd", "network.pretrained=null", "dataset.holdout=0", "train.lr=1e-6", "train.cache_mb=0"]
    trainer = trainer_for(f"network={network}", f"dataset.root={root}", f"train.batch_size={batch}", *words)
    trainer.train_epoch(1)
    start = time.perf_counter()
    trainer.train_epoch(2)
    trainer.learner.weights()
    return {"rate": math.prod(CASES[network]) / (time.perf_counter() - start)}


def measure(places):
    for network, (batch, steps) in CASES.items():
        root = coco_folder(places.out / f"step-{network}", batch * steps, classes=20, boxes=3)
        packed, compiled = root.with_name(f"{root.name}-rec"), root.with_name(f"{root.name}-symbol")
        if not packed.exists():
            run(*SSDC, "data", "convert", f"dataset.root={root}", "--to", "rec", "--out", packed)
        run(*SSDC, "compile", f"network={network}", f"out={compiled}", "overwrite=true")
        own = module("step", network, root, batch)
        peer = module("peers.classic", "train", compiled / "train-symbol.json", packed / "train.rec", batch, steps)
        yield compared(
            f"`{network}`, batch {batch}", own.json()["rate"], peer.json()["rate"], "images/s", higher_is_better=True
        )
        yield compared(f"`{network}`, peak memory", own.peak_mb, peer.peak_mb, "MB")


if __name__ == "__main__":
    print(json.dumps(ours(*sys.argv[1:])))
