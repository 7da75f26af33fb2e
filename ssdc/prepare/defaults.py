"""The settings that follow from the data's size and boxes when they are left unset."""

import logging
import math
import re
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from ssdc.config.settings import Detect, Settings, SettledTrain, Train
from ssdc.data.records import Dataset, Record
from ssdc.diagnostics import SsdcError, listing

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Start:
    """What suits one way of starting."""

    rates: dict[str, float]  # by optimiser
    backbone_rates: dict[str, float]  # as a share of that
    steps: int
    steps_per_class: int
    smallest_batch: int


FROM_NOTHING = Start(
    rates={"adamw": 0.004, "sgd": 0.01, "muon": 0.006},
    backbone_rates={"adamw": 1, "sgd": 1, "muon": 1},
    steps=1280,
    steps_per_class=320,
    smallest_batch=8,
)
FROM_WEIGHTS = Start(
    rates={"adamw": 0.0015, "sgd": 0.002, "muon": 0.003},
    backbone_rates={"adamw": 0.2, "sgd": 1, "muon": 0.3},  # new heads must move fast, and a trained backbone gently
    steps=640,
    steps_per_class=120,
    smallest_batch=4,
)
LARGEST_BATCH = 16
SMALLEST_SLICE = 4  # batch norm needs a few images in each part of a batch
STEPS_AN_EPOCH = 125  # a batch grows only while an epoch keeps this many
FEWEST_EPOCHS, MOST_EPOCHS = 8, 80
EVALUATION_SHARE = 0.25
LEAST_ZOOM, MOST_ZOOM = 0.2, 0.45
SMALLEST_ALPHABET = 10


def settle_training(settings: Settings, dataset: Dataset, from_weights: bool, devices: int) -> Settings:
    records = dataset.splits["train"].records
    start = FROM_WEIGHTS if from_weights else FROM_NOTHING
    batch_size = settings.train.batch_size or _choose_batch(settings.train, len(records), start, devices)
    train = _with_length(settings.train, math.ceil(len(records) / batch_size), len(dataset.classes), start)
    # An image costs about three times as much to train on as to evaluate.
    validation = len(dataset.splits["val"].records) if "val" in dataset.splits else 0
    backbone_rate = train.backbone_lr_mult
    train = replace(
        train,
        batch_size=batch_size,
        lr=train.lr or start.rates[train.optimizer],
        backbone_lr_mult=start.backbone_rates[train.optimizer] if backbone_rate is None else backbone_rate,
        eval_every=train.eval_every or max(1, math.ceil(validation / (3 * len(records)) / EVALUATION_SHARE)),
    )
    return replace(settings, train=train, detect=_with_caps(settings.detect, records))


def settle_augmentation(settings: Settings, dataset: Dataset) -> Settings:
    augment = settings.augment
    if augment.jitter and augment.jitter.zoom is None:
        augment = replace(augment, jitter=replace(augment.jitter, zoom=_zoom(dataset.splits["train"].records)))
    if augment.mirror == "auto":
        if handed := handed_classes(dataset.classes):
            log.info("Not mirroring the images, which could confuse %s; augment.mirror=true would", listing(handed))
        augment = replace(augment, mirror=not handed)
    return replace(settings, augment=augment)


def handed_classes(classes: list[str]) -> list[str]:
    """The classes whose names say that a mirror image is something else: left and right, and characters."""
    words = {name: re.findall("[A-Z]?[a-z]+|[A-Z]+", name) for name in classes}
    sided = [name for name in classes if {"left", "right"} & set(map(str.casefold, words[name]))]
    characters = [name for name in classes if len(name) == 1]
    # A few single letters, or numbers that go on past 9, are only ids.
    is_an_alphabet = len(characters) >= SMALLEST_ALPHABET and "10" not in classes
    return characters + sided if is_an_alphabet else sided


def check_batch(train: SettledTrain, devices: int) -> None:
    if train.batch_size % (parts := train.accumulate * devices):
        message = f"a batch of {train.batch_size} does not divide into {parts}: one for each device and accumulation"
        remedy = f"set train.batch_size={parts * math.ceil(train.batch_size / parts)}"
        raise SsdcError("conflict", message, "train.batch_size", help=remedy)


def _zoom(records: list[Record]) -> float:
    """As wide as the objects of a class vary in size. Where size tells classes apart, more would mislead."""
    log_sizes = defaultdict(list)
    for record in records:
        for name, (x1, y1, x2, y2), *_ in record.labels:
            log_sizes[name].append(math.log((x2 - x1) * (y2 - y1) / math.prod(record.shape)) / 2)
    spread = np.concatenate([np.subtract(sizes, np.mean(sizes)) for sizes in log_sizes.values()]).std()
    return round(min(max(float(spread), LEAST_ZOOM), MOST_ZOOM), 2)


def _choose_batch(train: Train, images: int, start: Start, devices: int) -> int:
    size, parts = start.smallest_batch, train.accumulate * devices
    while size < LARGEST_BATCH and images >= 2 * size * STEPS_AN_EPOCH:
        size *= 2
    return parts * max(size // parts, SMALLEST_SLICE)


def _with_length(train: Train, steps_an_epoch: int, classes: int, start: Start) -> Train:
    if train.iterations:
        needed = math.ceil(train.iterations / steps_an_epoch)
        return replace(train, epochs=needed) if train.epochs in (None, needed) else replace(train, iterations=None)
    wanted = math.ceil(max(start.steps, start.steps_per_class * classes) / steps_an_epoch)
    return replace(train, epochs=train.epochs or min(max(wanted, FEWEST_EPOCHS), MOST_EPOCHS))


def _with_caps(detect: Detect, records: list[Record]) -> Detect:
    most = max(200, 2 * max(len(record.labels) for record in records))
    return replace(detect, top_k=detect.top_k or 10 * most, keep_top_k=detect.keep_top_k or most)
