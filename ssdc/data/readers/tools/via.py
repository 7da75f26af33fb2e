"""The VGG Image Annotator, versions 1 and 2: its annotations as JSON or CSV, and its project files."""

import csv
import io
import json
import math
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ssdc import files
from ssdc.config import limits
from ssdc.data import outlines, text
from ssdc.data.entries import Entry, Reading
from ssdc.data.readers.base import Source
from ssdc.data.readers.tools.base import ExportReader
from ssdc.data.readers.tools.drawn import NoAreaError, class_name, numbers, reading_shape
from ssdc.data.records import UNNAMED_CLASS, Box, Label
from ssdc.diagnostics import SsdcError, listing

EARLY_KEY = re.compile(r'"(_via_\w+|regions|base64_img_data)"\s*:')
SHAPE = re.compile(r'"shape_attributes"\s*:')
CSV_HEADER = re.compile(r"^(?=.*region_shape_attributes).*?([,;\t])", re.M | re.I)
# Users name a region's attributes as they like. These words in a name mark the class, the surest first.
CLASS_WORDS = ("class", "label", "categor", "species", "object", "type", "name")
PLACEHOLDERS = ("", "not_defined", "undefined", "unknown")  # what VIA's own project fills in

Regions = dict[str, list[Any]]  # by image


class ViaReader(ExportReader):
    tool = "VIA"
    suffixes = (".json", ".csv")

    def recognises(self, path: Path) -> bool:
        if path.suffix.lower() == ".csv":
            return "region_shape_attributes" in text.head(path).casefold()
        return bool(EARLY_KEY.search(text.head(path))) and text.contains(path, SHAPE)

    def parse_export(self, source: Source, reading: Reading) -> list[Entry]:
        path = source.path
        regions_by_image, definitions = (_read_csv(path), {}) if path.suffix.lower() == ".csv" else _read_json(path)
        attribute = _class_attribute([region for regions in regions_by_image.values() for region in regions], path)
        options = definitions.get(attribute or "", {}).get("options") or {}
        entries = []
        for image, regions in regions_by_image.items():
            # A project lists its images before anyone has looked at them.
            entries.append(entry := Entry(path, image, may_be_unlabelled=not regions))
            for position, region in enumerate(regions, 1):
                with reading_shape(entry, position, reading):
                    box = _box(region["shape_attributes"])
                    name = (
                        _class_of(region["region_attributes"].get(attribute), options) if attribute else UNNAMED_CLASS
                    )
                    entry.labels.append(Label(name, box))
        return entries


def _read_json(path: Path) -> tuple[Regions, dict[str, Any]]:
    """The regions, and what a project says of their attributes."""
    content = files.read_json(path, limits.LABEL_TABLE_MB)
    definitions = {}
    if "_via_img_metadata" in content:
        content, definitions = content["_via_img_metadata"], content.get("_via_attributes", {}).get("region", {})
    regions: Regions = {}
    for image in _items(content):
        regions.setdefault(str(image["filename"]), []).extend(filter(None, _items(image.get("regions") or [])))
    return regions, definitions


def _items(collection: Any) -> Sequence[Any]:
    """Version 1 keeps in a table what version 2 keeps in a list."""
    return list(collection.values() if isinstance(collection, dict) else collection)


def _read_csv(path: Path) -> Regions:
    content = files.read_text(path, limits.LABEL_TABLE_MB)
    if not (header := CSV_HEADER.search(content[: text.HEAD_BYTES])):
        raise KeyError("region_shape_attributes")
    lines = io.StringIO(content[header.start() :], newline=None)
    rows = csv.reader(lines, delimiter=header[1], skipinitialspace=True)
    regions: Regions = {}
    try:
        headings = [heading.strip("# ").casefold() for heading in next(rows)]
        for row in (dict(zip(headings, row, strict=False)) for row in rows if any(map(str.strip, row))):
            shape, attributes = json.loads(row["region_shape_attributes"]), json.loads(row["region_attributes"])
            own = regions.setdefault(row["filename"].strip(), [])
            if shape:
                own.append({"shape_attributes": shape, "region_attributes": attributes})
    except csv.Error, ValueError, RecursionError:
        message = f"row {rows.line_num} does not hold a region's shape and attributes"
        raise SsdcError("syntax", message, path, help="export it again") from None
    return regions


def _class_attribute(regions: list[Any], path: Path) -> str | None:
    """None if regions have no attributes, as when there is only one class."""
    stated = (region.get("region_attributes") or {} for region in regions)
    uses = Counter(name for attributes in stated for name, value in attributes.items() if _is_filled(value))
    usual = [name for name, times in uses.items() if 2 * times > max(uses.values())]
    if len(uses) < 2:
        return next(iter(uses), None)
    for word in CLASS_WORDS:
        if fitting := [name for name in usual if word in name.casefold()]:
            return min(fitting, key=len)
    if len(usual) == 1:
        return usual[0]
    message = f"any of the regions' attributes could hold their class: {listing(usual)}"
    raise SsdcError("ambiguous", message, path, help="in VIA, rename the right one to `class` and export again")


def _is_filled(value: Any) -> bool:
    return any(value.values()) if isinstance(value, dict) else str(value).strip() not in PLACEHOLDERS


def _class_of(value: Any, options: dict[str, Any]) -> str:
    if isinstance(value, dict):  # of checkboxes
        ticked = [option for option, is_ticked in value.items() if is_ticked]
        if len(ticked) > 1:
            raise ValueError(f"it has several classes ({listing(ticked)})")
        value = next(iter(ticked), None)
    name = class_name(value)
    return class_name(options.get(name) or name) if name.isdigit() else name


def _box(shape: dict[str, Any]) -> Box:
    match kind := shape["name"].strip().casefold():
        case "rect":
            return outlines.from_corner(*numbers(shape, "x", "y", "width", "height"))
        case "polygon":
            xs, ys = map(text.number, shape["all_points_x"]), map(text.number, shape["all_points_y"])
            return outlines.around_points(list(zip(xs, ys, strict=False)))
        case "circle":
            return outlines.around_ellipse(*numbers(shape, "cx", "cy", "r", "r"))
        case "ellipse":
            degrees = math.degrees(text.number(shape.get("theta") or 0))
            return outlines.around_ellipse(*numbers(shape, "cx", "cy", "rx", "ry"), degrees=degrees)
        case "point" | "polyline":
            raise NoAreaError(kind)
    raise ValueError(f"VIA has no shape called `{kind}`")
