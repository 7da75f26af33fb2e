"""Join the processes that torchrun, or ssdc itself, started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
from torch import distributed

from ssdc.backends.protocol import Device
from ssdc.diagnostics import RunError, first_line


@contextmanager
def join(device: Device, patience: float) -> Iterator[None]:
    if device.kind == "gpu":
        torch.cuda.set_device(device.number)
    try:
        distributed.init_process_group("nccl" if device.kind == "gpu" else "gloo", timeout=timedelta(seconds=patience))
        yield
        distributed.destroy_process_group()
    except RuntimeError as error:
        message = f"process {os.environ['RANK']} lost touch with the others"
        raise RunError("lost-process", message, note=first_line(error), help="go on with resume=DIR") from None


def gather(value: Any) -> list[Any]:
    values = [None] * distributed.get_world_size()
    distributed.all_gather_object(values, value)
    return values
