"""Label Studio's JSON and JSON-MIN. Shapes are in percent of the image."""

import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from ssdc import files
from ssdc.config import limits
from ssdc.data import outlines, text
from ssdc.data.entries import Entry, Reading
from ssdc.data.images import SUFFIXES
from ssdc.data.readers.base import Source
from ssdc.data.readers.tools.base import ExportReader
from ssdc.data.readers.tools.drawn import NoAreaError, class_name, reading_shape
from ssdc.data.records import Box, Label
from ssdc.data.units import Unit
from ssdc.diagnostics import count
from ssdc.size import Size

EARLY_KEY = re.compile(r'"(annotations|completions|predictions|result|annotation_id|original_width|\w*labels)"\s*:')
OWN_KEY = re.compile(r'"(from_name|annotation_id|original_width|rectanglelabels|polygonlabels|lead_time)"\s*:')
ANNOTATED = re.compile(r'"(annotations|completions)"\s*:\s*\[\s*\{|"(annotation_id|completed_by)"\s*:')
LOCAL_FILES = "/data/local-files/?d="
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
GEOMETRY = ("x", "y", "width", "height", "radiusX", "radiusY", "rotation", "points", "vertices", "rle", "sequence")

Fields = dict[str, Any]


class Task(NamedTuple):
    data: Fields
    regions: list[Fields] | None  # None until someone has annotated it
    predicted: list[Fields] | None = None
    has_rivals: bool = False  # it has other annotations too


class LabelStudioReader(ExportReader):
    tool = "Label Studio"
    suffixes = (".json",)
    unit = Unit.FRACTIONS

    def recognises(self, path: Path) -> bool:
        start = text.head(path).lstrip()
        is_one_task = start.startswith("{") and ('"result"' in start or '"task"' in start)
        return (start.startswith("[") or is_one_task) and bool(EARLY_KEY.search(start)) and text.contains(path, OWN_KEY)

    def is_unfinished(self, path: Path) -> bool:
        return not text.contains(path, ANNOTATED)

    def parse_export(self, source: Source, reading: Reading) -> list[Entry]:
        path, tasks = source.path, _read_tasks(source.path)
        if all(task.regions is None for task in tasks) and any(task.predicted for task in tasks):
            reading.report(path, "no task is annotated, so the boxes are a model's predictions", "took them as labels")
            tasks = [task._replace(regions=task.predicted) for task in tasks]
        if undone := sum(task.regions is None for task in tasks):
            reading.report(path, f"no annotation was submitted for {count(undone, 'task')}", "left their images out")
        if repeated := sum(task.has_rivals for task in tasks):
            problem = f"several annotations were submitted for {count(repeated, 'task')}"
            reading.report(path, problem, "took the ground truth of each, or else the latest")
        return [self._entry(task, path, reading) for task in tasks]

    def _entry(self, task: Task, path: Path, reading: Reading) -> Entry:
        entry = Entry(path, self._find_upload(_image_of(task.data)), left_out=task.regions is None)
        for position, region in enumerate(_one_for_each_shape(task.regions or []), 1):
            with reading_shape(entry, position, reading):
                box = _box(region)
                entry.labels.append(Label(class_name(_class_of(region)), box))
        return entry

    def _find_upload(self, reference: str) -> str:
        """An upload of `my cat.jpg` is stored as `1a2b3c4d-my_cat.jpg`, and the user may have either."""
        name = unquote(reference).rpartition("/")[2]
        if self.folder.pairing.has_image(name):
            return reference
        return self._names_as_uploaded.get(UPLOAD_PREFIX.sub("", name).casefold(), reference)

    @cached_property
    def _names_as_uploaded(self) -> dict[str, str]:
        names = (image.name for image in self.tree.images())
        return {re.sub(r"[^-\w.]", "", name.replace(" ", "_")).casefold(): name for name in names}


def _read_tasks(path: Path) -> list[Task]:
    content = files.read_json(path, limits.LABEL_TABLE_MB)
    if isinstance(content, dict):  # cloud storage gets a file for each annotation, with its task inside
        content = [content["task"] | {"annotations": [content]} if "result" in content else content]
    if any(isinstance(item.get("data"), dict) for item in content):
        return [_full_task(item) for item in content]
    rows_by_task = defaultdict(list)
    for position, row in enumerate(content):
        rows_by_task[row.get("id", f"row {position}")].append(row)
    return [_minimal_task(rows) for rows in rows_by_task.values()]


