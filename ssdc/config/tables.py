"""Lay nested tables of keys over and under one another."""

from collections.abc import Mapping
from typing import Any


def overlay(base: Any, top: Any) -> Any:
    if isinstance(base, Mapping) and isinstance(top, Mapping):
        return {**base, **{key: overlay(base.get(key), value) for key, value in top.items()}}
    return top


def fill_unset(values: dict[str, Any], defaults: Mapping[str, Any], key: str = "") -> list[str]:
    """Add to `values` the keys that it lacks, and return those. A key that is null stays null."""
    filled = []
    for name, default in defaults.items():
        if isinstance(default, Mapping) and isinstance(values.setdefault(name, {}), dict):
            filled += fill_unset(values[name], default, f"{key}.{name}")
        elif name not in values:
            values[name] = default
            filled.append(f"{key}.{name}")
    return filled
