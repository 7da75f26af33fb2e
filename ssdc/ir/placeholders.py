"""`<x>` in a network file stands for a value, and `<x-1>` or `<x+2>` for a number near it."""

import re
from collections.abc import Mapping
from typing import Any

PLACEHOLDER = re.compile(r"<(\w+)([+-]\d{1,9})?>")


def names_in(value: Any) -> set[str]:
    if isinstance(value, str):
        return {match[1] for match in PLACEHOLDER.finditer(value)}
    items = value.values() if isinstance(value, Mapping) else value if isinstance(value, list) else ()
    return {name for item in items for name in names_in(item)}


def fill(value: Any, arguments: Mapping[str, Any]) -> Any:
    """Substitute throughout `value`. Raises KeyError for a missing argument, ValueError for a sum on text."""

    def lookup(match: re.Match[str]) -> Any:
        argument = arguments[match[1]]
        return int(str(argument)) + int(match[2]) if match[2] else argument

    if isinstance(value, list):
        return [fill(item, arguments) for item in value]
    if isinstance(value, Mapping):
        return {name: fill(item, arguments) for name, item in value.items()}
    if not isinstance(value, str):
        return value
    if whole := PLACEHOLDER.fullmatch(value):
        return lookup(whole)
    return PLACEHOLDER.sub(lambda match: str(lookup(match)), value)


def capture(pattern: str, name: str) -> dict[str, str] | None:
    """What each `<x>` of `pattern` stands for in `name`: the text between two underscores."""
    parts = re.split(r"<(\w+)>", pattern)
    match = re.fullmatch("([^_]+)".join(map(re.escape, parts[::2])), name)
    return dict(zip(parts[1::2], match.groups(), strict=True)) if match else None
