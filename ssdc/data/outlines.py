"""The upright box around other shapes."""

import itertools
import math
from collections.abc import Sequence

from ssdc.data.records import Box


def from_centre(x: float, y: float, width: float, height: float) -> Box:
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def from_corner(x: float, y: float, width: float, height: float) -> Box:
    return x, y, x + width, y + height


def around_points(points: Sequence[Sequence[float]]) -> Box:
    """Raises ValueError if there are none."""
    if not points:
        raise ValueError("it has no points")
    return around_polygon([coordinate for point in points for coordinate in point])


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


def around_turned_at_corner(x: float, y: float, width: float, height: float, degrees: float) -> Box:
    """The box is turned clockwise about its top left corner, which is at `x`, `y`."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    offsets = itertools.product((0, width), (0, height))
    return around_points([(x + across * cos - down * sin, y + across * sin + down * cos) for across, down in offsets])


def around_ellipse(x: float, y: float, radius_x: float, radius_y: float, *, degrees: float = 0) -> Box:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    width, height = 2 * math.hypot(radius_x * cos, radius_y * sin), 2 * math.hypot(radius_x * sin, radius_y * cos)
    return from_centre(x, y, width, height)
