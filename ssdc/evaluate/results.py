"""Detections in the files that other tools use: COCO's to read; VOC's, COCO's and ILSVRC's to write."""

import json
import logging
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

import numpy as np

from ssdc import files
from ssdc.boxes.objects import Found
from ssdc.config import limits
from ssdc.data.records import Dataset, Record
from ssdc.diagnostics import SsdcError, count

log = logging.getLogger(__name__)
ResultFormat = Literal["coco", "voc", "ilsvrc"]
VOC_PREFIX = "comp4_det_test_"


def read(path: Path, dataset: Dataset) -> tuple[list[Found], np.ndarray]:
    """The detections of each validation image, and the order that puts them all back as the file has them."""
    records = dataset.splits["val"].records
    images: dict[str, int] = {}
    paths = [record.picture.path for record in records]
    for names in ([path.name for path in paths], paths, record_names(records), [record.id for record in records]):
        images |= {str(name): index for index, name in enumerate(names) if name is not None}
    ids = dataset.category_ids or {name: index + 1 for name, index in dataset.class_index.items()}
    classes = {str(id): dataset.class_index[name] for name, id in ids.items()}

    def class_of(entry: dict[str, Any]) -> int | None:
        return dataset.class_index.get(entry["class"]) if "class" in entry else classes.get(str(entry["category_id"]))

    rows, strangers = [], 0
    try:
        for entry in _entries(files.read_json(path, limits.LABEL_TABLE_MB)):
            image = next((images[name] for name in _spellings(str(entry["image_id"])) if name in images), None)
            if image is None:
                message = f"the image `{entry['image_id']}` is not in the split `{dataset.splits['val'].name}`"
                raise SsdcError("mismatch", message, path, help="name the split that was detected on with dataset.val")
            known = class_of(entry)
            x, y, width, height = entry["bbox"]
            if known is None:
                strangers += 1
            else:
                rows.append((image, known, entry["score"], x, y, x + width, y + height))
        table = np.array(rows, float).reshape(-1, 7)
        if not np.isfinite(table).all():
            raise ValueError
    except (KeyError, TypeError, ValueError):
        message = "expected a list of {image_id, category_id, bbox: [x, y, w, h], score}"
        raise SsdcError("syntax", message, path, help="write COCO results, or use `ssdc detect --json`") from None
    if strangers:
        log.warning(
            "%s in %s are of classes that the dataset lacks, and are not scored", count(strangers, "detection"), path
        )
    by_image = np.argsort(table[:, 0], kind="stable")
    groups = np.split(table[by_image], np.searchsorted(table[by_image, 0], np.arange(1, len(records))))
    return [Found(group[:, 3:], group[:, 1].astype(int), group[:, 2]) for group in groups], np.argsort(by_image)


def image_names(paths: Sequence[Path]) -> list[str]:
    """Each image's stem or, if two files share one, its path from the folder that holds them all."""
    if len({path.stem for path in paths}) == len(set(paths)):
        return [path.stem for path in paths]
    common = os.path.commonpath([os.path.abspath(path) for path in paths])
    return [Path(os.path.relpath(path, common)).as_posix() for path in paths]


def record_names(records: Sequence[Record]) -> list[str]:
    """The images of a .rec file are told apart by where they start."""
    names = image_names([record.picture.path for record in records])
    offsets = [record.picture.offset for record in records]
    return [name if offset is None else f"{name}_{offset}" for name, offset in zip(names, offsets, strict=True)]


def write(
    folder: Path,
    format: ResultFormat,
    images: Iterable[tuple[int | str, Found]],
    classes: Sequence[str],
    category_ids: Mapping[str, int | str],
) -> None:
    rows = [
        (image, index, score, [round(value, 2) for value in (x1, y1, x2 - x1, y2 - y1)])
        for image, found in images
        for index, score, (x1, y1, x2, y2) in found.rows()
    ]
    if format == "coco":
        entries = [
            {"image_id": image, "category_id": category_ids.get(classes[index], index + 1), "bbox": box, "score": score}
            for image, index, score, box in rows
        ]
        files.write(folder / "detections.json", json.dumps(entries))
    elif format == "ilsvrc":
        lines = [f"{image} {index + 1} {score:.6f} {_corners(box)}\n" for image, index, score, box in rows]
        files.write(folder / "detections.txt", "".join(lines))
    else:
        by_class: list[list[str]] = [[] for _ in classes]
        for image, index, score, box in rows:
            by_class[index].append(f"{image} {score:.6f} {_corners(box)}\n")
        for name, lines in zip(classes, by_class, strict=True):
            safe = "".join(quote(letter, safe="") if letter in '/\\%:*?"<>|\0\n' else letter for letter in name)
            files.write(folder / f"{VOC_PREFIX}{safe}.txt", "".join(lines))


def _spellings(image: str) -> Iterator[str]:
    yield image
    yield os.path.abspath(image)
    yield os.path.basename(image)


def _corners(box: list[float]) -> str:
    x, y, width, height = map(math.floor, box)
    return f"{x} {y} {x + width} {y + height}"


def _entries(content: list[dict[str, Any]]) -> Iterable[dict[str, Any]]:
    """COCO results as they are, and the output of `ssdc detect --json` as COCO results."""
    for entry in content:
        if "detections" not in entry:
            yield entry
        for detection in entry.get("detections", ()):
            x1, y1, x2, y2 = detection["box"]
            yield detection | {"image_id": entry["image"], "bbox": [x1, y1, x2 - x1, y2 - y1]}
