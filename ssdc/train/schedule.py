"""The learning rate of each step."""

import math

from ssdc.config.settings import Train


def rate_at(step: int, total: int, settings: Train) -> float:
    """The rate of step number `step`, from 0."""
    assert settings.lr
    warmed = min(1, (step + 1) / (settings.warmup + 1))
    if settings.schedule == "cosine":
        return settings.lr * warmed * (1 + math.cos(math.pi * step / total)) / 2
    return settings.lr * warmed * settings.gamma ** sum(step >= round(share * total) for share in settings.milestones)