def _full_task(task: Fields) -> Task:
    stated = task.get("annotations") or task.get("completions") or []
    submitted = [annotation for annotation in stated if not annotation.get("was_cancelled")]
    predictions = [prediction for prediction in task.get("predictions") or [] if isinstance(prediction, dict)]
    return Task(task["data"], _regions_of(submitted), _regions_of(predictions), has_rivals=len(submitted) > 1)


def _regions_of(annotations: list[Fields]) -> list[Fields] | None:
    if not annotations:
        return None
    return [result | result["value"] for result in _best(annotations)["result"] if "value" in result]


def _minimal_task(rows: list[Fields]) -> Task:
    """JSON-MIN has a row for each annotation, with a list of regions under the name of each control."""
    row = _best(rows)
    lists = {control: value for control, value in row.items() if isinstance(value, list)}
    regions = [
        item | {"from_name": control} for control, items in lists.items() for item in items if isinstance(item, dict)
    ]
    is_submitted = (regions or row.get("annotation_id")) and not row.get("was_cancelled")
    return Task(row, regions if is_submitted else None, has_rivals=len(rows) > 1)


def _best(annotations: list[Fields]) -> Fields:
    def rank(annotation: Fields) -> tuple[bool, str]:
        return bool(annotation.get("ground_truth")), str(annotation.get("updated_at") or "")

    return sorted(annotations, key=rank)[-1]


def _image_of(data: Fields) -> str:
    """A project calls the image's field whatever it likes."""
    texts = {key: value.split(LOCAL_FILES)[-1] for key, value in data.items() if isinstance(value, str)}
    images = [value for value in texts.values() if value.partition("?")[0].casefold().endswith(SUFFIXES)]
    return texts["image"] if "image" in texts or not images else images[0]


def _one_for_each_shape(regions: list[Fields]) -> list[Fields]:
    """A shape stands again for each control that says something of it, such as its labels, a choice or a caption."""
    by_shape = defaultdict(list)
    for region in regions:
        if shape := [(key, region[key]) for key in GEOMETRY if key in region]:
            by_shape[str(shape)].append(region)
    chosen = []
    for same in by_shape.values():
        labelled = [region for region in same if _labels_of(region)]
        chosen += labelled or [region for region in same if region.get("choices")][:1] or same[:1]
    return chosen


def _labels_of(region: Fields) -> Any:
    """None for a control that has no labels to choose from."""
    return next((value for key, value in region.items() if key.endswith("labels")), None)


def _class_of(region: Fields) -> Any:
    labels = _labels_of(region)
    if labels is None:
        labels = region.get("choices") or [region["from_name"]]
    return next(iter(labels), None) if isinstance(labels, list) else labels


def _box(region: Fields) -> Box:
    """In fractions. A shape turns in pixels, so the image's proportions count."""
    degrees = text.number(region.get("rotation") or 0)
    size = text.size(region.get("original_height"), region.get("original_width"))
    if degrees and not size:
        raise ValueError("it is rotated, and the size of its image is not stated")
    height, width = size or Size(1, 1)

    def in_pixels(x: Any, y: Any) -> tuple[float, float]:
        return text.number(x) * width / 100, text.number(y) * height / 100

    if "rle" in region or "sequence" in region:
        raise ValueError("brush masks and video tracks are not read")
    if "points" in region:
        box = outlines.around_points([in_pixels(x, y) for x, y in region["points"]])
    elif "vertices" in region:
        if not region.get("closed"):
            raise NoAreaError("vector")
        box = outlines.around_points([in_pixels(vertex["x"], vertex["y"]) for vertex in region["vertices"]])
    elif "radiusX" in region:
        centre, radii = in_pixels(region["x"], region["y"]), in_pixels(region["radiusX"], region["radiusY"])
        box = outlines.around_ellipse(*centre, *radii, degrees=degrees)
    elif "height" in region:
        corner, sides = in_pixels(region["x"], region["y"]), in_pixels(region["width"], region["height"])
        box = outlines.around_turned_at_corner(*corner, *sides, degrees)
    else:
        raise NoAreaError("keypoint")
    x1, y1, x2, y2 = box
    return x1 / width, y1 / height, x2 / width, y2 / height
