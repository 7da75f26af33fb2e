"""The ways to write a box as four offsets from an anchor, before any division by the variances.

They are spelt in the array API, so that a loss can use them on a backend's device.
"""

from typing import Protocol

from array_api_compat import array_namespace

from ssdc.boxes.geometry import Array, centres, sides

LARGEST_LOG = 20  # an untrained head can predict offsets whose exponential overflows


class BoxCode(Protocol):
    def encode(self, boxes: Array, anchors: Array) -> Array: ...

    def decode(self, offsets: Array, anchors: Array) -> Array: ...

    def pull_back(self, slope: Array, offsets: Array, anchors: Array) -> Array:
        """From the slope of a loss along the decoded corners to its slope along the offsets."""


class CentreAndSize:
    """The centre's shift in sides of the anchor, and the logarithm of each side's growth."""

    def encode(self, boxes: Array, anchors: Array) -> Array:
        xp, size = array_namespace(boxes), sides(anchors)
        return xp.concat([(centres(boxes) - centres(anchors)) / size, xp.log(sides(boxes) / size)], axis=-1)

    def decode(self, offsets: Array, anchors: Array) -> Array:
        centre = centres(anchors) + offsets[..., :2] * sides(anchors)
        half = self._half_sides(offsets, anchors)
        return array_namespace(offsets).concat([centre - half, centre + half], axis=-1)

    def pull_back(self, slope: Array, offsets: Array, anchors: Array) -> Array:
        near, far = slope[..., :2], slope[..., 2:]
        along_shift = (near + far) * sides(anchors)
        along_growth = (far - near) * self._half_sides(offsets, anchors)
        return array_namespace(slope).concat([along_shift, along_growth], axis=-1)

    def _half_sides(self, offsets: Array, anchors: Array) -> Array:
        growth = array_namespace(offsets).exp(offsets[..., 2:].clip(None, LARGEST_LOG))
        return growth * sides(anchors) / 2


class Corners:
    """Each corner's shift, in sides of the anchor if `relative`, else in sides of the image."""

    def __init__(self, relative: bool) -> None:
        self._relative = relative

    def unit(self, anchors: Array) -> Array:
        return array_namespace(anchors).concat([sides(anchors)] * 2, axis=-1) if self._relative else 1

    def encode(self, boxes: Array, anchors: Array) -> Array:
        return (boxes - anchors) / self.unit(anchors)

    def decode(self, offsets: Array, anchors: Array) -> Array:
        return anchors + offsets * self.unit(anchors)

    def pull_back(self, slope: Array, offsets: Array, anchors: Array) -> Array:
        return slope * self.unit(anchors)


BOX_CODES: dict[str, BoxCode] = {
    "CENTER_SIZE": CentreAndSize(),
    "CORNER": Corners(relative=False),
    "CORNER_SIZE": Corners(relative=True),
}
