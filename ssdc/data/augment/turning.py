"""Flip and turn an image before anything else is done to it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ssdc.config.augment import Augment
from ssdc.size import Size


@dataclass(frozen=True)
class Turn:
    upside_down: bool = False  # a flip, which comes first
    quarters: int = 0  # anticlockwise

    @classmethod
    def draw(cls, settings: Augment, rng: np.random.Generator) -> Self:
        upside_down = settings.vertical_flip and rng.random() < 0.5
        return cls(upside_down, int(rng.integers(4)) if settings.quarter_turns else 0)

    def size(self, size: Size) -> Size:
        return Size(size.width, size.height) if self.quarters % 2 else size

    def pixels(self, pixels: np.ndarray) -> np.ndarray:
        """A view, so only the part that is resampled ever gets copied."""
        return np.rot90(np.flipud(pixels) if self.upside_down else pixels, self.quarters)

    def boxes(self, fractions: np.ndarray) -> np.ndarray:
        x1, y1, x2, y2 = fractions.T
        if self.upside_down:
            y1, y2 = 1 - y2, 1 - y1
        for _ in range(self.quarters):
            x1, y1, x2, y2 = y1, 1 - x2, y2, 1 - x1
        return np.column_stack([x1, y1, x2, y2])
