"""A run as a row of a table: the settings that set it apart, and its figures."""

import re
from dataclasses import dataclass, field
from typing import Any

SAME_COST = 1.05  # fitted anchors alone move the MACs a little
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Trial:
    folder: str
    swept: dict[str, str]  # values as typed
    status: str  # ok or failed
    reason: str = ""
    figures: dict[str, Any] = field(default_factory=dict)

    def shown(self, key: str) -> str:
        """A swept value for people, who do not need all the digits that a search draws."""
        value = self.swept.get(key, "")
        return f"{float(value):.3g}" if len(value) > 10 and NUMBER.fullmatch(value) else value

    @property
    def label(self) -> str:
        return " ".join(f"{key}={self.shown(key)}" for key in self.swept)


def rank(trials: list[Trial]) -> list[Trial]:
    return sorted(trials, key=lambda trial: (trial.status != "ok", -(trial.figures.get("map") or 0)))


def pareto_front(trials: list[Trial]) -> list[Trial]:
    """The trials that no other beats in both mAP and MACs, cheapest first; none if all cost about the same."""
    front: list[Trial] = []
    costs = [trial.figures["macs"] for trial in select_scored(trials)]
    if not costs or max(costs) < SAME_COST * min(costs):
        return front
    for trial in sorted(select_scored(trials), key=lambda trial: (trial.figures["macs"], -trial.figures["map"])):
        if not front or trial.figures["map"] > front[-1].figures["map"]:
            front.append(trial)
    return front


def select_scored(trials: list[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.figures.get("map") is not None]


def swept_keys(trials: list[Trial]) -> list[str]:
    return list(dict.fromkeys(key for trial in trials for key in trial.swept))
