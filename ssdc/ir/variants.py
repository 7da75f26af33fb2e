"""Settle the parts of a network file that depend on the input size."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ssdc.config import limits
from ssdc.config.network import Network, Side
from ssdc.config.schema import convert, plain, typed
from ssdc.diagnostics import SsdcError


@dataclass(frozen=True)
class Bounds:
    min: Side = 1
    max: Side = limits.INPUT_SIDE


def resolve(network: Network, size: tuple[int, int]) -> tuple[Network, dict[str, str]]:
    """The network with its matching variants filled in, and the variant that set each key."""
    values = plain(replace(network, variants={}))
    set_by: dict[str, str] = {}
    for name, variant in network.variants.items():
        if variant and _applies(variant.get("when"), size, f"network.variants.{name}.when"):
            content = {key: value for key, value in variant.items() if key != "when"}
            typed(Network, content, f"network.variants.{name}")
            set_by |= dict.fromkeys(_fill_unset(values, content, "network"), name)
    return typed(Network, values, "network"), set_by


def _applies(when: object, size: tuple[int, int], key: str) -> bool:
    if when is None:
        raise SsdcError("missing-key", "a variant needs `when`", key, help=f"set {key}={size[0]}")
    if isinstance(when, Mapping):
        bounds = typed(Bounds, when, key)
        return bounds.min <= min(size) <= bounds.max
    return size == (convert(Side, when, key),) * 2


def _fill_unset(values: dict[str, Any], defaults: Mapping[str, Any], key: str) -> list[str]:
    filled = []
    for name, default in defaults.items():
        if isinstance(default, Mapping) and isinstance(values.setdefault(name, {}), dict):
            filled += _fill_unset(values[name], default, f"{key}.{name}")
        elif name not in values:
            values[name] = default
            filled.append(f"{key}.{name}")
    return filled
