"""Numbers as tables show them."""

from fractions import Fraction
from typing import Any

Facts = dict[str, Any]


def spell_pair(pair: list[int]) -> str:
    return str(pair[0]) if pair[0] == pair[1] else f"{pair[0]}x{pair[1]}"


def spell_ratio(ratio: float) -> str:
    simple = Fraction(ratio).limit_denominator(4)
    return str(simple) if abs(simple - ratio) < 1e-4 else f"{ratio:.2f}"


def shorten(number: float) -> str:
    for prefix, scale in {"G": 1e9, "M": 1e6, "k": 1e3}.items():
        if round(number / scale, 3) >= 1:
            return f"{number / scale:.3g} {prefix}"
    return f"{number:.0f} "
