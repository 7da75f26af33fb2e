"""The settings that follow from the data's size and boxes when they are left unset."""

import logging
import math
import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from ssdc.config.settings import Detect, Settings, Train
from ssdc.data.records import Dataset, Record
from ssdc.diagnostics import SsdcError, listing

log = logging.getLogger(__name__)

# Each pair is for starting from nothing, and from trained weights.
RATE = {"adamw": (0.004, 0.0015), "sgd": (0.01, 0.002)}
BACKBONE_RATE = {"adamw": (1, 0.2), "sgd": (1, 1)}  # new heads must move fast, and a trained backbone gently
STEPS, STEPS_PER_CLASS = (1280, 640), (320, 120)
SMALLEST_BATCH, LARGEST_BATCH = (8, 4), 16

STEPS_AN_EPOCH = 125  # a batch grows only while an epoch keeps this many
FEWEST_EPOCHS, MOST_EPOCHS = 8, 80
EVALUATION_SHARE = 0.25
LEAST_ZOOM, MOST_ZOOM = 0.2, 0.45
SMALLEST_ALPHABET = 10


def settled(settings: Settings, dataset: Dataset, from_weights: bool, devices: int) -> Settings:
    records = dataset.splits["train"].records
    train = _with_batch(settings.train, len(records), from_weights, devices)
    train = _with_length(train, len(records), len(dataset.classes), from_weights)
    # An image costs about three times as much to train on as to evaluate.
    validation = len(dataset.splits["val"].records) if "val" in dataset.splits else 0
    backbone_rate = train.backbone_lr_mult
    train = replace(
        train,
        lr=train.lr or RATE[train.optimizer][from_weights],
        backbone_lr_mult=BACKBONE_RATE[train.optimizer][from_weights] if backbone_rate is None else backbone_rate,
        eval_every=train.eval_every or max(1, math.ceil(validation / (3 * len(records)) / EVALUATION_SHARE)),
    )
    return replace(settings, train=train, detect=_with_caps(settings.detect, records))


def with_augmentation(settings: Settings, dataset: Dataset) -> Settings:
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


def check_batch(train: Train, devices: int) -> None:
    if train.batch % (parts := train.accumulate * devices):
        message = f"a batch of {train.batch} does not divide into {parts}: one for each device and accumulation"
        remedy = f"set train.batch_size={parts * math.ceil(train.batch / parts)}"
        raise SsdcError("conflict", message, "train.batch_size", help=remedy)


def _zoom(records: list[Record]) -> float:
    """As wide as the objects of a class vary in size. Where size tells classes apart, more would mislead."""
    log_sizes = defaultdict(list)
    for record in records:
        for name, (x1, y1, x2, y2), *_ in record.labels:
            log_sizes[name].append(math.log((x2 - x1) * (y2 - y1) / math.prod(record.shape)) / 2)
    spread = np.concatenate([np.subtract(sizes, np.mean(sizes)) for sizes in log_sizes.values()]).std()
    return round(min(max(float(spread), LEAST_ZOOM), MOST_ZOOM), 2)


def _with_batch(train: Train, images: int, from_weights: bool, devices: int) -> Train:
    size, parts = SMALLEST_BATCH[from_weights], train.accumulate * devices
    while size < LARGEST_BATCH and images >= 2 * size * STEPS_AN_EPOCH:
        size *= 2
    # Batch norm needs a few images in each part.
    return replace(train, batch_size=train.batch_size or parts * max(size // parts, min(SMALLEST_BATCH)))


def _with_length(train: Train, images: int, classes: int, from_weights: bool) -> Train:
    steps_an_epoch = math.ceil(images / train.batch)
    if train.iterations:
        needed = math.ceil(train.iterations / steps_an_epoch)
        return replace(train, epochs=needed) if train.epochs in (None, needed) else replace(train, iterations=None)
    wanted = math.ceil(max(STEPS[from_weights], STEPS_PER_CLASS[from_weights] * classes) / steps_an_epoch)
    return replace(train, epochs=train.epochs or min(max(wanted, FEWEST_EPOCHS), MOST_EPOCHS))


def _with_caps(detect: Detect, records: list[Record]) -> Detect:
    most = max(200, 2 * max(len(record.labels) for record in records))
    return replace(detect, top_k=detect.top_k or 10 * most, keep_top_k=detect.keep_top_k or most)
