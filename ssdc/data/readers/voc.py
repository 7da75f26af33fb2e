"""PASCAL VOC: an XML file an image, with or without lists under ImageSets."""

import math
import re
from collections import defaultdict
from pathlib import Path
from xml.etree.ElementTree import Element

from ssdc.config import limits
from ssdc.data import outlines, text, xml_files
from ssdc.data.entries import Entry, Reading
from ssdc.data.folder_names import role_of, split_named
from ssdc.data.readers.base import Source, Splits
from ssdc.data.readers.per_image import PerImageReader
from ssdc.data.records import Box, Label
from ssdc.diagnostics import SsdcError, count

ROOT_TAG = re.compile(r"<(\w+:)?annotation[\s>/]", re.I)
ANY_TAG = re.compile(r"<\w+[\s>/]")
CLASS_LIST_ROW = re.compile(r"\S+\s+(-1|0|1)\s*")
CORNERS = ("xmin", "ymin", "xmax", "ymax")


class VocReader(PerImageReader):
    suffixes = (".xml",)

    def recognises(self, path: Path) -> bool:
        return text.contains(path, ROOT_TAG)

    def is_emptied(self, path: Path) -> bool:
        return self.folder.pairing.has_image(path.stem) and not text.contains(path, ANY_TAG)

    def stated_splits(self) -> Splits:
        """The other folders of ImageSets are for other tasks."""
        texts = self.tree.files(".txt")
        in_main = [path for path in texts if path.parent.as_posix().casefold().endswith("/imagesets/main")]
        in_image_sets = [path for path in texts if path.parent.name.casefold() == "imagesets"]
        lists = [path for path in in_main or in_image_sets if not _lists_one_class(path)]
        stems = {path.stem.casefold() for path in lists}
        found = defaultdict(list)
        for path in lists:
            # `cats_train.txt` is the training split, unless there is a `train.txt`.
            word = split_named(path.stem, stems)
            found[word if word and word not in stems else path.stem].append(Source(path))
        return dict(found)

    def stated_image(self, path: Path) -> str:
        try:
            return _parse(path).findtext("filename", "").strip()
        except SsdcError:
            return ""  # reported when it is read

    def parse(self, entries: list[Entry], reading: Reading) -> None:
        for entry in entries:
            read_annotation(entry, reading)


def read_annotation(entry: Entry, reading: Reading) -> None:
    try:
        root = _parse(entry.source)
    except SsdcError as error:
        reading.lose_file(entry, error)
        return
    entry.id = entry.source.stem
    entry.size = text.size(root.findtext("size/height"), root.findtext("size/width"))
    for position, element in enumerate(root.iter("object"), 1):
        shapes = [child for child in element if child.tag in ("bndbox", "robndbox")] or element.findall("polygon")
        if not shapes:
            reading.lose_box(entry, f"object {position}", "it has no <bndbox>")
        for shape in shapes:
            try:
                entry.labels.append(_label(element, shape))
            except ValueError as error:
                reading.lose_box(entry, f"object {position}", error)


def _lists_one_class(path: Path) -> bool:
    """`cat_train.txt` flags the images that show a cat; it is not a split."""
    if "_" not in path.stem or not role_of(path.stem.rpartition("_")[2]):
        return False
    return all(map(CLASS_LIST_ROW.fullmatch, text.head(path).splitlines()[:1]))


def _parse(path: Path) -> Element:
    root = xml_files.parse(path, limits.LABEL_FILE_MB)
    if root.tag != "annotation":
        message = f"the file is not a VOC annotation, with {count(len(root), 'element')} in <{root.tag}>"
        raise SsdcError("syntax", message, path, help="export it as PASCAL VOC")
    return root


def _label(element: Element, shape: Element) -> Label:
    name = element.findtext("name", "").strip()
    if not name:
        raise ValueError("it has no <name>")
    difficult, crowd = (text.flag(element.findtext(tag)) for tag in ("difficult", "iscrowd"))
    return Label(name, _box(element, shape), difficult, crowd)


def _box(element: Element, shape: Element) -> Box:
    def numbers(*tags: str) -> list[float]:
        return [text.number(shape.findtext(tag, "")) for tag in tags]

    if shape.tag == "robndbox":  # roLabelImg's
        *centre_and_size, radians = numbers("cx", "cy", "w", "h", "angle")
        return outlines.around_turned(outlines.from_centre(*centre_and_size), math.degrees(radians))
    if shape.find("xmin") is None:
        points = [point for point in shape.iter() if re.fullmatch(r"[xy]\d*", point.tag)]
        xs, ys = ([text.number(point.text) for point in points if point.tag[0] == axis] for axis in "xy")
        if xs and ys:
            return min(xs), min(ys), max(xs), max(ys)
    x1, y1, x2, y2 = numbers(*CORNERS)
    return outlines.around_turned((x1, y1, x2, y2), _rotation(element))


def _rotation(element: Element) -> float:
    """CVAT keeps it among an object's attributes."""
    for attribute in element.findall("attributes/attribute"):
        if attribute.findtext("name") == "rotation":
            return text.number(attribute.findtext("value"))
    return 0
