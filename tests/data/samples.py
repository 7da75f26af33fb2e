"""Small datasets that tests write, and ways to look at what was read."""

import json
from pathlib import Path

import numpy as np
from helpers import voc_xml, write_tree

from ssdc.config.settings import Data
from ssdc.data import dataset

CSV = "filename,class,xmin,ymin,xmax,ymax\na.jpg,Café $1,10.5,20,50,60\n"
COCO = {
    "images": [{"id": 0, "file_name": "a.jpg", "width": 100, "height": 80}],
    "annotations": [{"image_id": 0, "category_id": 7, "bbox": [10.5, 20, 39.5, 40]}],
    "categories": [{"id": 7, "name": "Café $1"}],
}
XML = voc_xml(("Café $1", 10.5, 20, 50, 60))
SIZE = (100, 80)
BOX = (10, 20, 50, 60)
FRACTIONS = "0.3 0.5 0.4 0.5"  # BOX, as YOLO has it


def load(root, **keys):
    return dataset.load(Data(root=str(root), **{"holdout": 0} | keys), 0, ("train", "val", "test"))


def boxes_of(data):
    """Every box, as (image size, class, corners)."""
    records = [record for split in data.splits.values() for record in split.records]
    return sorted(
        (record.size, label.name, *np.round(label.box, 2).tolist()) for record in records for label in record.labels
    )


def written(labels, images=(), root="d"):
    """`images` is a list, or names with spaces between."""
    return write_tree(root, dict.fromkeys(images.split() if isinstance(images, str) else images, SIZE) | labels)


def yolo(number=0):
    return f"{number} {FRACTIONS}\n"


def voc(name="nut"):
    return voc_xml((name, *BOX))


def table(*rows):
    """From pairs of an image and a class."""
    return "filename,class,xmin,ymin,xmax,ymax\n" + "".join(f"{image},{name},10,20,50,60\n" for image, name in rows)


def coco(*rows, **annotation):
    """From pairs of an image and a class. Keywords replace those of each annotation."""
    names = sorted({name for _, name in rows})
    return json.dumps(
        {
            "images": [{"id": number, "file_name": image} for number, (image, _) in enumerate(rows)],
            "annotations": [
                {"image_id": number, "category_id": names.index(name) + 1, "bbox": [10, 20, 40, 40]} | annotation
                for number, (_, name) in enumerate(rows)
            ],
            "categories": [{"id": number, "name": name} for number, name in enumerate(names, 1)],
        }
    )


def classes_by_image(data):
    """Each image's classes, with spaces between, by its path from the root."""
    records = [record for split in data.splits.values() for record in split.records]
    return {name_of(record, data): " ".join(label.name for label in record.labels) for record in records}


def images_by_role(data):
    return {
        role: " ".join(sorted(record.picture.path.stem for record in split.records))
        for role, split in data.splits.items()
    }


def name_of(record, data):
    path = record.picture.path
    return path.relative_to(data.root if path.is_relative_to(data.root) else Path.cwd()).as_posix()


def corners_of(data):
    return [row[2:] for row in boxes_of(data)]


def said(data):
    return "\n".join(" ".join(problem) for problem in data.problems)
