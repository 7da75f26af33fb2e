"""What passes between the loader, an assigner and the loss terms."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from array_api_compat import to_device

from ssdc.boxes.geometry import Array
from ssdc.boxes.objects import Objects
from ssdc.coder import ACTIVATIONS, EVERY_SLOT, Coder

NEGATIVE, LEFT_OUT = -1, -2
NEGATIVE_BUT_FOR = -3  # less a score column: a negative for every other class, with that one left out


class Targets(NamedTuple):
    """What each anchor of a batch should predict. A slot is one predicted box: an anchor has one, or one per class."""

    labels: Array  # image x anchor: the score column of a positive, else one of the three above
    offsets: Array  # image x anchor x slot x 4
    trained: Array  # like `offsets`: whether each number enters the loss
    matches: Array  # image x anchor: how many slots have an object


@dataclass(frozen=True)
class Truth:
    """A batch's objects, and the arrays that its assigner has made of them in the loader."""

    objects: Sequence[Objects]
    arrays: Any  # a named tuple

    def with_arrays(self, arrays: Iterable[Array]) -> Self:
        """The same truth with copies of its arrays, such as those on a device."""
        return type(self)(self.objects, type(self.arrays)(*arrays))


@dataclass(frozen=True)
class Predicted:
    """A batch's outputs, with a coder on their device."""

    offsets: Array  # image x anchor x slot x 4
    logits: Array  # image x anchor x column
    coder: Coder

    @cached_property
    def boxes(self) -> Array:
        return self.coder.decode(self.offsets, EVERY_SLOT)

    @cached_property
    def scores(self) -> Array:
        return ACTIVATIONS[self.coder.settings.activation](self.logits, axis=-1)


def on_host(array: Array) -> np.ndarray:
    return np.asarray(to_device(array, "cpu"))
