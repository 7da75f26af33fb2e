"""Write records for labelling tools. A model's boxes are marked as such, in each tool's own way."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement

from ssdc.data import xml_files
from ssdc.data.readers.tools.label_studio import LOCAL_FILES
from ssdc.data.records import Dataset, Files, Label, Record
from ssdc.data.xml_files import add_with_attributes, add_with_children

LABELME_VERSION = "5.0.1"  # of its format; LabelMe warns of a file without one
CVAT_DIFFICULT = {
    "name": "difficult",
    "mutable": False,
    "input_type": "checkbox",
    "default_value": "false",
    "values": ["false"],
}


def cvat(dataset: Dataset, folder: Path) -> Files:
    """CVAT for images 1.1, and the labels that a task needs before it can take them."""
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    project = add_with_children(SubElement(root, "meta"), "project", subsets="\n".join(dataset.splits))
    labels = SubElement(project, "labels")
    for name in dataset.classes:
        add_with_children(labels, "label", name=name, type="rectangle")
    source = "auto" if dataset.made_by else "manual"
    records = [(role, record) for role, split in dataset.splits.items() for record in split.records]
    for number, (role, record) in enumerate(records):
        name, (height, width) = record.picture.path.name, record.shape
        image = add_with_attributes(root, "image", id=number, name=name, subset=role, width=width, height=height)
        for label in record.labels:
            corners = dict(zip(("xtl", "ytl", "xbr", "ybr"), label.box, strict=True))
            box = add_with_attributes(image, "box", label=label.name, source=source, occluded=0, **corners, z_order=0)
            if label.difficult or label.crowd:
                add_with_attributes(box, "attribute", name="difficult").text = "true"
    yield "annotations.xml", xml_files.dump(root)
    attributes = [] if root.find("image/box/attribute") is None else [CVAT_DIFFICULT]
    declared = [{"name": name, "type": "rectangle", "attributes": attributes} for name in dataset.classes]
    yield "cvat_labels.json", _dump(declared)


def labelme(dataset: Dataset, folder: Path) -> Files:
    for role, split in dataset.splits.items():
        for record in split.records:
            content: dict[str, Any] = {
                "version": LABELME_VERSION,
                "flags": {},
                "shapes": [_labelme_shape(label, dataset.made_by) for label in record.labels],
                "imagePath": record.picture.path.name,
                "imageData": None,
                "imageHeight": record.shape.height,
                "imageWidth": record.shape.width,
            }
            yield f"{role}/{record.picture.path.stem}.json", _dump(content)


def _labelme_shape(label: Label, made_by: str | None) -> dict[str, Any]:
    return {
        "label": label.name,
        "points": [label.box[:2], label.box[2:]],
        "group_id": None,
        "description": f"Model-labelled by {made_by}, with a score of {label.score:.2f}" if made_by else "",
        "shape_type": "rectangle",
        "flags": {},
        **({"difficult": True} if label.difficult or label.crowd else {}),
    }


def label_studio(dataset: Dataset, folder: Path) -> Files:
    """Tasks to import, and the labelling interface that they need."""
    view = Element("View")
    add_with_attributes(view, "Image", name="image", value="$image", zoom="true")
    control = add_with_attributes(view, "RectangleLabels", name="label", toName="image")
    for name in dataset.classes:
        add_with_attributes(control, "Label", value=name)
    yield "labelling_config.xml", xml_files.dump(view)
    for role, split in dataset.splits.items():
        yield f"{role}.json", _dump([_task(record, role, dataset.made_by) for record in split.records])


def _task(record: Record, role: str, made_by: str | None) -> dict[str, Any]:
    data = {"image": LOCAL_FILES + quote(f"images/{role}/{record.picture.path.name}")}
    regions = [_region(label, number, record) for number, label in enumerate(record.labels, 1)]
    if made_by:
        return {"data": data, "predictions": [{"model_version": made_by, "result": regions}]}
    return {"data": data, "annotations": [{"result": regions}]}


def _region(label: Label, number: int, record: Record) -> dict[str, Any]:
    x1, y1, x2, y2 = (100 * corner / side for corner, side in zip(label.box, record.shape.xy * 2, strict=True))
    value = {"x": x1, "y": y1, "width": x2 - x1, "height": y2 - y1, "rotation": 0, "rectanglelabels": [label.name]}
    return {
        "id": f"box{number}",
        "type": "rectanglelabels",
        "from_name": "label",
        "to_name": "image",
        "original_width": record.shape.width,
        "original_height": record.shape.height,
        "image_rotation": 0,
        "value": value,
        **({} if label.score is None else {"score": label.score}),
    }


def _dump(content: object) -> str:
    return json.dumps(content, indent=1)
