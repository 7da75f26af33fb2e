"""The processes that train together: just this one, unless PyTorch has several devices or machines."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ssdc import host, processes
from ssdc.backends.choose import Chosen
from ssdc.backends.protocol import Device
from ssdc.config.settings import Settings
from ssdc.diagnostics import RunError, SsdcError

SPAWNED = "SSDC_SPAWNED"


@dataclass(frozen=True)
class Team:
    devices: list[Device]  # this process's
    rank: int = 0
    size: int = 1
    gather: Callable[[Any], list[Any]] = lambda value: [value]

    @property
    def leads(self) -> bool:
        """One process writes the files."""
        return self.rank == 0

    def from_leader[Value](self, make: Callable[[], Value]) -> Value:
        return self.gather(make() if self.leads else None)[0]


def is_spawned() -> bool:
    return SPAWNED in os.environ


def launched_size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1)) if "LOCAL_RANK" in os.environ else 1


@contextmanager
def team_of(chosen: Chosen, settings: Settings) -> Iterator[Team]:
    if launched_size() == 1:
        yield Team(chosen.devices)
        return
    if chosen.name != "torch":
        raise SsdcError("conflict", "only PyTorch trains across processes", "backend", help="set backend=torch")
    from ssdc.backends.torch import group

    local = int(os.environ["LOCAL_RANK"])
    device = chosen.devices[local] if len(chosen.devices) > 1 else chosen.devices[0]._replace(number=local)
    with group.join(device, 2.5 * settings.train.stall_seconds):
        yield Team([device], int(os.environ["RANK"]), launched_size(), group.gather)


def spawn(folder: Path, settings: Settings) -> None:
    """Train the run in `folder` with a process for each device. If one ends badly, all do."""
    size = len(settings.device)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": str(size), SPAWNED: "1"}
    arguments = ["train", f"resume={folder}", f"threads={max(1, host.thread_count(settings.threads) // size)}"]
    if settings.overwrite:
        arguments.append("overwrite=true")
    children = [
        processes.start(arguments, shared | {"RANK": str(rank), "LOCAL_RANK": str(rank)}, stdout=subprocess.DEVNULL)
        for rank in range(size)
    ]
    try:
        while None in (statuses := [child.poll() for child in children]) and not any(statuses):
            time.sleep(0.2)
    finally:
        for child in children:
            child.kill()
            child.wait()
    if any(statuses):
        raise RunError("lost-process", "a training process ended early", folder, help=f"go on with resume={folder}")
