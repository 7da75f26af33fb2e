"""Check plain values against annotated dataclasses, with errors that name the key."""

import dataclasses
import json
import math
import re
from collections.abc import Callable, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from ssdc.diagnostics import SsdcError, suggest


@dataclasses.dataclass(frozen=True)
class Range:
    low: float
    high: float = math.inf
    above_low: bool = False

    def __contains__(self, value: float) -> bool:
        return (value > self.low if self.above_low else value >= self.low) and value <= self.high

    def __str__(self) -> str:
        low = f"above {self.low:,}" if self.above_low else f"at least {self.low:,}"
        return low if self.high == math.inf else f"{low} and at most {self.high:,}"

    def nearest(self, value: float) -> float:
        if value in self:
            return value
        return self.high if value > self.high else min(self.low + self.above_low, self.high)


NON_EMPTY = "non-empty"

Count = Annotated[int, Range(1)]
Natural = Annotated[int, Range(0)]
Positive = Annotated[float, Range(0, above_low=True)]
NonNegative = Annotated[float, Range(0)]
Share = Annotated[float, Range(0, 1)]


class Mismatch(Exception):
    """A value is not what its field takes. `example` is one that is."""

    def __init__(self, expected: str, example: object, code: str = "wrong-type") -> None:
        self.expected, self.example, self.code = expected, example, code


def typed[T](cls: type[T], values: object, key: str, locate: Callable[[str], str] | None = None) -> T:
    """Build `cls` from a mapping. `locate` gives a field's key where that is not `key.field`.

    A null unsets a field, a lone value stands for a list of it, and `1/3` is a number.
    """
    if not isinstance(values, Mapping):
        raise SsdcError(
            "wrong-type", f"expected a table of keys, found {spell(values)}", key, help=f"set {key}.KEY instead"
        )
    locate = locate or (lambda name: f"{key}.{name}".lstrip("."))
    kind: type = cls
    hints, fields = field_types(kind), _fields(kind)
    given = {name: value for name, value in values.items() if value is not None}
    for name, value in given.items():
        if name not in hints:
            raise unknown_key(locate(name), value, list(hints))
    for name, field in fields.items():
        if name not in given and field.default is field.default_factory is dataclasses.MISSING:
            raise SsdcError(
                "missing-key", f"`{name}` is required", key, help=f"set {locate(name)}={_example(hints[name])}"
            )
    return cls(**{fields[name].name: convert(hints[name], value, locate(name)) for name, value in given.items()})


def convert(hint: Any, value: object, key: str) -> Any:
    try:
        return _convert(hint, value, key)
    except Mismatch as mismatch:
        raise SsdcError(
            mismatch.code,
            f"expected {mismatch.expected}, found {spell(value)}",
            key,
            help=f"for example, {key}={spell(mismatch.example)}",
        ) from None


def unknown_key(key: str, value: object, known: list[str]) -> SsdcError:
    table, dot, name = key.rpartition(".")
    while isinstance(value, Mapping) and len(value) == 1:
        ((inner, value),) = value.items()
        key += f".{inner}"
    rest = key.removeprefix(table + dot + name)
    return SsdcError(
        "unknown-key",
        f"there is no key `{name}`" + (f" in `{table}`" if table else ""),
        key,
        help=suggest(name, known, f"{table}{dot}{{}}{rest}={spell(value)}"),
    )


def plain(value: Any) -> Any:
    """The reverse of `typed`: lists, dicts and scalars, without the fields that are unset."""
    if dataclasses.is_dataclass(value):
        pairs = ((field.name.rstrip("_"), getattr(value, field.name)) for field in dataclasses.fields(value))
        return {name: plain(item) for name, item in pairs if item is not None}
    if isinstance(value, Mapping):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, float) and value.is_integer():
        return int(value)  # as a default is written, so that a saved config comes out the same again
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def spell(value: object) -> str:
    """A value as it is typed in an override."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(spell, value))}]"
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{name}:{spell(item)}" for name, item in value.items()) + "}"
    return json.dumps(value) if isinstance(value, bool | None) or value == "" else str(value)


@cache
def field_types(cls: type) -> dict[str, Any]:
    """Each key's annotation, less its `| None`."""
    hints = get_type_hints(cls, include_extras=True)
    return {name: _without_none(hints[field.name]) for name, field in _fields(cls).items()}


