"""Another tool's SSD in ssdc's own ops. A reader gives this, and the rest of an import knows no file format."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ssdc.config import limits
from ssdc.config.schema import typed
from ssdc.diagnostics import SsdcError
from ssdc.ir.graph import INPUT, Weights
from ssdc.ir.ops import BatchNorm, Image, Kind, Op, Shape, ShapeError, Slot

Entry = dict[str, Any]  # of a table in a network file


class Unsupported(Exception):
    def __init__(self, name: str, kind: str, detail: str = "") -> None:
        article = "an" if kind.lower().startswith(tuple("aeiou")) else "a"
        described = f"{kind} with {detail}" if detail else kind
        super().__init__(f"`{name}` is {article} {described}, which ssdc cannot take there")


class WrongWeights(Exception):
    """The checkpoint does not belong to the network."""


@dataclass(frozen=True, eq=False)
class Layer:
    name: str
    op: Op
    shape: Shape
    inputs: tuple[Layer, ...] = field(default=(), repr=False)
    values: Weights = field(default_factory=dict, repr=False)  # by the op's word for each; none without a checkpoint


class Head(NamedTuple):
    """One level: the layers that give its predictions, and its anchors as a tap's fields."""

    offsets: Layer
    logits: Layer
    anchors: Entry
    name: str = ""  # unset: that of the tapped layer


@dataclass(frozen=True)
class Ssd:
    name: str
    heads: list[Head]
    settings: dict[str, Any]  # what the files state, by ssdc's keys
    guesses: dict[str, str] = field(default_factory=dict)  # for a key that they leave open, what to tell the user


def make_image(size: Sequence[int]) -> Layer:
    op = typed(Image, {"size": list(size)}, "the input")
    return Layer(INPUT, op, op.shape())


def make_layer(
    name: str, kind: type[Op], fields: Entry, inputs: Sequence[Layer], values: Weights | None = None
) -> Layer:
    """A layer whose fields, inputs and values, if it is given any, are known to fit."""
    op = typed(kind, fields, name)
    try:
        shape = op.shape(*(source.shape for source in inputs))
    except ShapeError as error:
        shown = [f"{source.name}: {source.shape}" for source in inputs[:4]]
        raise SsdcError(error.code, f"in `{name}`, {error.message}", shown=shown) from None
    if shape.channels > limits.CHANNELS:
        raise SsdcError("limit", f"`{name}` has over {limits.CHANNELS:,} channels")
    if values is None:
        return Layer(name, op, shape, tuple(inputs))
    slots = op.parameters(inputs[0].shape)
    fitted = {word: _fit(f"{name}_{word}", values.get(word), slot) for word, slot in slots.items()}
    return Layer(name, op, shape, tuple(inputs), fitted)


def absorb(layer: Layer, norm: Layer) -> Layer:
    """A convolution or a batch norm that also does the work of the batch norm after it."""
    assert isinstance(norm.op, BatchNorm)
    if not norm.values:
        return layer
    gamma = 1 if norm.op.fix_gamma else norm.values["gamma"]
    scale = gamma / np.sqrt(norm.values["moving_var"] + np.float32(norm.op.eps))
    shift = norm.values["beta"] - scale * norm.values["moving_mean"]
    values = dict(layer.values)
    if isinstance(layer.op, BatchNorm):
        values["gamma"] = values["gamma"] * scale
        values["beta"] = values["beta"] * scale + shift
    else:
        values["weight"] = values["weight"] * scale[:, None, None, None]
        values["bias"] = values.get("bias", 0) * scale + shift
    return replace(layer, values=values)


def upstream[Vertex](ends: Iterable[Vertex], inputs_of: Callable[[Vertex], Sequence[Vertex]]) -> list[Vertex]:
    """These and all that they depend on, each after its inputs."""
    ordered, seen = [], set()
    waiting = [(end, False) for end in reversed(list(ends))]
    while waiting:
        vertex, inputs_are_done = waiting.pop()
        if inputs_are_done:
            ordered.append(vertex)
        elif vertex not in seen:
            seen.add(vertex)
            waiting.append((vertex, True))
            waiting += [(source, False) for source in reversed(inputs_of(vertex))]
    return ordered


def missing_size_error(reason: str) -> SsdcError:
    return SsdcError("missing-key", reason, "--data-shape", help="add --data-shape 300")


def _fit(name: str, array: np.ndarray | None, slot: Slot) -> np.ndarray:
    """Tools differ in their axes of length 1, and may keep one number for all channels."""
    if array is None:
        raise WrongWeights(f"`{name}` is missing")
    if array.size == 1 and slot.kind is not Kind.WEIGHT:
        return np.full(slot.shape, array.item(), np.float32)
    if array.squeeze().shape != tuple(length for length in slot.shape if length != 1):
        raise WrongWeights(f"`{name}` has shape {array.shape}, where {slot.shape} is needed")
    return array.reshape(slot.shape).astype(np.float32, copy=False)
