"""Evaluate a detector, or another tool's detections, on a dataset."""

import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ssdc import files, progress, runs
from ssdc.boxes.objects import Found
from ssdc.config.settings import Settings
from ssdc.data import dataset as datasets
from ssdc.data import images
from ssdc.data.records import Dataset, Picture, Record
from ssdc.diagnostics import SsdcError, count, listing
from ssdc.evaluate import results
from ssdc.evaluate.naming import record_names
from ssdc.evaluate.plots import write_plots
from ssdc.evaluate.score import Evaluation, score
from ssdc.model.detector import Detector
from ssdc.model.inputs import MeasuredImage
from ssdc.outputs import Output

log = logging.getLogger(__name__)
FIGURES = "evaluation.json"


def run_on(
    detector: Detector, records: Sequence[Record], decode: Callable[[Picture, int], np.ndarray] = images.decode
) -> list[Found]:
    stream = detector.stream(records, partial(MeasuredImage.of_record, decode=decode))
    return [found for _, found in progress.each("Evaluating", len(records), stream)]


def evaluate(detector: Detector, dataset: Dataset) -> Evaluation:
    return score(dataset, run_on(detector, dataset.splits["val"].records), detector.settings.eval)


def dataset_for(detector: Detector) -> Dataset:
    """The validation data, with its classes numbered as the model has them."""
    settings = detector.settings
    if not settings.dataset.given:
        raise SsdcError("missing-key", "this model records no dataset", "dataset.root", help="add dataset.root=DIR")
    dataset = datasets.load(settings.dataset, settings.seed, ("val",), past=detector.past, scoring=True)
    if settings.loss.map_object_to_agnostic:
        dataset = datasets.as_one_class(dataset)
    if dataset.problems:
        log.info("The data has %s; `ssdc data check` lists them", count(len(dataset.problems), "problem"))
    return renumber_classes(dataset, detector.classes)


def renumber_classes(dataset: Dataset, classes: list[str]) -> Dataset:
    present = {label.name for label in dataset.splits["val"].labels()}
    unknown = sorted(present - set(classes))
    if len(unknown) == len(present):
        message = f"the model knows none of this data's classes ({listing(unknown)})"
        note = f"it knows {listing(classes)}, and classes are matched by name"
        raise SsdcError("mismatch", message, dataset.root, note=note, help="fine-tune it with `ssdc train init=MODEL`")
    if unknown:
        log.warning("The model does not know %s, which score 0", listing(unknown))
    return replace(dataset, classes=[*classes, *unknown])


def evaluate_file(path: Path, settings: Settings) -> tuple[Evaluation, Dataset]:
    if not settings.dataset.given:
        raise SsdcError(
            "missing-key", "the detections need their truth", "dataset.val", help="add dataset.val=truth.json"
        )
    dataset = datasets.load(replace(settings.dataset, holdout=0), settings.seed, ("val",), untouched=True)
    found, order = results.read(path, dataset)
    return score(dataset, found, settings.eval, order), dataset


def check_saving(output: Output, format: results.ResultFormat, classes: Sequence[str]) -> None:
    output.check([FIGURES, *runs.EVALUATION_PICTURES, *results.file_names(format, classes)])


def save(evaluation: Evaluation, dataset: Dataset, output: Output, format: results.ResultFormat) -> None:
    ids = [record.id for record in evaluation.records if record.id is not None]
    has_ids = format == "coco" and len(set(ids)) == len(evaluation.records)
    names: Sequence[int | str] = ids if has_ids else record_names(evaluation.records)
    images = map(results.ImageResults, names, evaluation.found, strict=True)
    contents = results.format_files(format, images, evaluation.names, dataset.category_ids)
    contents[FIGURES] = json.dumps(evaluation.to_json(), indent=2)
    with output.staging() as scratch:
        for name, content in contents.items():
            files.write(scratch / name, content)
        write_plots(evaluation, scratch)
