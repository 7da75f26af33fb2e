"""Settle the parts of a network file that depend on the input size."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ssdc.config import limits
from ssdc.config.network import NetworkFile, Side
from ssdc.config.schema import convert, plain, typed
from ssdc.config.tables import fill_unset
from ssdc.diagnostics import SsdcError


@dataclass(frozen=True)
class Bounds:
    min: Side = 1
    max: Side = limits.INPUT_SIDE


def resolve(network: NetworkFile, size: tuple[int, int]) -> tuple[NetworkFile, dict[str, str]]:
    """The network with its matching variants filled in, and the variant that set each key."""
    values = plain(replace(network, variants={}))
    set_by: dict[str, str] = {}
    for name, variant in network.variants.items():
        if variant and _applies(variant.get("when"), size, f"network.variants.{name}.when"):
            content = {key: value for key, value in variant.items() if key != "when"}
            typed(NetworkFile, content, f"network.variants.{name}")
            set_by |= dict.fromkeys(fill_unset(values, content, "network"), name)
    return typed(NetworkFile, values, "network"), set_by


def _applies(when: object, size: tuple[int, int], key: str) -> bool:
    if when is None:
        raise SsdcError("missing-key", "a variant needs `when`", key, help=f"set {key}={size[0]}")
    if isinstance(when, Mapping):
        bounds = typed(Bounds, when, key)
        return bounds.min <= min(size) <= bounds.max
    return size == (convert(Side, when, key),) * 2
