"""Which options MXNet's multibox operators can express. A key that is not listed here counts as one they cannot."""

import logging
from collections.abc import Mapping
from dataclasses import fields

from ssdc.config.loss import Loss
from ssdc.config.schema import spell
from ssdc.config.settings import AROUND_THE_NETWORK, Detect
from ssdc.diagnostics import SsdcError
from ssdc.ir.graph import Graph

log = logging.getLogger(__name__)

ANY_VALUE = None
Supported = Mapping[str, tuple[object, ...] | None]  # the values of each key that work, besides its default

# With any other than the default, the operators would misread the network's outputs.
OF_THE_MEANING = ("code_type", "encode_variance_in_target", "share_location")
IN_TRAINING: Supported = {
    "native": ANY_VALUE,
    "map_object_to_agnostic": ANY_VALUE,  # which is done to the labels
    "background_label_id": ANY_VALUE,
    "match_type": ANY_VALUE,
    "overlap_threshold": ANY_VALUE,
    "mining_type": ("NONE",),
    "neg_pos_ratio": ANY_VALUE,
    "neg_overlap": ANY_VALUE,
    "loc_loss_type": ("L2",),
    "loc_weight": ANY_VALUE,
    "normalization": ANY_VALUE,
}
IN_DETECTION: Supported = dict.fromkeys(
    ("confidence_threshold", "nms_threshold", "top_k", "keep_top_k", "force_suppress", "clip", *AROUND_THE_NETWORK),
    ANY_VALUE,
)


def check_meaning(loss: Loss) -> None:
    for key in OF_THE_MEANING:
        if getattr(loss, key) != getattr(Loss, key):
            raise SsdcError(
                "inexpressible",
                f"MXNet's multibox operators cannot express {key}={spell(getattr(loss, key))}",
                f"loss.{key}",
                note="ssdc's own training and ONNX export can",
                help=f"set loss.{key}={spell(getattr(Loss, key))}",
            )


def warn_of_dropped(loss: Loss | None, detect: Detect | None, graph: Graph | None = None) -> None:
    """Name each option that the symbols leave out."""
    dropped = _find_unsupported("detect", detect, IN_DETECTION) if detect else []
    if loss:
        dropped += _find_unsupported("loss", loss, IN_TRAINING)
        if loss.mining_type == "NONE" and loss.normalization == "VALID":  # the symbol counts on a fixed ratio
            dropped.append("loss.normalization")
    if graph and graph.largest_sides() is not None:
        dropped.append("network.octave_limit")
    if dropped:
        log.warning("MXNet's multibox operators cannot express %s, so the symbol goes without", ", ".join(dropped))


def _find_unsupported(group: str, settings: Loss | Detect, supported: Supported) -> list[str]:
    unsupported = []
    for field in fields(settings):
        value, allowed = getattr(settings, field.name), supported.get(field.name, ())
        if allowed is not ANY_VALUE and value not in (field.default, *allowed):
            unsupported.append(f"{group}.{field.name}")
    return unsupported
