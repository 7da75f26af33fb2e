"""Tell boxes in pixels from boxes in fractions of the image, whatever their format says."""

from enum import Enum, auto
from pathlib import Path

from ssdc.data.entries import Entry, Reading
from ssdc.diagnostics import SsdcError, count

LARGEST_FRACTION = 1.5  # a box may reach past the edge


class Unit(Enum):
    """What a format's boxes are due in."""

    PIXELS = auto()
    FRACTIONS = auto()
    EITHER = auto()


def settle_units(entries: list[Entry], due: Unit, where: Path, reading: Reading) -> None:
    """Mark those of one table's or folder's entries that are in fractions."""
    labelled = [entry for entry in entries if entry.labels]
    if due is Unit.FRACTIONS:
        _require_fractions(labelled, where, reading)
        return
    small = [entry for entry in labelled if all(max(label.box) <= LARGEST_FRACTION for label in entry.labels)]
    fractional = [entry for entry in small if _has_decimals(entry)]
    # Corners of 0, 0, 1, 1 are a pixel or the whole image, so they follow the others.
    if len(small) == len(labelled) and (fractional or due is Unit.EITHER):
        fractional = small
    for entry in fractional:
        entry.fractional = True
        entry.labels = [label._replace(area=None) if label.area else label for label in entry.labels]
    if fractional and due is Unit.PIXELS:
        problem = f"the boxes of {count(len(fractional), 'image')} are in fractions of the image, where pixels are due"
        reading.report(where, problem, "read them as fractions")


def _require_fractions(labelled: list[Entry], where: Path, reading: Reading) -> None:
    """Pixels cannot be read instead: those who write them may mean a centre, a corner or two corners."""
    in_pixels = [entry for entry in labelled if _has_sides_in_pixels(entry)]
    problem = "the boxes are in pixels, where fractions of the image (normalised, from 0 to 1) are due"
    if 2 * len(in_pixels) > len(labelled):
        remedy = "divide each box's centre and size by its image's width and height"
        raise SsdcError("units", problem, where, shown=[str(in_pixels[0].source)], help=remedy)
    for entry in labelled:
        entry.fractional = True
    for entry in in_pixels:
        reading.lose_entry(entry, problem)


def _has_decimals(entry: Entry) -> bool:
    return any(corner % 1 for label in entry.labels for corner in label.box)


def _has_sides_in_pixels(entry: Entry) -> bool:
    boxes = (label.box for label in entry.labels)
    return all(min(x2 - x1, y2 - y1) > LARGEST_FRACTION for x1, y1, x2, y2 in boxes)
