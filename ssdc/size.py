"""The size of an image or a map."""

from typing import NamedTuple


class Size(NamedTuple):
    height: int
    width: int

    @property
    def xy(self) -> tuple[int, int]:
        """In the order of a point's coordinates, which is also OpenCV's and Pillow's order."""
        return self.width, self.height

    @property
    def box_scale(self) -> tuple[int, int, int, int]:
        """What a box in fractions is multiplied by to be in pixels."""
        return self.width, self.height, self.width, self.height

    @property
    def area(self) -> int:
        return self.height * self.width

    def __str__(self) -> str:
        return f"{self.height}x{self.width}"
