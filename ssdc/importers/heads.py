"""Fit another tool's heads, which may all differ, to a network file's one `head` and its taps."""

from dataclasses import dataclass, field, replace

import numpy as np

from ssdc.importers.foreign import Entry, Head, Layer, Unsupported, absorb, make_layer
from ssdc.importers.layers import entry_of, shorten, unique
from ssdc.ir.graph import LOGITS, OFFSETS
from ssdc.ir.ops import Add, BatchNorm, Concat, Conv, Dims, L2Norm, Relu
from ssdc.passes.heads import SSD_HEAD

PREFIXES = {OFFSETS: "loc", LOGITS: "cls"}  # mxnet-ssd's, as in SSD_HEAD


@dataclass
class Level:
    head: Head
    source: Layer  # the one that is tapped
    predictors: dict[str, Layer]  # by role
    towers: dict[str, list[Layer]]  # by role: what lies between the source and the predictor
    tap: Entry = field(default_factory=dict)  # the fields for what lies before the towers
    layers: dict[str, Layer] = field(default_factory=dict)  # all behind the source, by what follows the level's name


def arrange(heads: list[Head]) -> tuple[list[Level], dict[str, Entry]]:
    """Each head's level, and the table that builds them all."""
    levels = [_join_inputs(head) for head in heads]
    with_towers = [level for head in heads if (level := _find_towers(head))]
    if len(with_towers) == len(heads) and all(_are_alike(level, with_towers[0]) for level in with_towers):
        levels = with_towers
    table = _write_branch(OFFSETS, levels) | _write_branch(LOGITS, levels)
    tapped: set[Layer] = set()
    for level in levels:
        _move_into_tap(level)
        if level.source in tapped:  # a layer has one tap, so a further head reads a sum of it alone
            level.source = make_layer(f"{level.source.name}_again", Add, {}, [level.source])
        tapped.add(level.source)
    return levels, table


def _find_predictors(head: Head) -> dict[str, Layer]:
    predictors = {}
    for role, layer in ((OFFSETS, head.offsets), (LOGITS, head.logits)):
        if isinstance(layer.op, BatchNorm) and isinstance(layer.inputs[0].op, Conv):
            layer = absorb(layer.inputs[0], layer)
        if not isinstance(layer.op, Conv):
            raise Unsupported(layer.name, layer.op.kind, "no convolution after it to end its head")
        if not _is_plain(layer.op):
            raise Unsupported(layer.name, "predictor", "groups, dilation, a stride or padding that changes its map")
        predictors[role] = layer
    return predictors


def _find_towers(head: Head) -> Level | None:
    """The level, if its two branches are chains of layers from one map of their own size."""
    predictors = _find_predictors(head)
    chains = {role: _trace_chain(predictor) for role, predictor in predictors.items()}
    before_logits = set(chains[LOGITS])
    fork = next((layer for layer in chains[OFFSETS] if layer in before_logits), None)
    if fork is None or fork.shape.size != head.offsets.shape.size:
        return None
    return Level(head, fork, predictors, {role: chain[: chain.index(fork)][::-1] for role, chain in chains.items()})


def _trace_chain(layer: Layer) -> list[Layer]:
    """What comes before the layer, nearest first, as far back as a join."""
    chain = [layer.inputs[0]]
    while len(chain[-1].inputs) == 1:
        chain.append(chain[-1].inputs[0])
    return chain


def _are_alike(level: Level, other: Level) -> bool:
    return all([*map(entry_of, level.towers[role])] == [*map(entry_of, other.towers[role])] for role in PREFIXES)


def _join_inputs(head: Head) -> Level:
    """The level with any towers left in the backbone. Each predictor reads both, and weighs the other's at zero."""
    predictors = _find_predictors(head)
    first, second = (predictor.inputs[0] for predictor in predictors.values())
    no_towers: dict[str, list[Layer]] = {role: [] for role in predictors}
    if first is second:
        return Level(head, first, predictors, no_towers)
    both = make_layer(f"{first.name}_joined", Concat, {}, [first, second])
    predictors[OFFSETS] = _pad_weight(predictors[OFFSETS], channels=(0, second.shape.channels))
    predictors[LOGITS] = _pad_weight(predictors[LOGITS], channels=(first.shape.channels, 0))
    return Level(head, both, predictors, no_towers)


def _write_branch(role: str, levels: list[Level]) -> dict[str, Entry]:
    """One role's entries of the `head` table. Each level is told which of its layers they stand for."""
    taken: set[str] = set()
    entries = [entry_of(layer) for layer in levels[0].towers[role]]
    keys = [unique(f"{PREFIXES[role]}_{entry['op']}", taken) for entry in entries]
    kernel = np.max([_kernel_of(level.predictors[role]) for level in levels], axis=0)
    for level in levels:
        predictor = level.predictors[role]
        predictor = _pad_weight(predictor, margins=tuple((kernel - _kernel_of(predictor)) // 2))
        if predictor.values:
            no_bias = {"bias": np.zeros(predictor.shape.channels, np.float32)}
            predictor = replace(predictor, values=no_bias | predictor.values)
        level.layers |= dict(zip(keys, level.towers[role], strict=True)) | {f"{PREFIXES[role]}_pred_conv": predictor}

    last = {key: value for key, value in SSD_HEAD[role].items() if key != "from"}
    entries.append(last | {"kernel": shorten(kernel.tolist()), "pad": shorten((kernel // 2).tolist())})
    if role == LOGITS:
        entries[0]["from"] = "input"
    return dict(zip([*keys, role], entries, strict=True))


def _move_into_tap(level: Level) -> None:
    """Take the normalisation and the intermediate layer that a tap can give off the end of the backbone."""
    if level.source.op == Relu():
        conv = level.source.inputs[0]
        usual = Conv(filters=conv.shape.channels, kernel=(3, 3), pad=(1, 1))
        if conv.op == usual and (isinstance(conv.inputs[0].op, L2Norm) or conv.name.endswith("_inter_conv")):
            level.tap["interm_layer"] = conv.shape.channels
            level.layers["inter_conv"], level.source = conv, conv.inputs[0]
    if isinstance((norm := level.source).op, L2Norm):
        level.tap |= {"normalize": norm.op.scale} | ({"fix_scale": True} if norm.op.fixed else {})
        level.layers["norm"], level.source = norm, norm.inputs[0]


def _is_plain(conv: Conv) -> bool:
    keeps_size = all(kernel == 2 * pad + 1 for kernel, pad in zip(conv.kernel, conv.pad, strict=True))
    return keeps_size and conv.stride == conv.dilate == (1, 1) and conv.groups == 1


def _kernel_of(predictor: Layer) -> Dims:
    assert isinstance(predictor.op, Conv)
    return predictor.op.kernel


def _pad_weight(conv: Layer, channels: Dims = (0, 0), margins: Dims = (0, 0)) -> Layer:
    """With zeros before and after its input channels, and around its kernel."""
    if not conv.values:
        return conv
    down, across = margins
    weight = np.pad(conv.values["weight"], np.array([(0, 0), channels, (down, down), (across, across)]))
    return replace(conv, values=conv.values | {"weight": weight})