@cache
def _fields(cls: type) -> dict[str, dataclasses.Field[Any]]:
    # A trailing underscore lets a key be a Python keyword.
    return {field.name.rstrip("_"): field for field in dataclasses.fields(cls)}


def _without_none(hint: Any) -> Any:
    if isinstance(hint, UnionType):
        (hint,) = (option for option in get_args(hint) if option is not NoneType)
    return hint


def _example(hint: Any) -> str:
    try:
        _convert(hint, None, "")
    except Mismatch as mismatch:
        return spell(mismatch.example)
    except SsdcError:
        pass
    return "..."


def _convert(hint: Any, value: Any, key: str) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return _constrain(*arguments, value=value, key=key)
    if origin is Literal:
        return _choice(arguments, value, key)
    if origin is tuple:
        return _sequence(arguments, value, key)
    if origin is dict:
        if not isinstance(value, Mapping):
            raise Mismatch("a table of keys", {})
        for name in value:
            convert(str, name, f"{key}.{name}")
        return {
            name: item if item is None else convert(arguments[1], item, f"{key}.{name}") for name, item in value.items()
        }
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return typed(hint, value, key)
    return value if hint is Any else _scalar(hint, value)


def _constrain(hint: Any, constraint: object, *, value: Any, key: str) -> Any:
    try:
        value = _convert(hint, value, key)
    except Mismatch as mismatch:
        if isinstance(constraint, Range):
            mismatch.example = constraint.nearest(1)
        raise
    if isinstance(constraint, Range) and value not in constraint:
        raise Mismatch(f"a number {constraint}", constraint.nearest(value), "out-of-range")
    if constraint == NON_EMPTY and not value:
        raise Mismatch("at least one value", _example(hint), "empty")
    return value


def _choice(choices: tuple[Any, ...], value: object, key: str) -> Any:
    for choice in choices:
        if str(choice).casefold() == str(value).casefold():
            return choice
    names = [str(choice) for choice in choices]
    raise SsdcError(
        "unknown-choice", f"`{spell(value)}` is not a choice here", key, help=suggest(value, names, key + "={}")
    )


def _sequence(hints: tuple[Any, ...], value: Any, key: str) -> tuple[Any, ...]:
    length = None if hints[-1] is Ellipsis else len(hints)
    items = list(value) if isinstance(value, list | tuple) else [value]
    if length and len(items) == 1:
        items *= length
    try:
        converted = tuple(_convert(hints[0], item, key) for item in items)
    except Mismatch as mismatch:
        if not length:
            mismatch.example = [mismatch.example]
        raise
    if length and len(converted) != length:
        raise Mismatch(f"one value or a list of {length}", converted[0] if converted else _example(hints[0]))
    return converted


def _scalar(hint: type, value: Any) -> Any:
    if hint is float:
        try:
            if isinstance(value, str):
                numerator, slash, denominator = value.partition("/")
                value = float(numerator) / float(denominator) if slash else float(value)
            if type(value) in (int, float) and math.isfinite(value):
                return float(value)
        except ValueError, ArithmeticError:
            pass
        raise Mismatch("a number", 1)
    if hint is int and re.fullmatch(r"-?[0-9]{1,15}(\.0)?", str(value)):
        return int(float(value))
    if type(value) is hint:
        return value
    expected: dict[type, tuple[str, object]] = {
        int: ("a whole number", 1),
        bool: ("true or false", True),
        str: ("text (YAML reads a bare 4_3 or no as a number or false; quote it)", "name"),
    }
    raise Mismatch(*expected[hint])
