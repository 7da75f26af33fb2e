"""What the planner knows of the devices that will train."""

import logging
from dataclasses import dataclass
from typing import Self

from ssdc.backends.choose import choose
from ssdc.backends.protocol import Gpu
from ssdc.config.settings import Settings
from ssdc.diagnostics import SsdcError

log = logging.getLogger(__name__)
PROCESSORS_FOR_A_TURN = 10  # a GPU gets the length of a run on a CPU once for this many of its multiprocessors
LEAST_TURNS, MOST_TURNS = 2, 12


@dataclass(frozen=True)
class Machine:
    devices: int = 1
    gpu: Gpu | None = None  # the first of them

    @classmethod
    def of(cls, settings: Settings, devices: int) -> Self:
        if not settings.on_gpu:
            return cls(devices)
        try:
            chosen = choose(settings)
        except SsdcError as error:
            if error.code != "no-gpu":
                raise
            log.info("%s, so the batch and length are planned as for a CPU", error.message)  # only `train` needs one
            return cls(devices)
        return cls(devices, chosen.backend.describe_gpu(chosen.devices[0]))

    @property
    def stamina(self) -> float:
        """How many times a CPU's work a run takes on. It is read off and not timed, so that runs repeat."""
        if not self.gpu:
            return 1
        return min(max(self.devices * self.gpu.processors / PROCESSORS_FOR_A_TURN, LEAST_TURNS), MOST_TURNS)
