"""The learning rate of each step."""

import math
from collections.abc import Callable

from ssdc.config.settings import SettledTrain


def _step_down(step: int, total: int, settings: SettledTrain) -> float:
    passed = sum(step >= round(share * total) for share in settings.milestones)
    return settings.gamma**passed


# Each gives the share of the full rate at step number `step` of `total`.
SCHEDULES: dict[str, Callable[[int, int, SettledTrain], float]] = {
    "cosine": lambda step, total, _: (1 + math.cos(math.pi * step / total)) / 2,
    "linear": lambda step, total, _: 1 - step / total,
    "step": _step_down,
}


def rate_at(step: int, total: int, settings: SettledTrain) -> float:
    """The rate of step number `step`, from 0."""
    warmed = min(1, (step + 1) / (settings.warmup + 1))
    return settings.lr * warmed * SCHEDULES[settings.schedule](step, total, settings)
