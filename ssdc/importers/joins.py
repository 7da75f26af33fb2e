"""Trace a tensor that holds all levels back to what each level adds to it."""

from collections.abc import Callable, Collection, Sequence
from typing import Protocol, Self


class HasInputs(Protocol):
    @property
    def inputs(self) -> Sequence[Self]: ...


def find_leaves[Layer: HasInputs](
    start: Layer, kind_of: Callable[[Layer], str], passed_through: Collection[str]
) -> list[Layer]:
    """In order. A join that is met again counts as a leaf, so that a crafted file cannot multiply the work."""
    found, waiting, joins = [], [start], set()
    while waiting:
        layer = waiting.pop()
        if kind_of(layer) == "Concat" and layer not in joins:
            joins.add(layer)
            waiting += reversed(layer.inputs)
        elif kind_of(layer) in passed_through:
            waiting.append(layer.inputs[0])
        else:
            found.append(layer)
    return found
