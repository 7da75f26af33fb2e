"""What the numbers after the class mean in a YOLO row.

They are a centre and a size, with or without keypoints, or they are a polygon, as a rotated box is. Either may end in a
score and a track number. One row can fit both, so the rows of a folder decide together.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from ssdc.data import outlines
from ssdc.data.records import Box
from ssdc.diagnostics import SsdcError

BOX = 4  # numbers
MOST = 0.8  # of the long rows must fit a box for all to be read as one; of polygons, under half do by chance
SLACK = 0.02  # of the image, by which a box may pass its edge, or a keypoint its box

RowReader = Callable[[float, list[float]], list[tuple[float, Box]]]  # from a class and the rest, to classes and boxes


def choose_reading(rows: list[list[float]], has_keypoints: bool, first_file: Path) -> RowReader:
    _refuse_angles(rows, first_file)
    long_rows = [row for row in rows if len(row) > BOX + 1 and not _further_boxes(row)]
    are_boxes = has_keypoints or sum(map(_fits_a_box, long_rows)) >= MOST * len(long_rows)
    are_tracked = all(row[-1].is_integer() and row[-1] >= 1 for row in long_rows)
    return partial(_boxes_in, are_boxes=are_boxes, are_tracked=are_tracked)


def _boxes_in(number: float, row: list[float], are_boxes: bool, are_tracked: bool) -> list[tuple[float, Box]]:
    first = number, outlines.from_centre(*row[:BOX])
    if len(row) <= BOX + 1:
        return [first]
    if further := _further_boxes(row):
        return [first, *further]
    # No fraction is over 1, so a row with such a number has a track number or a keypoint's flag.
    is_marked = max(row[:BOX]) <= 1 and max(row[BOX:]) >= 2
    if are_boxes or (is_marked and (len(row) == BOX + 2 or _has_flags(row[BOX:]))):
        return [first]
    if (are_tracked or is_marked) and len(row) > 6:
        row = row[:-1]
    without_score = row[: len(row) // 2 * 2]
    return [(number, outlines.around_polygon(without_score))]


def _further_boxes(row: list[float]) -> list[tuple[float, Box]]:
    """Those of a row that is several rows run together."""
    if (len(row) + 1) % (BOX + 1):
        return []
    pieces = [row[start : start + BOX + 1] for start in range(BOX, len(row), BOX + 1)]
    if _is_in_image(row[:BOX]) and all(number.is_integer() and _is_in_image(box) for number, *box in pieces):
        return [(number, outlines.from_centre(*box)) for number, *box in pieces]
    return []


def _fits_a_box(row: list[float]) -> bool:
    if not _is_in_image(row[:BOX]) or _is_parallelogram(row):
        return False
    box = outlines.from_centre(*row[:BOX])
    return any(
        not rest or _has_flags(rest) or _are_keypoints(rest, 2, box) or _are_keypoints(rest, 3, box)
        for rest in _without_endings(row[BOX:])
    )


def _without_endings(rest: list[float]) -> Iterator[list[float]]:
    """As it is, without a score or a track number, and without both."""
    yield rest
    yield rest[:-1]
    if rest[-1].is_integer() or rest[-2].is_integer():
        yield rest[:-2]


def _has_flags(rest: list[float]) -> bool:
    """Whether these are keypoints that each end in 0, 1 or 2, for how visible they are."""
    return len(rest) % 3 == 0 and all(flag in (0, 1, 2) for flag in rest[2::3])


def _are_keypoints(rest: list[float], width: int, box: Box) -> bool:
    if len(rest) % width:
        return False
    x1, y1, x2, y2 = box
    seen = [(x, y) for x, y in zip(rest[::width], rest[1::width], strict=True) if x > 0 or y > 0]
    inside = sum(x1 - SLACK <= x <= x2 + SLACK and y1 - SLACK <= y <= y2 + SLACK for x, y in seen)
    return inside >= MOST * len(seen)


def _is_in_image(centre_and_size: list[float]) -> bool:
    x1, y1, x2, y2 = outlines.from_centre(*centre_and_size)
    return -SLACK <= x1 < x2 <= 1 + SLACK and -SLACK <= y1 < y2 <= 1 + SLACK


def _is_parallelogram(row: list[float]) -> bool:
    """As a rotated box is: its diagonals share their middle."""
    if not 8 <= len(row) <= 10:
        return False
    xs, ys = row[0:8:2], row[1:8:2]
    return all(abs(first + third - second - fourth) < 0.002 for first, second, third, fourth in (xs, ys))


def _refuse_angles(rows: list[list[float]], first_file: Path) -> None:
    """Tools differ in an angle's unit, and in what the sides of a turned box are fractions of."""
    lasts = [row[BOX] for row in rows if len(row) == BOX + 1]
    angles = [last for last in lasts if not last.is_integer() and (last < 0 or last > 1)]
    if len(angles) > 0.1 * len(rows):
        raise SsdcError(
            "ambiguous",
            f"the rows end in a number such as {angles[0]:g}, which may be the angle of a rotated box",
            first_file.parent,
            help="export rotated boxes as four corners (YOLO OBB), or remove that number",
        )
