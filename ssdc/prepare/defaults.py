"""The rates, the augmentation and the caps on detections that suit the data, where they are left unset."""

import math
import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ssdc.config.settings import SettledTrain
from ssdc.data.records import Dataset, Record
from ssdc.diagnostics import SsdcError, listing
from ssdc.prepare.plan import Plan


class Rates(NamedTuple):
    rate: float
    backbone: float  # as a share of that


# By optimiser. New heads must move fast, and a trained backbone gently.
FROM_NOTHING = {"adamw": Rates(0.004, 1), "sgd": Rates(0.01, 1), "muon": Rates(0.006, 1)}
FROM_WEIGHTS = {"adamw": Rates(0.0015, 0.2), "sgd": Rates(0.002, 1), "muon": Rates(0.003, 0.3)}
LEAST_ZOOM, MOST_ZOOM = 0.2, 0.45
SMALLEST_ALPHABET = 10
FEWEST_DETECTIONS_KEPT = 200


def plan_rates(plan: Plan, from_weights: bool) -> None:
    pretrained = plan.settings.network.pretrained
    if pretrained and pretrained.tuning:
        for name, value in vars(pretrained.tuning).items():
            plan.choose(f"train.backbone_{name}", value)
    rates = (FROM_WEIGHTS if from_weights else FROM_NOTHING)[plan.settings.train.optimizer]
    plan.choose("train.lr", rates.rate)
    plan.choose("train.backbone_lr_mult", rates.backbone)


def plan_caps(plan: Plan, dataset: Dataset) -> None:
    most = max(FEWEST_DETECTIONS_KEPT, 2 * max(len(record.labels) for record in dataset.splits["train"].records))
    plan.choose("detect.top_k", 10 * most)
    plan.choose("detect.keep_top_k", most)


def plan_augmentation(plan: Plan, dataset: Dataset) -> None:
    augment = plan.settings.augment
    if augment.jitter and augment.jitter.zoom is None:
        # Among a few views, a wide zoom would leave none at the scale of testing.
        plan.set("augment.jitter.zoom", LEAST_ZOOM if augment.views else _zoom(dataset.splits["train"].records))
    if augment.mirror == "auto":
        handed = handed_classes(dataset.classes)
        plan.set("augment.mirror", not handed, f"a mirror could confuse {listing(handed)}" if handed else "")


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
