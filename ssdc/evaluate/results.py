"""Detections in the files that other tools use: COCO's to read; VOC's, COCO's and ILSVRC's to write."""

import itertools
import json
import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

import numpy as np

from ssdc import files
from ssdc.boxes.objects import Found
from ssdc.config import limits
from ssdc.data import outlines, text
from ssdc.data.records import Dataset
from ssdc.diagnostics import SsdcError, count
from ssdc.evaluate.naming import ImageIndex

log = logging.getLogger(__name__)
ResultFormat = Literal["coco", "voc", "ilsvrc"]
VOC_PREFIX = "comp4_det_test_"
UNFIT_FOR_A_FILE_NAME = '/\\%:*?"<>|\0\n'


class ImageResults(NamedTuple):
    id: int | str
    found: Found
    file: Path | None = None


def read(path: Path, dataset: Dataset) -> tuple[list[Found], np.ndarray]:
    """The detections of each validation image, and the order that puts them all back as the file has them."""
    content = files.read_json(path, limits.LABEL_TABLE_MB)
    try:
        table = _tabulate(content, dataset, path)
    except KeyError, TypeError, ValueError, AttributeError:
        message = "expected a list of {image_id, category_id, bbox: [x, y, w, h], score}"
        raise SsdcError("syntax", message, path, help="write COCO results, or use `ssdc detect --json`") from None
    by_image = np.argsort(table[:, 0], kind="stable")
    table = table[by_image]
    image_starts = np.searchsorted(table[:, 0], np.arange(1, len(dataset.splits["val"].records)))
    found = [Found(own[:, 3:], own[:, 1].astype(int), own[:, 2]) for own in np.split(table, image_starts)]
    return found, np.argsort(by_image)


def _tabulate(content: Any, dataset: Dataset, path: Path) -> np.ndarray:
    """A row for each detection: its image, class, score and corners. This takes the file's structure on trust."""
    split = dataset.splits["val"]
    images = ImageIndex(split.records)
    ids = dataset.category_ids or {name: index + 1 for name, index in dataset.class_index.items()}
    classes = {str(id): dataset.class_index[name] for name, id in ids.items()}
    classes |= {id: dataset.class_index[name] for id, name in dataset.renamed_ids.items()}

    def class_of(entry: dict[str, Any]) -> int | None:
        if "class" in entry:
            return dataset.class_index.get(dataset.renamed.get(entry["class"], entry["class"]))
        return classes.get(str(entry["category_id"]))

    rows, strangers = [], 0
    for entry in _entries(content):
        # ssdc's own entries name their image's file and their class, which hold whatever the truth's ids are.
        stated = str(entry["image"] if "image" in entry else entry["image_id"])
        image = images.find_file(Path(stated)) if "image" in entry else images.find_id(stated)
        if image is None:
            message = f"the image `{stated}` is not in the split `{split.name}`"
            raise SsdcError("mismatch", message, path, help="name the split that was detected on with dataset.val")
        box = outlines.from_corner(*map(text.number, entry["bbox"]))
        if (known := class_of(entry)) is None:
            strangers += 1
        else:
            rows.append((image, known, text.number(entry["score"]), *box))
    table = np.array(rows, float).reshape(-1, 7)
    if not np.isfinite(table).all():
        raise ValueError("a number is not finite")
    if strangers:
        unscored = count(strangers, "detection")
        log.warning("%s in %s are of classes that the dataset lacks, and are not scored", unscored, path)
    return table


def file_names(format: ResultFormat, classes: Sequence[str]) -> list[str]:
    if format == "voc":
        return [f"{VOC_PREFIX}{escape(name)}.txt" for name in classes]
    return ["detections.json" if format == "coco" else "detections.txt"]


def format_files(
    format: ResultFormat, images: Iterable[ImageResults], classes: Sequence[str], category_ids: Mapping[str, int | str]
) -> dict[str, str]:
    """The content of each file, by its name."""
    rows = [
        (image, index, score, [round(value, 2) for value in (x1, y1, x2 - x1, y2 - y1)])
        for image in images
        for index, score, (x1, y1, x2, y2) in image.found.rows()
    ]
    if format == "coco":
        ids, entries = _number_classes(classes, category_ids), []
        for image, index, score, box in rows:
            entry = {"image_id": image.id, "category_id": ids[index], "bbox": box, "score": score}
            entries.append(entry | {"class": classes[index]} | ({"image": str(image.file)} if image.file else {}))
        contents = [json.dumps(entries)]
    elif format == "ilsvrc":
        lines = [f"{image.id} {index + 1} {score:.6f} {_corners(box)}\n" for image, index, score, box in rows]
        contents = ["".join(lines)]
    else:
        by_class: list[list[str]] = [[] for _ in classes]
        for image, index, score, box in rows:
            by_class[index].append(f"{image.id} {score:.6f} {_corners(box)}\n")
        contents = ["".join(lines) for lines in by_class]
    return dict(zip(file_names(format, classes), contents, strict=True))


def _number_classes(classes: Sequence[str], category_ids: Mapping[str, int | str]) -> list[int | str]:
    """A class that has no id gets one past all the others, so that it passes for no other class."""
    highest = max((int(id) for id in category_ids.values() if str(id).isdecimal()), default=0)
    unused = itertools.count(highest + 1)
    return [category_ids[name] if name in category_ids else next(unused) for name in classes]


def escape(name: str) -> str:
    return "".join(quote(letter, safe="") if letter in UNFIT_FOR_A_FILE_NAME else letter for letter in name)


def _corners(box: list[float]) -> str:
    x, y, width, height = map(math.floor, box)
    return f"{x} {y} {x + width} {y + height}"


def _entries(content: list[dict[str, Any]]) -> Iterable[dict[str, Any]]:
    """COCO results as they are, and the output of `ssdc detect --json` as COCO results."""
    for entry in content:
        if "detections" not in entry:
            yield entry
        for detection in entry.get("detections", ()):
            x1, y1, x2, y2 = map(text.number, detection["box"])
            yield detection | {"image": entry["image"], "bbox": [x1, y1, x2 - x1, y2 - y1]}
