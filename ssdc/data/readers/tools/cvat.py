"""CVAT's XML 1.1: "for images", with shapes by image, and "for video", with tracks through frames."""

import os
import re
from pathlib import Path
from xml.etree.ElementTree import Element

from ssdc.config import limits
from ssdc.data import outlines, text, xml_files
from ssdc.data.entries import Entry, Reading
from ssdc.data.folder_names import role_of
from ssdc.data.readers.base import WHOLE, Source
from ssdc.data.readers.tools.base import ExportReader
from ssdc.data.readers.tools.drawn import NoAreaError, class_name, numbers, reading_shape
from ssdc.data.records import Box, Label
from ssdc.diagnostics import SsdcError

ROOT_TAG = re.compile(r"<annotations[\s>]", re.I)
OWN_TAG = re.compile(r"<(image|track)\s", re.I)
SUBSET = re.compile(r"\ssubset\s*=")
WITHOUT_AREA = ("points", "polyline", "skeleton")
NOT_SHAPES = ("tag", "attribute")


class CvatReader(ExportReader):
    tool = "CVAT"
    suffixes = (".xml",)

    def recognises(self, path: Path) -> bool:
        return bool(ROOT_TAG.search(text.head(path))) and text.contains(path, OWN_TAG)

    def parts_of(self, path: Path) -> list[str]:
        """A project's subsets, if any is named like a split."""
        parts = _subsets_in(path) if text.contains(path, SUBSET) else []
        return parts if any(map(role_of, parts)) else []

    def parse_export(self, source: Source, reading: Reading) -> list[Entry]:
        root = xml_files.parse(source.path, limits.LABEL_TABLE_MB)
        reading.classes += _declared_classes(root)
        own = [element for element in root if source.part in (None, _part_of(element))]
        entries = [_image_entry(element, source.path, reading) for element in own if element.tag == "image"]
        if tracks := [element for element in own if element.tag == "track"]:
            entries += _frame_entries(tracks, self._name_frames(root, source.path, reading), source.path, reading)
        return entries

    def _name_frames(self, root: Element, path: Path, reading: Reading) -> dict[int, str]:
        """The image of each frame. Tracks give only numbers."""
        if len(root.findall("meta/project/tasks/task")) > 1:
            message = "the tracks of a project's several videos do not say which image each frame is"
            raise SsdcError("ambiguous", message, path, help="export it as CVAT for images, or each task by itself")
        home = path.parent.parent if path.parent.name.casefold() == "annotations" else path.parent
        images = [image for image in self.tree.images() if image.is_relative_to(home)]
        references = [os.path.relpath(image, path.parent) for image in images]
        numbered = [re.fullmatch(r"frame_(\d{1,9})", image.stem, re.I) for image in images]
        is_of_video = root.findtext("meta/*/mode") != "annotation"  # or the names are the user's own
        if is_of_video and any(numbered):
            return {int(match[1]): name for match, name in zip(numbered, references, strict=True) if match}
        # Names of one length are in the same order however they are sorted.
        if root.findtext("meta/*/size") == str(len(images)) and len(set(map(len, references))) == 1:
            reading.report(path, "the tracks number their frames, and name no images", "took the images in order")
            first = int(root.findtext("meta/*/start_frame") or 0)
            return dict(enumerate(references, first))
        message = "the tracks' frames are not here as images such as frame_000000.png"
        raise SsdcError("no-images", message, path, help="export it as CVAT for images, with Save images on")


def _subsets_in(path: Path) -> list[str]:
    try:
        root = xml_files.parse(path, limits.LABEL_TABLE_MB)
    except SsdcError:
        return []  # reported when it is read
    return list(dict.fromkeys(_part_of(element) for element in root if element.tag in ("image", "track")))


def _part_of(element: Element) -> str:
    subset = element.get("subset", WHOLE).casefold()
    return role_of(subset) or subset


def _declared_classes(root: Element) -> list[str]:
    labels = root.findall("meta/*/labels/label")
    with_area = [label for label in labels if label.findtext("type") not in (*WITHOUT_AREA, *NOT_SHAPES)]
    return [name for label in with_area if (name := label.findtext("name", "").strip())]


def _image_entry(image: Element, path: Path, reading: Reading) -> Entry:
    name = image.attrib["name"]
    reference = f"{image.get('subset')}/{name}" if image.get("subset") else name
    entry = Entry(path, reference, size=text.size(image.get("height"), image.get("width")))
    for position, shape in enumerate((child for child in image if child.tag not in NOT_SHAPES), 1):
        with reading_shape(entry, position, reading):
            entry.labels.append(_label(shape, shape.get("label")))
    return entry


def _frame_entries(tracks: list[Element], images: dict[int, str], path: Path, reading: Reading) -> list[Entry]:
    """CVAT writes a track's shape for every frame, so nothing is interpolated here."""
    entries = {frame: Entry(path, image, may_be_unlabelled=True) for frame, image in images.items()}
    for position, track in enumerate(tracks, 1):
        for shape in (child for child in track if child.tag not in NOT_SHAPES):
            frame = int(shape.attrib["frame"])
            entry = entries.setdefault(frame, Entry(path, f"frame_{frame:06}", may_be_unlabelled=True))
            if not text.flag(shape.get("outside")):
                entry.may_be_unlabelled = False
                with reading_shape(entry, position, reading):
                    entry.labels.append(_label(shape, track.get("label")))
    return [entry for frame, entry in entries.items() if frame in images or not entry.may_be_unlabelled]


def _label(shape: Element, name: str | None) -> Label:
    box = _box(shape)
    flags = {attribute.get("name"): text.flag(attribute.text) for attribute in shape.findall("attribute")}
    return Label(class_name(name), box, flags.get("difficult", False))


def _box(shape: Element) -> Box:
    fields, degrees = shape.attrib, text.number(shape.get("rotation") or 0)
    match shape.tag:
        case "box":
            x1, y1, x2, y2 = numbers(fields, "xtl", "ytl", "xbr", "ybr")
            return outlines.around_turned((x1, y1, x2, y2), degrees)
        case "ellipse":
            return outlines.around_ellipse(*numbers(fields, "cx", "cy", "rx", "ry"), degrees=degrees)
        case "polygon":
            pairs = (point.split(",") for point in fields["points"].split(";") if point.strip())
            return outlines.around_points([(text.number(x), text.number(y)) for x, y in pairs])
        case "mask":
            return outlines.from_corner(*numbers(fields, "left", "top", "width", "height"))
        case "cuboid":
            corners = [corner + face for corner in ("tl", "bl", "tr", "br") for face in "12"]
            return outlines.around_points([numbers(fields, f"x{corner}", f"y{corner}") for corner in corners])
    if shape.tag in WITHOUT_AREA:
        raise NoAreaError(shape.tag)
    raise ValueError(f"CVAT has no shape called <{shape.tag}>")
