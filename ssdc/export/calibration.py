"""The images that int8 is calibrated and checked on: a labelled dataset, or a plain folder that the model labels."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ssdc import progress
from ssdc.data.dataset import root_of
from ssdc.data.records import Dataset, Label, Record, Split
from ssdc.data.tree import Tree
from ssdc.data.unlabelled import measure_all
from ssdc.diagnostics import SsdcError
from ssdc.model.file import Model
from ssdc.model.inputs import MeasuredImage
from ssdc.model.opening import onnx_detector
from ssdc.prepare.setup import load_dataset

MOST_LABELLED = 200
DOUBTFUL = 0.5  # of the model's threshold. From there up to the threshold, a detection is neither right nor wrong.
REMEDY = "add dataset.root=DIR, with a hundred or so images like those that the model will see; they need no labels"


def load_labelled(model: Model) -> Dataset | None:
    """The dataset that the settings name, or None if they name a folder of images with no labels."""
    data = model.settings.dataset
    if not data.given:
        raise SsdcError("missing-key", "int8 needs images to calibrate on", "dataset.root", help=REMEDY)
    if data.root and not Path(data.root).expanduser().exists():
        message = f"int8 needs images to calibrate on, and `{data.root}` is not on this machine"
        raise SsdcError("missing-file", message, "dataset.root", help=REMEDY)
    try:
        return load_dataset(model.settings, past=model.past, scoring=True)
    except SsdcError as error:
        names_labels = data.train or data.val
        if error.code in ("no-labels", "no-boxes") and not names_labels:
            return None
        raise


def label_with(raw_network: bytes, model: Model) -> Dataset:
    """The folder's images with the float model's detections as their labels, for int8 to be held against."""
    settings = model.settings
    detector, root = onnx_detector(raw_network, True, settings, model.classes), root_of(settings.dataset)
    unlabelled = _draw_images(root)
    stream = detector.stream(unlabelled, MeasuredImage.of_record, DOUBTFUL * detector.threshold)
    records = []
    for record, found in progress.each("Detecting in float", len(unlabelled), stream):
        detections = detector.list_detections(found)
        labels = [Label(name, box, difficult=score <= detector.threshold) for name, score, box in detections]
        records.append(replace(record, labels=tuple(labels)))
    split = Split("train", records)
    if all(label.difficult for label in split.labels()):
        message = "the model finds nothing in these images, so they cannot calibrate it"
        raise SsdcError("no-boxes", message, root, help="give dataset.root a folder of images that show its classes")
    return Dataset("model-labelled", root, detector.classes, {"train": split})


def _draw_images(root: Path) -> list[Record]:
    paths = Tree(root).images()
    drawn = np.random.default_rng(0).permutation(len(paths))[:MOST_LABELLED]
    records = measure_all([paths[index] for index in drawn])
    if not records:
        raise SsdcError("no-images", "the folder holds no images that can be read", root, help=REMEDY)
    return records
