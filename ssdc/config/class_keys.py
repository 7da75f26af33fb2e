"""`dataset.classes` and `dataset.rename` as they are typed. Hydra's grammar would not take every name of a class."""

import re
from typing import Any

import yaml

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
            except (yaml.YAMLError, RecursionError):
                remedy = f"write it like 'dataset.{name}={example}', with double quotes around a name that has marks"
                raise SsdcError("config", f"`{typed}` cannot be read", f"dataset.{name}", help=remedy) from None
            dataset[name] = dict(map(_as_pair, value.items())) if isinstance(value, dict) else value


def _as_pair(item: tuple[str, Any]) -> tuple[str, Any]:
    """To YAML, `old:new` with no space is a key without a value."""
    key, value = item
    old, _, new = key.partition(":")
    return (old, new) if value == "" else item
