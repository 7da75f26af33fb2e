"""Turn what a user types into what Hydra's override grammar needs."""

import dataclasses
import os
import re
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString

from ssdc.config import class_keys
from ssdc.config.schema import field_types, unknown_key
from ssdc.config.settings import Settings
from ssdc.diagnostics import SsdcError

GROUPS = ("network", "dataset", "augment", "recipe", "search")
KEY = re.compile(r"[A-Za-z_][\w.\-/@]*", re.ASCII)
QUOTED = re.compile(r"""(['"]).*\1""", re.DOTALL)
SWEEP_FUNCTION = re.compile(r"(choice|range|glob|sort|shuffle)\(.*\)")


def split(word: str) -> tuple[str, str]:
    """The key and the value of an override. `~key` sets the key to null, which also works inside a variant."""
    key, equals, value = word.lstrip("+~").partition("=")
    if word.startswith("~"):
        equals, value = "=", "null"
    if not equals or not KEY.fullmatch(key):
        raise SsdcError(
            "override", f"`{word}` is not of the form KEY=VALUE", help="write it like train.epochs=10, with no spaces"
        )
    return key, value


def for_hydra(word: str, sweep: bool = False) -> str:
    key, value = split(word)
    if key in GROUPS or key.startswith("hydra/"):
        return f"{key}={value}"
    if key.startswith("hydra."):
        return word
    if key in class_keys.KEYS and value != "null" and not QUOTED.fullmatch(value):
        value = ",".join(map(quote, class_keys.BETWEEN_VALUES.split(value) if sweep else [value]))
    elif _is_text(key) and value != "null" and not QUOTED.fullmatch(value):
        if not sweep or os.path.exists(value):
            value = quote(value)
        elif not SWEEP_FUNCTION.fullmatch(value):
            value = ",".join(map(quote, value.split(",")))
    elif "<" in value and not re.search("['\"[{]", value):
        value = quote(value)  # a block's placeholder
    # `++` lets a key be set that no file spells out; our own schema catches typos.
    return f"++{key}={value}"


def check_key(key: str, value: str) -> None:
    """Refuse a misspelt key, as far as that shows without composing anything."""
    hint: Any = Settings
    names = key.split(".")
    for depth, name in enumerate(names, 1):
        if not (isinstance(hint, type) and dataclasses.is_dataclass(hint)):
            return
        if name not in field_types(hint):
            raise unknown_key(".".join(names[:depth]), value, list(field_types(hint)))
        hint = field_types(hint)[name]


def quote(text: str) -> str:
    uninterpolated = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return QuotedString(uninterpolated, Quote.single).with_quotes()


def _is_text(key: str) -> bool:
    hint: Any = Settings
    for name in key.split("."):
        hint = field_types(hint).get(name) if isinstance(hint, type) and dataclasses.is_dataclass(hint) else None
    return hint is str
