"""Write a dataset in another format, with its images."""

import logging
import re
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from ssdc import files, progress
from ssdc.data import images
from ssdc.data.records import Dataset, Picture, Record, Split
from ssdc.data.writers import TARGETS
from ssdc.diagnostics import SsdcError, count, suggest
from ssdc.size import Size

log = logging.getLogger(__name__)
# In a file's name: what would make it hidden or a comment, be trimmed, pass for a folder, or not be text at all.
UNFIT_FOR_A_LIST = re.compile(r'^[.#"\s]|["\s]$|[\\\x00-\x1f\ud800-\udfff]')


def convert(dataset: Dataset, to: str, out: Path, resize: int | None = None, shuffle_seed: int | None = None) -> None:
    """`resize` shrinks larger images to that longer side. The folder appears whole or not at all."""
    if to not in TARGETS:
        raise SsdcError(
            "unknown-choice", f"`{to}` is not a format to write", "--to", help=suggest(to, TARGETS, "--to {}")
        )
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise SsdcError("exists", "this is not a new or empty folder", out, help="choose another with --out")
    if dataset.format != "shapes" and out.resolve().is_relative_to(dataset.root.resolve()):
        raise SsdcError(
            "exists", "a copy inside the dataset would be read as part of it", out, help="choose a folder beside it"
        )
    target = TARGETS[to]
    labels = [label for split in dataset.splits.values() for label in split.labels()]
    for flag in ("difficult", "crowd"):
        if flag not in target.holds_flags and (flagged := sum(getattr(label, flag) for label in labels)):
            instead = "difficult ones" if target.holds_flags else "ordinary ones"
            log.warning("%s has no %s flag, so %s become %s", to, flag, count(flagged, f"{flag} box"), instead)

    with files.replacing(out.absolute()) as folder:
        write(dataset, to, folder, resize, shuffle_seed)


def write(
    dataset: Dataset, to: str, folder: Path, resize: int | None = None, shuffle_seed: int | None = None
) -> Dataset:
    """Returns the dataset as it was written, with each image by its path from `folder`."""
    target, taken, splits = TARGETS[to], set[str](), {}
    for role, split in dataset.splits.items():
        order = np.arange(len(split.records))
        if shuffle_seed is not None:
            np.random.default_rng(shuffle_seed).shuffle(order)
        place = Path(target.image_folder.format(role=role))
        (folder / place).mkdir(parents=True, exist_ok=True)
        indices = progress.each(f"Writing {role}", len(order), order)
        splits[role] = Split(role, [_copy(split.records[index], folder, place, taken, resize) for index in indices])
    written = replace(dataset, splits=splits)
    for name, content in target.write(written, folder):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    if not target.keeps_images:
        shutil.rmtree(folder / target.image_folder)
    return written


def portable_image(record: Record, size: Size) -> tuple[bytes, str]:
    """The content of an image's copy, and its suffix."""
    picture = record.picture
    content = b"" if picture.paint else images.read_encoded(picture)
    suffix = ".jpg" if content.startswith(images.JPEG_START) else ".png"
    # Other tools ignore EXIF rotation and know few formats, so only plain JPEG and PNG are copied as they are.
    if size != record.shape or not content.startswith((images.JPEG_START, b"\x89PNG")) or images.is_turned(picture):
        content = images.encode(cv2.resize(images.decode(picture), size.xy, interpolation=cv2.INTER_AREA), suffix)
    return content, suffix


def _copy(record: Record, folder: Path, place: Path, taken: set[str], resize: int | None) -> Record:
    picture, (height, width) = record.picture, record.shape
    scale = min(1, resize / max(height, width)) if resize else 1
    size = Size(max(1, round(height * scale)), max(1, round(width * scale)))
    content, suffix = portable_image(record, size)
    stem = UNFIT_FOR_A_LIST.sub("_", picture.path.stem) + ("" if picture.offset is None else f"_{len(taken):06}")
    while stem.casefold() in taken:
        stem = f"{stem}_{len(taken)}"
    taken.add(stem.casefold())
    path = place / f"{stem}{suffix}"
    (folder / path).write_bytes(content)
    boxes = (record.fractions() * size.box_scale).tolist()
    labels = [label._replace(box=tuple(box), area=None) for label, box in zip(record.labels, boxes, strict=True)]
    return replace(record, picture=Picture(path), labels=record.labels if scale == 1 else tuple(labels), size=size)
