"""Write layers as the entries of a network file."""

import itertools
import re
from typing import Any

from ssdc.config.schema import plain
from ssdc.importers.foreign import Entry, Layer, Unsupported, upstream
from ssdc.ir.graph import INPUT, LOGITS, OFFSETS
from ssdc.ir.ops import LAYERS, Conv, Image

EXTRA_STEPS = ("_conv_1x1_conv", "_conv_1x1_relu", "_conv_3x3_conv", "_conv_3x3_relu")


def tables(tapped: list[Layer]) -> tuple[dict[str, Entry], dict[str, Entry], dict[Layer, str]]:
    """The backbone and extras that the tapped layers need, and our name for each of their layers."""
    names: dict[Layer, str] = {}
    taken = {INPUT, "input", OFFSETS, LOGITS}
    backbone: dict[str, Entry] = {}
    for layer in upstream(tapped, lambda layer: layer.inputs):
        if isinstance(layer.op, Image):
            names[layer] = INPUT
            continue
        entry, sources = entry_of(layer), [names[source] for source in layer.inputs]
        if sources != [next(reversed(backbone), INPUT)]:
            entry["from"] = sources if sources[1:] else sources[0]
        names[layer] = unique(layer.name, taken)
        backbone[names[layer]] = entry
    return backbone, _take_extras(backbone, {names[layer] for layer in tapped}), names


def entry_of(layer: Layer) -> Entry:
    """The op, and those of its fields that are not at their defaults."""
    op = layer.op
    if op.kind not in LAYERS:
        raise Unsupported(layer.name, op.kind, "other layers between it and a head")
    entry: Entry = {"op": op.kind}
    if isinstance(op, Conv):
        entry["filters"] = op.filters  # first, as people write it
    entry |= {key: shorten(plain(value)) for key, value in op.stated_fields().items()}
    if isinstance(op, Conv) and 1 < op.groups == op.filters == layer.inputs[0].shape.channels:
        del entry["filters"], entry["groups"]
        entry["op"] = "depthwise"
    return entry


def shorten(value: Any) -> Any:
    """A list of equal numbers is written as one."""
    return value[0] if isinstance(value, list) and len(set(value)) == 1 else value


def unique(name: str, taken: set[str]) -> str:
    base = re.sub(r"[^\w-]", "_", name) or "layer"
    name, numbers = base, itertools.count(len(taken))
    while name in taken:
        name = f"{base}_{next(numbers)}"
    taken.add(name)
    return name


def _unless_default(**fields: tuple[Any, Any]) -> Entry:
    return {name: value for name, (value, default) in fields.items() if value != default}


def _take_extras(backbone: dict[str, Entry], tapped: set[str]) -> dict[str, Entry]:
    """Move SSD's added pairs from the end of the backbone into one line each."""
    extras: dict[str, Entry] = {}
    while len(backbone) > len(EXTRA_STEPS):
        names = list(backbone)[-len(EXTRA_STEPS) :]
        name = names[0].removesuffix(EXTRA_STEPS[0])
        narrow, relu, wide, last = (backbone[step] for step in names)
        usual = (
            names == [name + step for step in EXTRA_STEPS]
            and name not in backbone
            and relu == last == {"op": "relu"}
            and narrow == {"op": "conv", "filters": narrow.get("filters"), "kernel": 1}
            and wide.keys() <= {"op", "filters", "kernel", "stride", "pad"}
            and (wide["op"], wide.get("kernel")) == ("conv", 3)
            and narrow["filters"] >= wide["filters"] // 2
            and not tapped.intersection(names[:-1])
        )
        if not usual:
            break
        for step in names:
            del backbone[step]
        entry = {"filters": wide["filters"]} | _unless_default(
            stride=(wide.get("stride", 1), 2),
            pad=(wide.get("pad", 0), 1),
            min_filter=(narrow["filters"], max(128, wide["filters"] // 2)),
        )
        extras = {name: entry, **extras}
    return extras
