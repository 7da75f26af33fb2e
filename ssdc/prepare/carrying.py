"""Carry what an earlier model has learnt over to a network that may have other classes, anchors or layers."""

import logging
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

import numpy as np

from ssdc.config.load import Request, to_stored
from ssdc.config.loss import Loss
from ssdc.config.schema import spell
from ssdc.config.settings import Settings
from ssdc.diagnostics import SsdcError, listing
from ssdc.ir import variants
from ssdc.ir.graph import LOGITS, OFFSETS, Graph, Level, Parameter, Weights
from ssdc.model.file import Model
from ssdc.passes import fit
from ssdc.passes.pipeline import taps_on_offer

log = logging.getLogger(__name__)

# The keys of the loss that say what a head predicts, and the mining that goes with them.
OF_THE_HEADS = (
    *("code_type", "encode_variance_in_target", "share_location"),
    *("conf_loss_type", "background_label_id", "mining_type"),
)


def inherit_from(earlier: Model, request: Request) -> Settings:
    """The request laid on the settings that give a model's weights their meaning."""
    values = to_stored(earlier.settings)
    # Anchors that were fitted may be added to, unless the user says otherwise.
    values["network"]["fit_anchors"] = all(level.tap.boxes for level in earlier.graph.levels)
    # Levels hold weights, so they stay. Octaves hold none, and follow the new data.
    values["network"] |= {"octaves": None, "octave_limit": None}
    if (network := earlier.settings.network).is_anchor_free:
        values["network"]["levels"] = [level.entry for level in earlier.graph.levels if level.entry in network.taps]
    for key in OF_THE_HEADS:  # as overrides, since the recipe replaces a stored loss
        request = request.with_default(f"loss.{key}", spell(getattr(earlier.settings.loss, key)))
    return request.settings({key: values[key] for key in ("network", "data_shape")})


def adopt_anchors(earlier: Model, settings: Settings) -> Settings:
    """Start from the anchors that were fitted for a model, if this network offers every level that has its heads."""
    offered = taps_on_offer(settings)
    levels, taps = {level.name: level for level in offered.levels}, {}
    for old in earlier.graph.levels:
        new = levels.get(old.name)
        if not (old.tap.boxes and new):
            return settings
        before, now = earlier.graph[old.source], offered[new.source]
        if (before.shape.channels, before.stride) != (now.shape.channels, now.stride):
            return settings
        written = earlier.settings.network.taps[old.entry]
        taps[new.entry] = {key: value for key, value in written.items() if key in fit.OF_THE_ANCHORS}
    network, _ = variants.resolve(settings.network, settings.size)
    return replace(settings, network=fit.with_taps(network, taps))


def keeps_backbone(earlier: Model, graph: Graph, settings: Settings) -> bool:
    """Whether the earlier model supplies the layers that read the image, and so its normalisation too.

    Two different backbones may have a few layers of one name and shape. Mixed into pretrained weights, those would
    only do harm.
    """
    backbone = graph.parameters(node for node in graph if node.part == "backbone")
    fits = {
        name: earlier.weights[name].shape == each.shape for name, each in backbone.items() if name in earlier.weights
    }
    first_fits = fits.get(next(iter(backbone), ""), False)
    return first_fits and (all(fits.values()) or not settings.network.pretrained)


def carry_over(
    earlier: Model, graph: Graph, settings: Settings, classes: list[str], draw: Callable[[Parameter], np.ndarray]
) -> Weights:
    """The weights that fit. `draw` gives a predictor's fresh weights, for its rows that are new."""
    replaced_backbone = settings.network.pretrained and not keeps_backbone(earlier, graph, settings)
    nodes = [node for node in graph if not node.predicts and not (replaced_backbone and node.part == "backbone")]
    weights = {
        name: earlier.weights[name]
        for name, parameter in graph.parameters(nodes).items()
        if name in earlier.weights and earlier.weights[name].shape == parameter.shape
    }
    offsets, logits = (_carry_rows(role, earlier, graph, settings, classes, draw) for role in (OFFSETS, LOGITS))
    if not (weights or offsets or logits):
        message, remedy = "none of this model's weights fit the network", "leave out `network`, to use the model's own"
        raise SsdcError("weights-mismatch", message, settings.init or "", help=remedy)

    if replaced_backbone:
        log.info("The model has another backbone, so this one starts from its pretrained weights")
    kept = [name for name in classes if logits and name in earlier.classes]
    reset = [name for name in classes if name not in kept]
    if kept:
        log.info("Kept what the model knows of %s", listing(kept, 12))
    if reset:
        log.info("Learning %s anew", listing(reset, 12))
    return weights | offsets | logits


def _carry_rows(
    role: str,
    earlier: Model,
    graph: Graph,
    settings: Settings,
    classes: list[str],
    draw: Callable[[Parameter], np.ndarray],
) -> Weights:
    """Each row of a predictor means something of one anchor. Those that meant the same before are kept."""
    columns = _describe_columns(role, settings.loss, classes)
    old_columns = _describe_columns(role, earlier.settings.loss, earlier.classes)
    old_levels = {level.name: level for level in earlier.graph.levels}
    weights = {}
    for level, predictor in zip(graph.levels, graph.predictors(role), strict=True):
        if level.name not in old_levels:
            continue
        old_rows = {row: index for index, row in enumerate(_describe_rows(old_levels[level.name], old_columns))}
        kept = {index: old_rows[row] for index, row in enumerate(_describe_rows(level, columns)) if row in old_rows}
        for name, parameter in graph.parameters([predictor]).items():
            old = earlier.weights.get(name)
            if kept and old is not None and old.shape == (len(old_rows), *parameter.shape[1:]):
                weights[name] = draw(parameter)
                weights[name][list(kept)] = old[list(kept.values())]
    return weights


def _describe_rows(level: Level, columns: Sequence[Hashable]) -> list[Hashable]:
    """A fitted anchor is known by its size. One given as a fraction grows with the input, so it goes by its place."""
    boxes, count = level.tap.boxes, level.grid.per_cell
    if boxes:
        anchors: list[Hashable] = [(box, boxes[:place].count(box)) for place, box in enumerate(boxes)]
    else:
        anchors = [(place, count, level.tap.span) for place in range(count)]
    return [(anchor, column) for anchor in anchors for column in columns]


def _describe_columns(role: str, loss: Loss, classes: list[str]) -> list[Hashable]:
    names = [None, *classes] if loss.has_background else classes
    if role == LOGITS:
        return [(loss.activation, name) for name in names]
    code = loss.code_type, loss.encode_variance_in_target
    return [(code, name, corner) for name in ([""] if loss.share_location else names) for corner in range(4)]
