"""A picture stitched from 100 validation images, in tiles, against the same images one by one."""

import time
from dataclasses import replace

import cv2
import numpy as np

from benchmarks.measuring import Row
from ssdc import api
from ssdc.boxes import geometry
from ssdc.boxes.objects import Found, Objects
from ssdc.config.settings import Eval
from ssdc.data import images
from ssdc.evaluate.job import dataset_for
from ssdc.evaluate.precision import TRUE, judge

ACROSS = 10


def as_found(detections, classes):
    boxes = np.array([each.box for each in detections]).reshape(-1, 4)
    numbers = np.array([classes.index(each.name) for each in detections], int)
    return Found(boxes, numbers, np.array([each.score for each in detections]))


def count_doubles(found):
    """Pairs of one class in which one box overlaps the other by more than suppression allows."""
    same_class = found.classes[:, None] == found.classes
    return int(np.triu((geometry.iou(found.boxes, found.boxes) > 0.5) & same_class, 1).sum())


def measure(places):
    model, _ = places.train("aquarium-mxnet", f"dataset.root={places.data / 'aquarium'}")
    detector = api.load(model)
    dataset, (height, width) = dataset_for(detector), detector.settings.detect.tile_size
    picture, singly, truth = np.zeros((ACROSS * height, ACROSS * width, 3), np.uint8), [], []
    for index, record in enumerate(dataset.splits["val"].records[: ACROSS**2]):
        x, y = index % ACROSS * width, index // ACROSS * height
        picture[y : y + height, x : x + width] = part = cv2.resize(images.decode(record.picture), (width, height))
        found, objects = as_found(detector(part), detector.classes), dataset.objects(record)
        singly.append(replace(found, boxes=np.add(found.boxes, [x, y, x, y])))
        truth.append(replace(objects, boxes=geometry.locate(objects.boxes, np.array([x, y, x + width, y + height]))))

    start = time.perf_counter()
    tiled = as_found(detector(picture, tiles=True), detector.classes)
    yield Row(f"Seconds for {picture.shape[1]}x{picture.shape[0]} pixels", f"{time.perf_counter() - start:.1f}")
    ways = tiled, Found.join(singly)
    hits = [int((judge(found, Objects.join(truth), Eval()) == TRUE).sum()) for found in ways]
    for what, (ours, peer) in {"Detections": map(len, ways), "Right detections": hits}.items():
        yield Row(f"{what} in tiles, against one by one", str(ours), str(peer), f"{ours / peer:.3f}")
    yield Row("Doubles in tiles, against one by one", *(str(count_doubles(found)) for found in ways))
