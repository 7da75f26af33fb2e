"""SageMaker Ground Truth's manifests, which Rekognition takes too: a line of JSON an image."""

import json
import re
from pathlib import Path
from typing import Any

from ssdc.data import outlines, text
from ssdc.data.class_numbers import class_number
from ssdc.data.entries import Entry, Reading
from ssdc.data.readers.base import Source
from ssdc.data.readers.tools.base import ExportReader
from ssdc.data.readers.tools.drawn import class_name, numbers, reading_shape
from ssdc.data.records import Label
from ssdc.diagnostics import SsdcError, count

BOX = re.compile(r'"class_id"\s*:')


class SageMakerReader(ExportReader):
    tool = "SageMaker Ground Truth"
    suffixes = (".manifest", ".jsonl", ".json")

    def recognises(self, path: Path) -> bool:
        """A job's input manifest names the images too, and has no boxes."""
        is_manifest = path.suffix.lower() == ".manifest" or '"source-ref"' in text.head(path)
        return is_manifest and text.contains(path, BOX)

    def is_unfinished(self, path: Path) -> bool:
        return "intermediate" in self.tree.inside(path)

    def parse_export(self, source: Source, reading: Reading) -> list[Entry]:
        images = (_parse_line(line, index, source.path) for index, line in text.lines(source.path))
        entries = [_entry(image, source.path, reading) for image in images]
        if unlabelled := sum(entry.left_out for entry in entries):
            reading.report(source.path, f"no job labelled {count(unlabelled, 'image')}", "left them out")
        return entries


def _parse_line(line: str, index: int, path: Path) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        message = f"line {index} is not valid JSON: {getattr(error, 'msg', error)}"
        raise SsdcError("syntax", message, path, help="a manifest has one whole object on each line") from None


def _entry(image: dict[str, Any], path: Path, reading: Reading) -> Entry:
    entry = Entry(path, str(image["source-ref"]))
    jobs = [key for key, value in image.items() if isinstance(value, dict) and "annotations" in value]
    if not jobs:
        entry.left_out = True
        return entry
    for job in _still_valid(jobs, image):
        earlier = set(entry.labels)
        size, *_ = image[job].get("image_size") or [{}]
        entry.size = text.size(size.get("height"), size.get("width"))
        names = _metadata(image, job).get("class-map") or {}
        for position, shape in enumerate(image[job]["annotations"], 1):
            with reading_shape(entry, position, reading):
                number = class_number(text.number(shape["class_id"]))
                name = class_name(names.get(number, number))
                label = Label(name, outlines.from_corner(*numbers(shape, "left", "top", "width", "height")))
                if label not in earlier:
                    entry.labels.append(label)
    return entry


def _still_valid(jobs: list[str], image: dict[str, Any]) -> list[str]:
    """A line keeps every job of a chain. One that adjusts boxes replaces those before it, and any other adds."""
    jobs = sorted(jobs, key=lambda job: str(_metadata(image, job).get("creation-date", "")))
    adjusting = [place for place, job in enumerate(jobs) if "adjustment-status" in _metadata(image, job)]
    return jobs[max(adjusting, default=0) :]


def _metadata(image: dict[str, Any], job: str) -> dict[str, Any]:
    return image.get(f"{job}-metadata") or {}
