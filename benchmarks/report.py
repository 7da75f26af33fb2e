"""Whether spoilt labels lead the report's suspects, and how its time and size grow with the data."""

import random
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measuring import Row
from ssdc import api
from ssdc.boxes.geometry import iou
from ssdc.boxes.objects import Found
from ssdc.config.settings import Eval
from ssdc.data.records import Dataset, Label, Picture, Record, Split
from ssdc.evaluate.job import dataset_for, run_on
from ssdc.evaluate.score import score
from ssdc.report import job
from ssdc.report.facts import Context
from ssdc.report.suspects import find_suspects
from ssdc.size import Size

SPOILT_SHARE, ROUNDS = 1 / 20, 10
CLASSES, OBJECTS, DETECTIONS, SIDE = 1000, 7, 21, 640


def spoil(dataset, rng):
    """Half of the chosen labels are removed, and the others given another class."""
    records = list(dataset.splits["val"].records)
    labels = [(place, label) for place, record in enumerate(records) for label in record.labels]
    chosen = rng.sample(labels, round(SPOILT_SHARE * len(labels)))
    for turn, (place, label) in enumerate(chosen):
        kept = [other for other in records[place].labels if other != label]
        if turn % 2:
            kept.append(label._replace(name=rng.choice([name for name in dataset.classes if name != label.name])))
        records[place] = replace(records[place], labels=tuple(kept))
    spoilt = [(records[place].picture, label.box) for place, label in chosen]
    return replace(dataset, splits={"val": Split("val", records)}), spoilt


def count_leading(model):
    """For each round, how many of N spoilt labels are among the first N suspects, and N."""
    detector = api.load(model)
    clean = dataset_for(detector)
    found = run_on(detector, clean.splits["val"].records)
    for seed in range(ROUNDS):
        dataset, spoilt = spoil(clean, random.Random(seed))
        leading = find_suspects([score(dataset, found, Eval())])[: len(spoilt)]
        overlaps = iou(np.array([box for _, box in spoilt]), np.array([each.detected.box for each in leading]))
        same_image = [[each.record.picture == picture for each in leading] for picture, _ in spoilt]
        yield int(((overlaps >= 0.5) & same_image).any(axis=1).sum()), len(spoilt)


def generate(images):
    """Noise, which no JPEG can shrink, with detections that are often wrong."""
    rng, names = np.random.default_rng(0), [f"class {index}" for index in range(CLASSES)]
    paint = partial(rng.integers, 0, 256, (SIDE, SIDE, 3), np.uint8)
    records, found = [], []
    for number in range(images):
        corners, classes = rng.uniform(0, 500, (OBJECTS, 2)), rng.integers(0, CLASSES, OBJECTS)
        boxes, path = np.hstack([corners, corners + rng.uniform(20, 140, (OBJECTS, 2))]), Path(f"{number}.png")
        labels = tuple(Label(names[index], tuple(box)) for index, box in zip(classes, boxes.tolist(), strict=True))
        records.append(Record(Picture(path, paint=paint), labels, path, Size(SIDE, SIDE)))
        aimed = rng.integers(0, OBJECTS, DETECTIONS)
        detected = (classes[aimed] + (rng.random(DETECTIONS) < 0.1)) % CLASSES
        found.append(Found(boxes[aimed] + rng.normal(0, 6, (DETECTIONS, 4)), detected, rng.random(DETECTIONS) ** 3))
    return score(Dataset("coco", Path(), names, {"val": Split("val", records)}), found, Eval())


def measure(places):
    model, _ = places.train("demo", "network=tiny", "dataset=shapes", "seed=1")
    leading, spoilt = np.array(list(count_leading(model))).T
    yield Row("Spoilt labels that lead the suspects", f"{leading.sum()} of {spoilt.sum()}")
    yield Row("The same in the worst round", f"{(leading / spoilt).min():.0%}")
    for images in (10_000, 100_000):
        evaluation, path, start = generate(images), places.out / "report.html", time.process_time()
        job.write(evaluation, Context("generated"), path)
        cost = f"{time.process_time() - start:.0f} CPU-seconds, {path.stat().st_size / 1e6:.1f} MB"
        yield Row(f"A report on {images:,} images of {CLASSES:,} classes", cost)
