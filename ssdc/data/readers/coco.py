"""COCO: one JSON file a split."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

from ssdc import files
from ssdc.config import limits
from ssdc.data import outlines, text
from ssdc.data.entries import Entry, Reading
from ssdc.data.readers.base import Source, Splits, TableReader
from ssdc.data.records import Box, Label
from ssdc.diagnostics import SsdcError

WITHOUT_BOXES = ("captions_", "panoptic_", "stuff_")
IMAGES = re.compile(r'"images"\s*:\s*\[\s*[^"\s\d]')
LABELS = re.compile(r'"(annotations|categories)"\s*:\s*\[')


class CocoReader(TableReader):
    suffixes = (".json",)

    def recognises(self, path: Path) -> bool:
        if not text.head(path).lstrip().startswith("{") or not text.contains(path, IMAGES):
            return False
        return text.contains(path, LABELS) or _is_cut_off(path)

    @cached_property
    def label_files(self) -> list[Path]:
        paths = self.tree.files(*self.suffixes)
        return [path for path in paths if not path.name.casefold().startswith(WITHOUT_BOXES) and self.recognises(path)]

    def splits(self) -> Splits:
        """COCO's own layout has the people a second time, with their keypoints."""
        instances = [path for path in self.label_files if path.name.casefold().startswith("instances_")]
        folders = {path.parent for path in instances}
        others = [path for path in self.label_files if path.parent not in folders]
        return self.splits_of([Source(path) for path in instances + others])

    def parse(self, source: Source, reading: Reading) -> list[Entry]:
        content = files.read_json(source.path, limits.LABEL_TABLE_MB)
        try:
            return _entries(content, source.path, reading)
        except (KeyError, TypeError, AttributeError) as error:
            lack = f"`{error.args[0]}` is missing" if isinstance(error, KeyError) else "a section has the wrong shape"
            remedy = "export it as COCO, with images, annotations and categories"
            raise SsdcError("syntax", f"the file is not COCO annotations: {lack}", source.path, help=remedy) from None


def labels_of(annotation: dict[str, Any], names: dict[str, str]) -> list[Label]:
    """With no `names`, a category's id is its name. Raises ValueError."""
    category = annotation.get("category_id")
    if category is None or (names and str(category) not in names):
        raise ValueError(f"there is no category {category}")
    name = names.get(str(category), str(category))
    difficult, crowd = (bool(annotation.get(key)) and text.flag(annotation[key]) for key in ("difficult", "iscrowd"))
    boxes, stated_area = _boxes(annotation), annotation.get("area")
    area = text.number(stated_area) if stated_area and len(boxes) == 1 else None
    return [Label(name, box, difficult, crowd, area) for box in boxes]


def _entries(content: Any, path: Path, reading: Reading) -> list[Entry]:
    categories = content.get("categories") or []
    names = {str(category["id"]): str(category["name"] or category["id"]).strip() for category in categories}
    entries = {str(image["id"]): _entry(image, path) for image in content["images"]}
    if len(entries) < len(content["images"]) or len(names) < len(categories):
        raise SsdcError("ambiguous", "two images or two categories share an id", path, help="give each its own id")
    reading.category_ids |= {names[str(category["id"])]: category["id"] for category in categories}
    for position, annotation in enumerate(content.get("annotations") or [], 1):
        entry = entries.get(str(annotation.get("image_id")))
        try:
            if entry is None:
                raise ValueError(f"there is no image {annotation.get('image_id')}")
            entry.labels += labels_of(annotation, names)
        except ValueError as error:
            reading.lose_box(entry or Entry(path), f"annotation {position}", error)
    return list(entries.values())


def _entry(image: dict[str, Any], path: Path) -> Entry:
    reference = str(image.get("file_name") or image.get("coco_url") or image["id"])
    return Entry(path, reference, size=text.size(image.get("height"), image.get("width")), id=image["id"])


def _boxes(annotation: dict[str, Any]) -> list[Box]:
    bbox = annotation.get("bbox")
    if isinstance(bbox, list) and bbox:
        stated = bbox if isinstance(bbox[0], list) else [bbox]
        if all(isinstance(box, list) and len(box) == 4 for box in stated):
            return [outlines.around_turned(_corners(box), _rotation(annotation)) for box in stated]
    polygons = annotation.get("segmentation")
    if isinstance(polygons, list) and polygons and all(isinstance(part, list) and len(part) > 5 for part in polygons):
        return [outlines.around_polygon([text.number(value) for part in polygons for value in part])]
    if isinstance(bbox, list) and len(bbox) == 5:
        raise ValueError("its bbox has a fifth number, and tools differ on how such a rotated box is meant")
    raise ValueError("it has no bbox of four numbers")


def _corners(bbox: list[Any]) -> Box:
    return outlines.from_corner(*map(text.number, bbox))


def _rotation(annotation: dict[str, Any]) -> float:
    """CVAT keeps it among the attributes."""
    attributes = annotation.get("attributes")
    stated = attributes.get("rotation") if isinstance(attributes, dict) else None
    return text.number(stated or annotation.get("rotation") or 0)


def _is_cut_off(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - text.HEAD_BYTES))
        return not file.read().rstrip().endswith(b"}")
