"""A network may come from anyone, so its `${...}` may only name other keys, and may not multiply without bound."""

import re
from functools import cache
from typing import Any

from ssdc.config import limits
from ssdc.diagnostics import SsdcError

Key = tuple[str, ...]
REFERENCE = re.compile(r"\$\{\s*(\.*)([\w.\[\]-]+)\s*\}")


def check_network(config: dict[str, Any]) -> None:
    """`config` is the whole configuration, not yet resolved."""

    @cache
    def size(key: Key) -> int:
        key, value = _follow(config, key)
        if isinstance(value, dict | list):
            return 1 + sum(size((*key, name)) for name in _entries(value))
        references = REFERENCE.findall(text := str(value))
        if key[:1] == ("network",) and text.count("${") > len(references):
            message = "a network may refer to other keys, and may not call a resolver"
            raise SsdcError("config", message, ".".join(key), help="write the value out, or pass it as an override")
        return len(text) + sum(size(_name_key(key, *reference)) for reference in references)

    if "${" in str(config.get("network")) and size(("network",)) > limits.RESOLVED_CHARACTERS:
        message = f"with its references filled in, the network is over {limits.RESOLVED_CHARACTERS:,} characters"
        raise SsdcError("limit", message, "network", help="use fewer references to references")


def _name_key(place: Key, dots: str, path: str) -> Key:
    """Each leading dot goes up one table."""
    return (*(place[: -len(dots)] if dots else ()), *re.findall(r"[\w-]+", path))


def _follow(value: Any, key: Key) -> tuple[Key, Any]:
    """The value at `key`, or the reference that stands for one of its tables."""
    for depth, name in enumerate(key):
        if not isinstance(value, dict | list):
            return key[:depth], value
        value = value.get(name) if isinstance(value, dict) else _entries(value).get(name)
    return key, value


def _entries(table: dict[Any, Any] | list[Any]) -> dict[str, Any]:
    return {str(name): value for name, value in (table.items() if isinstance(table, dict) else enumerate(table))}
