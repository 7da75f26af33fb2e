"""Pick the images, run the model on them, and write them with its boxes as a dataset."""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ssdc import progress
from ssdc.boxes import geometry
from ssdc.boxes.objects import Found
from ssdc.data import convert, images, likeness
from ssdc.data.records import Dataset, Label, Record, Split
from ssdc.data.seen import NOTHING, Seen, digest_of
from ssdc.diagnostics import SsdcError, count, suggest
from ssdc.label import folder, picking, sources
from ssdc.model.detector import Detector
from ssdc.model.inputs import MeasuredImage

log = logging.getLogger(__name__)
SHORTEST_SIDE = 1  # pixel; nobody could take hold of a smaller box to correct it


@dataclass(frozen=True)
class LabelledImage:
    image: Path
    copy: Path
    boxes: int


@dataclass(frozen=True)
class Labelled:
    out: Path
    format: str
    threshold: float
    images: list[LabelledImage]  # if they were picked, the most worthwhile first

    @property
    def boxes(self) -> int:
        return sum(image.boxes for image in self.images)

    def to_json(self) -> dict[str, Any]:
        listed = [{"image": str(each.image), "copy": str(each.copy), "boxes": each.boxes} for each in self.images]
        settings = {"out": str(self.out), "format": self.format, "threshold": self.threshold}
        return {**settings, "boxes": self.boxes, "images": listed}


def label(
    detector: Detector, model: Path, inputs: Sequence[Path], to: str, out: Path, pick: int | None, threshold: float
) -> Labelled:
    if to not in folder.STEPS:
        remedy = suggest(to, folder.STEPS, "--to {}")
        raise SsdcError("unknown-choice", f"`{to}` is not a format to label in", "--to", help=remedy)
    if pick is not None and pick < 1:
        raise SsdcError("out-of-range", f"cannot pick {pick} images", "--pick", help="for example, --pick 50")
    folder.check_free(out, inputs, detector.settings.overwrite)
    records = _pass_over_known(detector, sources.gather(inputs))
    if pick:
        records = _pick(detector, records, pick)
    found = _detect(detector, records, threshold, "Labelling")
    records = [_with_labels(record, own, detector.classes) for record, own in zip(records, found, strict=True)]
    for notice in detector.list_notices():
        log.warning("%s", notice)

    made_by = "/".join(model.absolute().parts[-2:])  # its run and its name, and no more of the user's folders
    dataset = Dataset(to, out, detector.classes, {"train": Split("train", records)}, made_by=made_by)
    copies = folder.write(dataset, to, out, threshold).splits["train"].records
    listed = [
        LabelledImage(record.picture.path, out / copy.picture.path, len(record.labels))
        for record, copy in zip(records, copies, strict=True)
    ]
    return Labelled(out, to, threshold, listed)


def _pass_over_known(detector: Detector, records: list[Record]) -> list[Record]:
    """They have the user's labels, which the model's would contradict in the next round of training."""
    seen = detector.past if isinstance(detector.past, Seen) else NOTHING
    known = seen.trained | seen.validated
    if not known:
        return records
    new = [record for record in progress.each("Identifying", len(records), records) if not _is_among(record, known)]
    if not new:
        message = "the model was trained or validated on every one of these images, so they have labels"
        remedy = "name new images; `ssdc detect` shows what it finds in these"
        raise SsdcError("no-images", message, records[0].picture.path.parent, help=remedy)
    if passed_over := len(records) - len(new):
        log.info("Passed over %s that the model was trained or validated on", count(passed_over, "image"))
    return new


def _pick(detector: Detector, records: list[Record], wanted: int) -> list[Record]:
    found = _detect(detector, records, picking.LOWEST_SCORE * detector.threshold, "Picking")
    ranked = picking.rank(found, likeness.looks_of(records), detector.threshold)
    return [records[index] for index in itertools.islice(ranked, wanted)]


def _is_among(record: Record, digests: frozenset[bytes]) -> bool:
    """The model may know a photograph by the upright copy that an earlier round made of it."""
    forms = images.read_encoded(record.picture), convert.portable_image(record, record.shape)[0]
    return any(digest_of(content) in digests for content in forms)


def _detect(detector: Detector, records: list[Record], threshold: float, title: str) -> list[Found]:
    stream = detector.stream(records, MeasuredImage.of_record, threshold)
    return [found for _, found in progress.each(title, len(records), stream)]


def _with_labels(record: Record, found: Found, classes: list[str]) -> Record:
    found = replace(found, boxes=found.boxes.astype(float).clip(0, record.shape.box_scale).round(2))
    found = found[geometry.sides(found.boxes).min(axis=1) >= SHORTEST_SIDE]
    labels = [
        Label(classes[number], (x1, y1, x2, y2), score=round(score, 4))
        for number, score, (x1, y1, x2, y2) in found.rows()
    ]
    return replace(record, labels=tuple(labels))
