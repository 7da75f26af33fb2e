"""Write records in each format. A writer gets a dataset whose images are already in the folder."""

import itertools
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from ssdc.config import yaml_files
from ssdc.data import names, recordio, tool_writers, xml_files
from ssdc.data.records import Dataset, Files, Record
from ssdc.data.xml_files import add_with_children


@dataclass(frozen=True)
class Target:
    write: Callable[[Dataset, Path], Files]
    image_folder: str  # may hold {role}
    holds_flags: tuple[str, ...]
    keeps_images: bool = True


def coco_annotations(records: Sequence[Record], classes: Sequence[str]) -> dict[str, Any]:
    category = {name: index for index, name in enumerate(classes, 1)}
    own_ids = all(isinstance(record.id, int) for record in records) and len({r.id for r in records}) == len(records)
    images, annotations, ids = [], [], itertools.count(1)
    for number, record in enumerate(records, 1):
        image = record.id if own_ids else number
        images.append(
            {"id": image, "file_name": record.picture.path.name, "height": record.shape[0], "width": record.shape[1]}
        )
        for label in record.labels:
            x1, y1, x2, y2 = label.box
            annotations.append(
                {
                    "id": next(ids),
                    "image_id": image,
                    "category_id": category[label.name],
                    "bbox": [x1, y1, x2 - x1, y2 - y1],
                    "area": label.area or (x2 - x1) * (y2 - y1),
                    "iscrowd": int(label.crowd),
                    **({"difficult": 1} if label.difficult else {}),
                    **({} if label.score is None else {"score": label.score}),
                }
            )
    categories = [{"id": id, "name": name} for name, id in category.items()]
    return {"info": {}, "categories": categories, "images": images, "annotations": annotations}


def _coco(dataset: Dataset, folder: Path) -> Files:
    info = {"description": _credit(dataset.made_by)} if dataset.made_by else {}
    for role, split in dataset.splits.items():
        content = coco_annotations(split.records, dataset.classes) | {"info": info}
        yield f"annotations/instances_{role}.json", json.dumps(content)


def _voc(dataset: Dataset, folder: Path) -> Files:
    yield "labelmap.prototxt", names.label_map(dataset.classes)
    for role, split in dataset.splits.items():
        yield f"ImageSets/Main/{role}.txt", "".join(f"{record.picture.path.stem}\n" for record in split.records)
        for record in split.records:
            yield f"Annotations/{record.picture.path.stem}.xml", _voc_xml(record, dataset.made_by)


def _caffe(dataset: Dataset, folder: Path) -> Files:
    yield from ((path, content) for path, content in _voc(dataset, folder) if not path.startswith("ImageSets"))
    for role, split in dataset.splits.items():
        paths = [record.picture.path for record in split.records]
        yield f"{role}.txt", "".join(f"JPEGImages/{path.name} Annotations/{path.stem}.xml\n" for path in paths)


def _voc_xml(record: Record, made_by: str | None) -> bytes:
    root = add_with_children(Element("file"), "annotation", filename=record.picture.path.name)
    if made_by:
        add_with_children(root, "source", database=_credit(made_by))
    add_with_children(root, "size", width=record.shape[1], height=record.shape[0], depth=3)
    for label in record.labels:
        element = add_with_children(root, "object", name=label.name, difficult=int(label.difficult or label.crowd))
        add_with_children(element, "bndbox", **dict(zip(("xmin", "ymin", "xmax", "ymax"), label.box, strict=True)))
    return xml_files.dump(root)


def _credit(made_by: str) -> str:
    return f"Model-labelled by {made_by}"


def _yolo(dataset: Dataset, folder: Path) -> Files:
    description = {role: f"images/{role}" for role in dataset.splits}
    if dataset.made_by:
        description["description"] = _credit(dataset.made_by)
    yield "data.yaml", yaml_files.dump({**description, "names": dict(enumerate(dataset.classes))})
    for role, split in dataset.splits.items():
        for record in split.records:
            lines = [
                f"{dataset.class_index[label.name]} "
                f"{(x1 + x2) / 2:.8f} {(y1 + y2) / 2:.8f} {x2 - x1:.8f} {y2 - y1:.8f}\n"
                for label, (x1, y1, x2, y2) in zip(record.labels, record.fractions(), strict=True)
            ]
            yield f"labels/{role}/{record.picture.path.stem}.txt", "".join(lines)


def _mxnet_label(record: Record, dataset: Dataset) -> list[float]:
    """MXNet's iterator fails on a record with no objects, so a background image gets a row of padding."""
    rows = [
        [dataset.class_index[label.name], *box, int(label.difficult or label.crowd)]
        for label, box in zip(record.labels, record.fractions().tolist(), strict=True)
    ]
    return [2, 6, *itertools.chain.from_iterable(rows or [[-1] * 6])]


def _lst(dataset: Dataset, folder: Path) -> Files:
    yield "labelmap.prototxt", names.label_map(dataset.classes)
    for role, split in dataset.splits.items():
        lines = []
        for index, record in enumerate(split.records):
            numbers = "\t".join(f"{number:.9g}" for number in _mxnet_label(record, dataset))
            lines.append(f"{index}\t{numbers}\timages/{record.picture.path.name}\n")
        yield f"{role}.lst", "".join(lines)


def _rec(dataset: Dataset, folder: Path) -> Files:
    yield "labelmap.prototxt", names.label_map(dataset.classes)
    for role, split in dataset.splits.items():
        index = []
        with (folder / f"{role}.rec").open("wb") as file:
            for number, record in enumerate(split.records):
                index.append(f"{number}\t{file.tell()}\n")
                content = (folder / record.picture.path).read_bytes()
                file.write(recordio.pack(number, _mxnet_label(record, dataset), content))
        yield f"{role}.idx", "".join(index)


TARGETS = {
    "voc": Target(_voc, "JPEGImages", ("difficult",)),
    "coco": Target(_coco, "images/{role}", ("difficult", "crowd")),
    "yolo": Target(_yolo, "images/{role}", ()),
    "caffe": Target(_caffe, "JPEGImages", ("difficult",)),
    "lst": Target(_lst, "images", ("difficult",)),
    "rec": Target(_rec, "images", ("difficult",), keeps_images=False),
    "cvat": Target(tool_writers.cvat, "images/{role}", ("difficult",)),
    "labelstudio": Target(tool_writers.label_studio, "images/{role}", ()),
    "labelme": Target(tool_writers.labelme, "{role}", ("difficult",)),
}
