"""PASCAL VOC: an XML file an image, with or without lists under ImageSets."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import ClassVar
from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree

from ssdc import files
from ssdc.config import limits
from ssdc.data import text
from ssdc.data.readers.base import Reader, Splits, listed_stem
from ssdc.data.records import Label, Picture, Record
from ssdc.data.tree import role_of
from ssdc.diagnostics import SsdcError, count

CORNERS = ("xmin", "ymin", "xmax", "ymax")


class VocReader(Reader):
    suffixes: ClassVar[tuple[str, ...]] = (".xml", ".txt")

    def splits(self) -> Splits:
        annotations = [path for paths in self._annotations.values() for path in paths]
        if not any(re.search(r"<annotation[\s>/]", text.head(path), re.I) for path in annotations[:50]):
            return {}
        lists = defaultdict(list)
        for path in self.tree.files(".txt"):
            folders = [folder.casefold() for folder in self.tree.inside(path)[:-1]]
            if folders[-2:] == ["imagesets", "main"] or folders[-1:] == ["imagesets"]:
                # `cat_train.txt` lists one class; it is not a split.
                if "_" not in path.stem or not role_of(path.stem.rpartition("_")[2]):
                    lists[path.stem].append(path)
            elif role_of(path.stem) and any(map(self._names_one, text.head(path).splitlines()[:5])):
                lists[path.stem].append(path)
        if lists:
            self.report_unlisted(annotations, lists)
        return dict(lists) or self.by_folder(annotations)

    def read(self, paths: Sequence[Path]) -> list[Record]:
        if all(path.suffix.lower() == ".txt" for path in paths):
            listed = [self._listed(line, path) for path in paths for _, line in text.lines(path)]
            return [record for record in listed if record]
        parsed = {path: self.annotation(path) for path in paths}
        records = [record for record in parsed.values() if record]
        broken = [path for path, record in parsed.items() if not record]
        others = [path for group in self._annotations.values() for path in group if path not in parsed]
        return [*records, *self.unlabelled(records, broken + others)]

    def annotation(self, path: Path, picture: Picture | None = None) -> Record | None:
        try:
            root = _parse(path)
        except SsdcError as error:
            self.skip_file(path, error)
            return None
        labels = []
        for position, element in enumerate(root.findall("object"), 1):
            try:
                labels.append(_label(element))
            except ValueError as error:
                self.lose_box(path, f"object {position}", error)
        if picture is None:
            picture = self.picture_beside(path)
            if not self.tree.has_image(path.stem) and (stated := root.findtext("filename", "").strip()):
                picture = self.picture(stated, path)
        return Record(picture, tuple(labels), path, _size(root), id=path.stem)

    @cached_property
    def _annotations(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in self.tree.files(".xml"):
            found[path.stem.casefold()].append(path)
        return dict(found)

    def _names_one(self, line: str) -> bool:
        """A line that ends in an annotation's own name is Caffe's, and pairs it with an image."""
        return listed_stem(line) in self._annotations and not line.strip().casefold().endswith(".xml")

    def _listed(self, line: str, source: Path) -> Record | None:
        line = line.strip('"')
        if listed_stem(line) not in self._annotations and re.fullmatch(r".+\s+(-?1|0|\d+)", line):
            line = line.rsplit(maxsplit=1)[0]
        if not (candidates := self._annotations.get(listed_stem(line))):
            return self.background(self.picture(line, source))
        near = {*source.parts, *line.split("/"), source.stem}
        return self.annotation(max(candidates, key=lambda path: len(near & set(path.parts))))


def _parse(path: Path) -> Element:
    try:
        root: Element = ElementTree.fromstring(files.read_bytes(path, limits.LABEL_FILE_MB).lstrip())
    except (ParseError, ValueError, LookupError) as error:
        reason = "it declares entities, which are never expanded" if "Forbidden" in type(error).__name__ else error
        raise SsdcError("syntax", f"the file is not usable XML: {reason}", path, help="export it again") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].casefold()
    if root.tag != "annotation":
        message = f"the file is not a VOC annotation, with {count(len(root), 'element')} in <{root.tag}>"
        raise SsdcError("syntax", message, path, help="export it as PASCAL VOC")
    return root


def _label(element: Element) -> Label:
    name, box = element.findtext("name", "").strip(), element.find("bndbox")
    if not name or box is None:
        raise ValueError("it has no <name> or no <bndbox>")
    x1, y1, x2, y2 = (text.number(box.findtext(corner, "")) for corner in CORNERS)
    difficult, crowd = (text.flag(element.findtext(tag)) for tag in ("difficult", "iscrowd"))
    return Label(name, (x1, y1, x2, y2), difficult, crowd)


def _size(root: Element) -> tuple[int, int] | None:
    return text.size(root.findtext("size/height"), root.findtext("size/width"))
