"""Check every image and box. Whatever is changed or left out is reported."""

import math
import unicodedata
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import replace

from ssdc import progress
from ssdc.data import images
from ssdc.data.records import Dataset, Label, Picture, Problem, Record, Split
from ssdc.diagnostics import SsdcError, count, listing
from ssdc.size import Size

ROUNDING = 0.01  # pixels past the edge that are not worth a report


def clean(name: str, records: list[Record], problems: list[Problem]) -> Split:
    """This empties `records`, so that a large dataset's boxes are never held both as read and as cleaned."""
    split, boxes_read = Split(name, []), sum(len(record.labels) for record in records)
    waiting = deque(_merge_repeats(records, problems))
    records.clear()
    for _ in progress.each(f"Checking {name}", len(waiting), range(len(waiting))):
        record = waiting.popleft()
        try:
            cleaned = _clean_record(record, images.measure(record.picture), problems)
        except SsdcError as error:
            boxes = f", with its {count(len(record.labels), 'box')} in {record.source.name}" if record.labels else ""
            problems.append(Problem(str(record.picture), error.message, f"left it out{boxes}"))
            continue
        if record.labels and not cleaned.labels:  # it shows something, so it is no background
            problems.append(Problem(str(record.picture), "none of the image's boxes could be kept", "left it out"))
        else:
            split.records.append(cleaned)
    split.dropped = boxes_read - split.boxes
    return split


def as_stated(name: str, records: list[Record], problems: list[Problem]) -> Split:
    """Ground truth for scoring another tool's detections: untouched, and with no need of the images."""
    kept = []
    for record in records:
        if record.fractional and not record.size:
            kept += clean(name, [record], problems).records
        elif record.fractional:
            kept.append(_clean_record(record, record.shape, problems))
        else:
            kept.append(replace(record, size=record.size or Size(1, 1)))  # boxes in pixels are scored without it
    return Split(name, kept)


def report_similar_classes(dataset: Dataset) -> None:
    spellings = defaultdict(list)
    for name in dataset.classes:
        spellings[unicodedata.normalize("NFKC", name).casefold().strip(" \t.,;")].append(name)
    for names in spellings.values():
        if len(names) > 1:
            problem = f"the classes {listing(names)} differ only in case, spacing, punctuation or Unicode form"
            dataset.problems.append(Problem(str(dataset.root), problem, "kept them apart; dataset.rename merges them"))


def _merge_repeats(records: list[Record], problems: list[Problem]) -> list[Record]:
    """An image listed twice would otherwise teach that each entry's boxes are the other's background."""
    merged: dict[Picture, Record] = {}
    for record in records:
        earlier = merged.setdefault(record.picture, record)
        if earlier is not record:
            earlier, record = _in_one_frame(earlier, record)
            more = tuple(label for label in record.labels if label not in earlier.labels)
            merged[record.picture] = replace(earlier, labels=earlier.labels + more)
            action = "kept it once, with all its boxes"
            problems.append(Problem(str(record.source), f"{record.picture} is listed again", action))
    return list(merged.values())


def _in_one_frame(first: Record, second: Record) -> tuple[Record, Record]:
    """Joined formats may give one image's boxes in different units."""
    if (first.fractional, first.size) == (second.fractional, second.size):
        return first, second
    with suppress(SsdcError):  # an unreadable image is reported later
        size = images.measure(first.picture)
        return _in_pixels(first, size), _in_pixels(second, size)
    return first, second


def _in_pixels(record: Record, size: Size) -> Record:
    across, down = _scale(record, size)
    factors = across, down, across, down
    boxes = (record.pixel_boxes() * factors).round(3).tolist()
    labels = tuple(label._replace(box=tuple(box)) for label, box in zip(record.labels, boxes, strict=True))
    return replace(record, labels=labels, size=size, fractional=False)


def _scale(record: Record, size: Size) -> tuple[float, float]:
    """Across and down, from the record's numbers to pixels. A stated size that is merely swapped changes nothing."""
    height, width = size
    if record.fractional:
        return width, height
    if record.size is None or record.size == (width, height):
        return 1, 1
    return width / record.size[1], height / record.size[0]


def _clean_record(record: Record, size: Size, problems: list[Problem]) -> Record:
    def report(problem: str, action: str) -> None:
        where = "" if record.source.stem == record.picture.path.stem else f" in {record.picture.path.name}"
        problems.append(Problem(str(record.source), problem + where, action))

    height, width = size
    across, down = _scale(record, size)
    if not record.fractional and record.size and record.size != size:
        is_scaled = (across, down) != (1, 1)
        action = "scaled the boxes to the image" if is_scaled else "took the boxes as drawn on the displayed image"
        report(f"the stated size is {record.size[1]}x{record.size[0]} and the image is {width}x{height}", action)

    def describe(label: Label) -> str:
        return f"the {label.name} box at {', '.join(f'{value:g}' for value in label.box)}"

    kept = []
    for label in record.labels:
        x1, y1, x2, y2 = label.box
        x1, y1, x2, y2 = x1 * across, y1 * down, x2 * across, y2 * down
        if not math.isfinite(x1 + y1 + x2 + y2):
            report(f"{describe(label)} is not finite", "dropped the box")
            continue
        if x2 - x1 < ROUNDING or y2 - y1 < ROUNDING:
            report(f"{describe(label)} is {'inverted' if x2 < x1 or y2 < y1 else 'flat'}", "dropped the box")
            continue
        box = (max(x1, 0.0), max(y1, 0.0), min(x2, width), min(y2, height))
        if box[2] - box[0] < ROUNDING or box[3] - box[1] < ROUNDING:
            report(f"{describe(label)} lies outside the {width}x{height} image", "dropped the box")
            continue
        if max(-x1, -y1, x2 - width, y2 - height) > ROUNDING:
            report(f"{describe(label)} reaches past the edge", "clipped the box")
        kept.append(label if box == label.box else label._replace(box=box))
    return Record(record.picture, tuple(kept), record.source, size, id=record.id)
