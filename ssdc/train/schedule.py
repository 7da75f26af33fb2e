"""The learning rate, and the settings that follow from the size of the data."""

import math
from dataclasses import replace

from ssdc.config.settings import Settings, Train
from ssdc.data.records import Dataset

RATE = {"adamw": (0.004, 0.0005), "sgd": (0.01, 0.002)}  # from nothing, and from trained weights
STEPS, STEPS_PER_CLASS = 400, 80
FEWEST_EPOCHS, MOST_EPOCHS = 8, 80
FROM_NOTHING = 4  # times as many steps
EVALUATION_SHARE = 0.25


def rate_at(step: int, total: int, settings: Train) -> float:
    """The rate of step number `step`, from 0."""
    assert settings.lr
    warmed = min(1, (step + 1) / (settings.warmup + 1))
    if settings.schedule == "cosine":
        return settings.lr * warmed * (1 + math.cos(math.pi * step / total)) / 2
    return settings.lr * warmed * settings.gamma ** sum(step >= round(share * total) for share in settings.milestones)


def settled(settings: Settings, dataset: Dataset, from_weights: bool) -> Settings:
    """The settings with a value for each key that follows from the data."""
    train, detect, records = settings.train, settings.detect, dataset.splits["train"].records
    steps_an_epoch = math.ceil(len(records) / train.batch_size)
    if train.iterations and not train.epochs:
        train = replace(train, epochs=math.ceil(train.iterations / steps_an_epoch))
    elif train.iterations and train.epochs != math.ceil(train.iterations / steps_an_epoch):
        train = replace(train, iterations=None)
    wanted = max(STEPS, STEPS_PER_CLASS * len(dataset.classes)) * (1 if from_weights else FROM_NOTHING)
    epochs = min(max(math.ceil(wanted / steps_an_epoch), FEWEST_EPOCHS), MOST_EPOCHS)
    # An image costs about three times as much to train on as to evaluate.
    validation = len(dataset.splits["val"].records) if "val" in dataset.splits else 0
    eval_every = max(1, math.ceil(validation / (3 * len(records)) / EVALUATION_SHARE))
    most_detections = max(200, 2 * max(len(record.labels) for record in records))
    return replace(
        settings,
        train=replace(
            train,
            epochs=train.epochs or epochs,
            lr=train.lr or RATE[train.optimizer][from_weights],
            eval_every=train.eval_every or eval_every,
        ),
        detect=replace(
            detect,
            top_k=10 * most_detections if detect.top_k is None else detect.top_k,
            keep_top_k=most_detections if detect.keep_top_k is None else detect.keep_top_k,
        ),
    )
