"""When a processor trains in bfloat16. On a GPU, the backend decides."""

import importlib.util
import logging
from dataclasses import replace

from ssdc import host
from ssdc.config.settings import Settled, SettledTrain
from ssdc.train.team import Team

log = logging.getLogger(__name__)


def settle_precision(settings: Settled, backend: str, team: Team) -> SettledTrain:
    """It is chosen anew on each machine, so `config.yaml` keeps its `auto`."""
    train = settings.train
    # The recipes with anchors are there to repeat earlier results, which were had in float32.
    suits = settings.augment.window_size and team.devices[0].kind == "cpu" and host.has_bfloat16()
    if train.precision != "auto" or not suits:
        return train
    if backend == "torch":
        return replace(train, precision="bfloat16")
    if not settings.backend and importlib.util.find_spec("torch"):
        log.info("backend=torch would use this processor's bfloat16, and take about half the time")
    return train
