"""Settings on their way to being settled, with the reason for each choice."""

from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any, NamedTuple

from ssdc.config.schema import spell
from ssdc.config.settings import Settings


class Choice(NamedTuple):
    key: str
    value: Any
    reason: str

    def __str__(self) -> str:
        return f"{self.key}={spell(self.value)}: {self.reason}"


@dataclass
class Plan:
    settings: Settings
    choices: list[Choice] = field(default_factory=list)  # those that are worth telling

    def choose(self, key: str, value: Any, reason: str = "") -> Any:
        """Set a key unless the user has, and return the value that stands."""
        if (own := attrgetter(key)(self.settings)) is not None:
            return own
        self.set(key, value, reason)
        return value

    def set(self, key: str, value: Any, reason: str = "") -> None:
        self.settings = _with_value(self.settings, key, value)
        if reason:
            self.choices.append(Choice(key, value, reason))


def _with_value(section: Any, key: str, value: Any) -> Any:
    name, _, rest = key.partition(".")
    return replace(section, **{name: _with_value(getattr(section, name), rest, value) if rest else value})
