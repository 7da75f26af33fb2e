"""COCO: one JSON file a split."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ssdc import files
from ssdc.config import limits
from ssdc.data import text
from ssdc.data.readers.base import Reader, Splits
from ssdc.data.records import Label, Record
from ssdc.diagnostics import SsdcError

OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_")
SECTIONS = ('"images"', '"annotations"', '"categories"', '"licenses"', '"info"')


class CocoReader(Reader):
    suffixes = (".json",)

    def splits(self) -> Splits:
        found = [
            path
            for path in self.tree.files(".json")
            if not path.name.casefold().startswith(OTHER_TASKS) and not self.tree.has_image(path.stem)
            if (start := text.head(path).lstrip()).startswith("{") and any(section in start for section in SECTIONS)
        ]
        return self.by_file([path for path in found if path.name.casefold().startswith("instances_")] or found)

    def declared_classes(self) -> list[str]:
        return list(self.category_ids)

    def read(self, paths: Sequence[Path]) -> list[Record]:
        return [record for path in paths for record in self._read(path)]

    def _read(self, path: Path) -> list[Record]:
        content = files.read_json(path, limits.LABEL_TABLE_MB)
        try:
            categories = content.get("categories") or []
            names = {str(category["id"]): str(category["name"] or category["id"]).strip() for category in categories}
            self.category_ids |= {names[str(category["id"])]: category["id"] for category in categories}
            images = {str(image["id"]): image for image in content["images"]}
            if len(images) < len(content["images"]) or len(names) < len(categories):
                raise SsdcError(
                    "ambiguous", "two images or two categories share an id", path, help="give each its own id"
                )
            labels = defaultdict(list)
            for position, annotation in enumerate(content.get("annotations") or [], 1):
                try:
                    if (image := str(annotation.get("image_id"))) not in images:
                        raise ValueError(f"there is no image {image}")
                    labels[image].append(label(annotation, names))
                except ValueError as error:
                    self.lose_box(path, f"annotation {position}", error)
            split = self.tree.split_of(path, by_name=True)
            return [
                Record(
                    self.picture(str(image.get("file_name") or image.get("coco_url") or key), path, split),
                    tuple(labels[key]),
                    path,
                    text.size(image.get("height"), image.get("width")),
                    id=image["id"],
                )
                for key, image in images.items()
            ]
        except (KeyError, TypeError, AttributeError) as error:
            lack = f"`{error.args[0]}` is missing" if isinstance(error, KeyError) else "a section has the wrong shape"
            message = f"the file is not COCO annotations: {lack}"
            raise SsdcError(
                "syntax", message, path, help="export it as COCO, with images, annotations and categories"
            ) from None


def label(annotation: dict[str, Any], names: dict[str, str]) -> Label:
    if (name := names.get(str(annotation.get("category_id")))) is None:
        raise ValueError(f"there is no category {annotation.get('category_id')}")
    bbox, area = annotation.get("bbox"), annotation.get("area")
    if not isinstance(bbox, list) or len(bbox) != 4:
        raise ValueError("it has no bbox of four numbers")
    x, y, width, height = map(text.number, bbox)
    difficult, crowd = annotation.get("difficult"), annotation.get("iscrowd")
    return Label(
        name,
        (x, y, x + width, y + height),
        bool(difficult) and text.flag(difficult),
        bool(crowd) and text.flag(crowd),
        text.number(area) if area else None,
    )
