"""`dataset.classes` and `dataset.rename` as they are typed. Hydra's grammar would not take every name of a class."""

import re
from typing import Any

import yaml

from ssdc.config.settings import Data
from ssdc.diagnostics import SsdcError

EXAMPLES = {"classes": "[helmet, vest]", "rename": "{no-helmet: head}"}
KEYS = tuple(f"dataset.{name}" for name in EXAMPLES)
BETWEEN_VALUES = re.compile(r"(?<=[\]}]),(?=[\[{])")  # of a sweep, as in `[a],[a,b]`


def parse_in_place(dataset: dict[str, Any]) -> None:
    """Read as YAML in which all is text, so that `no`, `007` and `Café` are names like any other."""
    for name, example in EXAMPLES.items():
        if isinstance(typed := dataset.get(name), str) and typed.lstrip().startswith(("[", "{")):
            try:
                value = yaml.load(typed, yaml.BaseLoader)
            except yaml.YAMLError, RecursionError:
                remedy = f"write it like 'dataset.{name}={example}', with double quotes around a name that has marks"
                raise SsdcError("config", f"`{typed}` cannot be read", f"dataset.{name}", help=remedy) from None
            dataset[name] = dict(map(_as_pair, value.items())) if isinstance(value, dict) else value


def follow_renaming(stored: Data, typed: dict[str, Any]) -> None:
    """Where `typed` renames a class that a model's stored keys made or kept, have those keys follow it."""
    renamed, earlier = typed.get("rename"), stored.rename or {}
    if not isinstance(renamed, dict):
        return
    further = {old: new for old, new in renamed.items() if new and new != earlier.get(old)}
    typed["rename"] = {old: further.get(new, new) for old, new in earlier.items()} | renamed
    if stored.classes:
        typed.setdefault("classes", [further.get(name, name) for name in stored.classes])


def _as_pair(item: tuple[str, Any]) -> tuple[str, Any]:
    """To YAML, `old:new` with no space is a key without a value."""
    key, value = item
    old, _, new = key.partition(":")
    return (old, new) if value == "" else item
