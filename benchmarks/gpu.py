"""SSD300 beside torchvision's ssd300_vgg16, at one batch size. Both train in bfloat16 and detect in float32.

python -m benchmarks.gpu [--batch 32] [--steps 40] [--device gpu] [--compile]
"""

import argparse
import gc
import itertools
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from torchvision import tv_tensors
from torchvision.io import decode_image
from torchvision.models.detection import ssd300_vgg16
from torchvision.transforms import v2

from benchmarks.generated import coco_folder
from benchmarks.measuring import THREADS, compared
from benchmarks.step import trainer_for
from ssdc.backends.choose import choose
from ssdc.data.loader import Loader
from ssdc.loss.multibox import MultiboxLoss
from ssdc.model.detector import Detector
from ssdc.prepare.setup import load_dataset

CLASSES = 20


def finish():
    if torch.cuda.is_available():
        torch.cuda.synchronize()


def rate(work, images, repeats):
    """Images a second, after a warm-up."""
    for _ in range(min(repeats, 6)):
        work()
    finish()
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    finish()
    return images * repeats / (time.perf_counter() - start)


def peak_mb():
    if not torch.cuda.is_available():
        return float("nan")
    peak = torch.cuda.max_memory_allocated() / 2**20
    torch.cuda.reset_peak_memory_stats()
    return peak


def ours(root, options):
    trainer = trainer_for(
        *("network=vgg16_reduced", "network.pretrained=null", "recipe=caffe", "backend=torch", "train.initializer=he"),
        *(f"dataset.root={root}", "dataset.holdout=0", "train.cache_mb=0", "train.lr=1e-7", "train.precision=bfloat16"),
        *(f"device={options.device}", f"train.batch_size={options.batch}", f"train.compile={options.compile}"),
        "input={mean:0.45,std:0.25}",
    )
    model, learner, steps = trainer.model, trainer.learner, itertools.count(1)
    loss = MultiboxLoss.of(model.graph, model.settings.loss)
    batch = next(Loader(load_dataset(model.settings), model.settings, options.batch).epoch(1, loss.prepare))
    step = rate(
        lambda: learner.update(1e-7, learner.backpropagate(batch.images, batch.prepared), next(steps)),
        options.batch,
        options.steps,
    )
    memory = peak_mb()
    loop = rate(lambda: trainer.train_epoch(1), options.batch * options.steps, 1)
    detector = Detector.of(model, choose(model.settings))
    _, view = detector.cutter.transform.for_testing(lambda _: batch.images[0], model.settings.size)
    inference = rate(
        lambda: detector.postprocess(detector.predict(batch.images), [view] * options.batch),
        options.batch,
        1 + options.steps // 8,
    )
    return step, loop, inference, memory


class Photographs(torch.utils.data.Dataset):
    """With the augmentation of torchvision's own SSD recipe."""

    def __init__(self, root):
        self.root, self.labels = root, {}
        for annotation in json.loads((root / "train.json").read_text())["annotations"]:
            x, y, width, height = annotation["bbox"]
            self.labels.setdefault(annotation["image_id"], []).append(
                [x, y, x + width, y + height, annotation["category_id"] + 1]
            )
        steps = [v2.RandomPhotometricDistort(), v2.RandomZoomOut(), v2.RandomIoUCrop(), v2.RandomHorizontalFlip()]
        self.transform = v2.Compose(
            [*steps, v2.SanitizeBoundingBoxes(), v2.ToDtype(torch.float32, scale=True), v2.ToPureTensor()]
        )

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        image, rows = (
            tv_tensors.Image(decode_image(str(self.root / f"images/{index}.jpg"))),
            torch.tensor(self.labels[index]),
        )
        boxes = tv_tensors.BoundingBoxes(rows[:, :4], format="XYXY", canvas_size=image.shape[1:])
        return self.transform(image, {"boxes": boxes, "labels": rows[:, 4].long()})


def theirs(root, options):
    device = "cuda" if options.device == "gpu" else "cpu"
    model = ssd300_vgg16(weights=None, weights_backbone=None, num_classes=CLASSES + 1).to(device).requires_grad_(True)
    for head in model.head.classification_head.module_list:  # like ours, it should find little at first
        head.weight.data *= 1e-3
        head.bias.data.view(-1, CLASSES + 1)[:, 0] = np.log(99 * CLASSES)
    optimizer = torch.optim.SGD(model.parameters(), 1e-7, momentum=0.9, weight_decay=0.0005)
    loader = torch.utils.data.DataLoader(
        Photographs(root),
        options.batch,
        num_workers=THREADS,
        collate_fn=list,
        persistent_workers=True,
        pin_memory=device == "cuda",
    )

    def moved(batch):
        return [image.to(device, non_blocking=True) for image, _ in batch], [
            {k: v.to(device) for k, v in target.items()} for _, target in batch
        ]

    def train(images, targets):
        with torch.autocast(device, torch.bfloat16):
            loss = sum(model(images, targets).values())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    images, targets = moved(next(iter(loader)))
    step = rate(lambda: train(images, targets), options.batch, options.steps)
    memory = peak_mb()
    loop = rate(lambda: [train(*moved(batch)) for batch in loader], options.batch * options.steps, 1)
    with torch.inference_mode():  # TF32 is off for both, since starting our backend has turned it off
        inference = rate(lambda: model.eval()(images), options.batch, 1 + options.steps // 8)
    return step, loop, inference, memory


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--device", choices=["gpu", "cpu"], default="gpu")
    parser.add_argument("--compile", action="store_true", help="with torch.compile, as long runs have it")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = coco_folder(Path(scratch), options.batch * options.steps, CLASSES, boxes=3, size=(375, 500))
        own = ours(root, options)
        gc.collect()
        peak_mb()
        peer = theirs(root, options)
    for what, *figures in zip(
        ("The step alone", "The loop with data", "Batch inference", "Peak memory"), own, peer, strict=True
    ):
        is_rate = what != "Peak memory"
        print(" | ".join(compared(what, *figures, "images/s" if is_rate else "MB", higher_is_better=is_rate)))
