"""Recover an SSD from a prototxt, by walking back from its DetectionOutput or MultiBoxLoss."""

import logging
from pathlib import Path
from typing import Any

from ssdc.config.loss import SCORE_KINDS
from ssdc.config.settings import Settings
from ssdc.diagnostics import SsdcError, listing
from ssdc.importers.caffe import inputs, prototxt
from ssdc.importers.caffe.caffemodel import Caffemodel
from ssdc.importers.caffe.layers import Translator
from ssdc.importers.caffe.priors import describe_anchors
from ssdc.importers.caffe.prototxt import Blob
from ssdc.importers.caffe.schema import choice, tidy
from ssdc.importers.foreign import Head, Layer, Ssd, upstream
from ssdc.importers.joins import find_leaves
from ssdc.importers.layers import unique

log = logging.getLogger(__name__)

NAME_CHARACTERS = 100  # it may become a folder's
RESHAPING = ("Flatten", "Reshape", "Split")
CHANNELS_LAST = [0, 2, 3, 1]
LOSS_OF_ACTIVATION = {"Softmax": "SOFTMAX", "Sigmoid": "LOGISTIC"}


def read_caffe(path: Path, checkpoint: Path | None, asked: Settings) -> Ssd:
    net = prototxt.read(path)
    decoder = net.decoder
    decoder.check_fields()
    if len(decoder.inputs) not in (3, 4):  # the fourth is the labels, or the image to draw on
        raise decoder.refuse(f"{len(decoder.inputs)} bottoms")
    offsets, scores, anchors = decoder.inputs[:3]
    logits, settings = _read_scores(decoder, scores)
    offset_ends, logit_ends, priors = _leaves(offsets), _leaves(logits), _leaves(anchors)
    if not len(offset_ends) == len(logit_ends) == len(priors):
        counts = f"{len(offset_ends)} of offsets, {len(logit_ends)} of scores and {len(priors)} of priors"
        raise SsdcError("mismatch", f"`{decoder.name}` gets different numbers of levels: {counts}")
    for prior in priors:
        if prior.type != "PriorBox":
            raise prior.refuse()

    maps = [_map_of(end) for level in zip(offset_ends, logit_ends, strict=True) for end in level]
    needed = upstream([*maps, *(prior.inputs[0] for prior in priors)], lambda blob: blob.inputs)
    data, *other_data = (blob for blob in needed if not blob.inputs)
    if other_data:
        raise other_data[0].refuse("a second input")
    caffemodel = Caffemodel(checkpoint) if checkpoint else None
    image, size = inputs.make_input(data, asked, has_weights=bool(caffemodel))
    layers = {data: image}
    translator = Translator(caffemodel, is_deployed=all(layer.type != "MultiBoxLoss" for layer in net.layers))
    for blob in needed[1:]:
        layers[blob] = translator.translate(blob, [layers[source] for source in blob.inputs])
    heads = [_make_head(*level, layers) for level in zip(offset_ends, logit_ends, priors, strict=True)]

    if caffemodel and (strangers := set(caffemodel.untaken) - {layer.name for layer in net.layers}):
        log.warning("%s has weights for layers that %s lacks: %s", checkpoint, path, listing(sorted(strangers)))
    name = unique(net.name or path.name.partition(".")[0], set())[:NAME_CHARACTERS]
    trained_layers = caffemodel.layers if caffemodel else []
    preparation, guesses = inputs.read_preparation(name, data, [*net.layers, *trained_layers])
    return Ssd(name, heads, settings | preparation | {"data_shape": size}, guesses)


def _read_scores(decoder: Blob, scores: Blob) -> tuple[Blob, dict[str, Any]]:
    """The logits, and the settings that say what they and the offsets mean."""
    settings: dict[str, Any] = {}
    if decoder.type == "MultiBoxLoss":
        param = decoder.layer.multibox_loss_param
        logits, loss, variance_in_target = scores, choice(param, "conf_loss_type"), param.encode_variance_in_target
    else:
        param = decoder.layer.detection_output_param
        logits, loss = _undo_activation(scores, param.num_classes)
        variance_in_target = param.variance_encoded_in_target
        settings = _read_suppression(decoder)
    background = param.background_label_id if param.background_label_id < param.num_classes else -1
    if background not in SCORE_KINDS[loss].backgrounds:
        raise decoder.refuse(f"background_label_id: {param.background_label_id}")
    if not param.share_location:
        settings |= {"loss.share_location": False, "loss.mining_type": "NONE"}
    return logits, settings | {
        "num_classes": param.num_classes - (background == 0),
        "loss.conf_loss_type": loss,
        "loss.background_label_id": background,
        "loss.code_type": choice(param, "code_type"),
        "loss.encode_variance_in_target": variance_in_target,
    }


def _undo_activation(scores: Blob, columns: int) -> tuple[Blob, str]:
    """The logits behind these scores, and the loss that goes with their activation."""
    while scores.type in RESHAPING:
        scores = scores.inputs[0]
    if scores.type not in LOSS_OF_ACTIVATION:
        raise scores.refuse("no Softmax or Sigmoid between it and the DetectionOutput")
    logits = scores.inputs[0]
    if scores.type == "Softmax":
        dims = list(logits.layer.reshape_param.shape.dim)
        if dims[-1:] != [columns] or scores.layer.softmax_param.axis not in (-1, len(dims) - 1):
            raise scores.refuse(f"another axis than that of the {columns:,} classes")
    return logits, LOSS_OF_ACTIVATION[scores.type]


def _read_suppression(decoder: Blob) -> dict[str, Any]:
    param = decoder.layer.detection_output_param
    if not param.normalized_bbox:
        raise decoder.refuse("normalized_bbox: false")
    return {
        "detect.confidence_threshold": tidy(param.confidence_threshold),
        "detect.nms_threshold": tidy(param.nms_param.nms_threshold),
        "detect.eta": tidy(param.nms_param.eta),
        "detect.top_k": param.nms_param.top_k,
        "detect.keep_top_k": param.keep_top_k,
        "detect.clip": param.clip,
    }


def _leaves(start: Blob) -> list[Blob]:
    """What each level adds to a blob that holds all levels."""
    return find_leaves(start, lambda blob: blob.type, RESHAPING)


def _map_of(end: Blob) -> Blob:
    if end.type != "Permute":
        return end
    if list(end.layer.permute_param.order) not in (CHANNELS_LAST, CHANNELS_LAST[:3]):
        raise end.refuse("another order than 0, 2, 3, 1")
    return end.inputs[0]


def _make_head(offsets: Blob, logits: Blob, prior: Blob, layers: dict[Blob, Layer]) -> Head:
    cells = layers[prior.inputs[0]].shape.size
    for end in (offsets, logits):
        size = layers[_map_of(end)].shape.size
        if size != cells:
            raise SsdcError("mismatch", f"`{end.name}` has {size} cells, and `{prior.name}` has {cells}")
        if end.type != "Permute" and size.area > 1:
            raise end.refuse("no Permute after it")
    return Head(layers[_map_of(offsets)], layers[_map_of(logits)], describe_anchors(prior))
