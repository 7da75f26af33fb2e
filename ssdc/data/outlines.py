"""The upright box around other shapes."""

import math
from collections.abc import Sequence

from ssdc.data.records import Box


def from_centre(x: float, y: float, width: float, height: float) -> Box:
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def around_polygon(coordinates: Sequence[float]) -> Box:
    """`coordinates` run x, y, x, y."""
    xs, ys = coordinates[::2], coordinates[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def around_turned(box: Box, degrees: float) -> Box:
    """The box is turned about its centre. Raises ValueError for an angle that is not finite."""
    if not degrees:
        return box
    x1, y1, x2, y2 = box
    width, height = x2 - x1, y2 - y1
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    return from_centre((x1 + x2) / 2, (y1 + y2) / 2, width * cos + height * sin, width * sin + height * cos)
