"""Train and sweep."""

import time
from typing import TYPE_CHECKING

from ssdc.api.requests import File, make_request

if TYPE_CHECKING:
    from ssdc.sweep.job import Sweep
    from ssdc.train.job import Run


def train(
    *overrides: str, config_dir: File | None = None, config: File | None = None, started: float | None = None
) -> Run:
    """Train, fine-tune or resume. `started` is the `time.time()` that logged seconds count from."""
    started = started or time.time()
    from ssdc.train import job

    return job.train(make_request(overrides, config_dir, config), started)


def sweep(*overrides: str, command: str = "train", config_dir: File | None = None, config: File | None = None) -> Sweep:
    """Run `train`, `compile` or `inspect` once for each trial that Hydra's sweeper asks for."""
    from ssdc.sweep import job

    return job.sweep(command, make_request(overrides, config_dir, config))
