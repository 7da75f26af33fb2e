"""Write what `detect` found as a file of results, under the ids that the truth has for its images and classes."""

import filecmp
import os
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ssdc.boxes.objects import Found
from ssdc.data import dataset as datasets
from ssdc.data.records import Dataset, Record
from ssdc.detect.result import Result
from ssdc.detect.stopping import EARLY_ENDS
from ssdc.diagnostics import SsdcError
from ssdc.evaluate import results
from ssdc.evaluate.naming import ImageIndex, image_names
from ssdc.evaluate.results import ImageResults, ResultFormat
from ssdc.model.detector import Detector
from ssdc.model.file import CategoryIds
from ssdc.outputs import Output


class Passed(NamedTuple):
    source: Path
    frame: int | None
    found: Found


class CocoIds(NamedTuple):
    categories: CategoryIds
    images: dict[Path, int | str]  # of all the images, or of none


def save(
    stream: Generator[Result],
    detector: Detector,
    folder: Path,
    format: ResultFormat,
    names_truth: bool,
    stop: threading.Event,
) -> Generator[Result]:
    """Pass the results on, and write them all at the end. `names_truth` says that the user gave `dataset` keys."""
    output = Output(folder, detector.settings.overwrite)
    output.check(results.file_names(format, detector.classes))
    truth = _load_truth(detector, ("val",)) if names_truth and format == "coco" else None
    passed: list[Passed] = []

    def write() -> None:
        files = [each.source for each in passed if each.frame is None]
        ids = _find_ids(detector, files, truth) if format == "coco" else CocoIds({}, {})
        output.write(results.format_files(format, _identify(passed, ids, format), detector.classes, ids.categories))

    try:
        with closing(stream):
            for result in stream:
                passed.append(Passed(Path(result.image), result.frame, result.found))
                yield result
    except EARLY_ENDS:
        if passed:
            write()
        raise
    if passed or not stop.is_set():
        write()


def _identify(passed: Sequence[Passed], ids: CocoIds, format: ResultFormat) -> Iterator[ImageResults]:
    for (source, frame, found), name in zip(passed, image_names([each.source for each in passed]), strict=True):
        if frame is not None:
            yield ImageResults(f"{name}_{frame:06}", found)
        else:
            own_id = int(name) if format == "coco" and name.isdecimal() else name
            yield ImageResults(ids.images.get(source, own_id), found, source)


def _find_ids(detector: Detector, paths: Sequence[Path], truth: Dataset | None) -> CocoIds:
    if truth:
        records = _find_records(paths, truth.splits["val"].records)
        return CocoIds(truth.category_ids, _image_ids(records))
    root, category_ids = detector.settings.dataset.root, detector.category_ids
    may_be_coco = category_ids is None or category_ids
    if not (root and may_be_coco and paths):
        return CocoIds(category_ids or {}, {})

    # The model's own dataset has the ids, if it is still there. Its other splits are large, and read only for cause.
    is_inside = paths[0].resolve().is_relative_to(Path(root).resolve())
    with suppress(SsdcError):
        for roles in [("val",), ("train", "val", "test")] if is_inside else [("val",)]:
            dataset = _load_truth(detector, roles)
            category_ids = category_ids or dataset.category_ids
            if not category_ids:
                break
            for split in dataset.splits.values():
                records = _find_records(paths, split.records)
                if records and all(_is_same(path, record, is_inside) for path, record in records.items()):
                    return CocoIds(dataset.category_ids, _image_ids(records))
    return CocoIds(category_ids or {}, {})


def _load_truth(detector: Detector, roles: Sequence[str]) -> Dataset:
    settings = detector.settings
    return datasets.load(replace(settings.dataset, holdout=0), settings.seed, roles, untouched=True)


def _find_records(paths: Sequence[Path], records: Sequence[Record]) -> dict[Path, Record]:
    """A record of its own for every path, or nothing: ids and stems must not be mixed, since they could clash."""
    index = ImageIndex(records)
    places = {path: place for path in paths if (place := index.find_file(path)) is not None}
    if len(set(places.values())) < len(set(paths)):
        return {}
    return {path: records[place] for path, place in places.items()}


def _image_ids(records: dict[Path, Record]) -> dict[Path, int | str]:
    return {path: record.id for path, record in records.items() if record.id is not None}


def _is_same(path: Path, record: Record, is_inside_dataset: bool) -> bool:
    """Outside the dataset a copy counts too."""
    original = record.picture.path
    if not os.path.isfile(original):
        return False
    return path.samefile(original) if is_inside_dataset else filecmp.cmp(path, original, shallow=False)
