"""Join the processes that torchrun, or ssdc itself, started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
from torch import distributed

from ssdc.backends.protocol import Device
from ssdc.backends.torch.transfer import memory_errors
from ssdc.diagnostics import RunError, first_line


@contextmanager
def join(device: Device, patience: float) -> Iterator[None]:
    if device.kind == "gpu":
        torch.cuda.set_device(device.number)
    with _in_touch():
        distributed.init_process_group("nccl" if device.kind == "gpu" else "gloo", timeout=timedelta(seconds=patience))
    yield
    with _in_touch():
        distributed.destroy_process_group()


def size() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def gather(value: Any) -> list[Any]:
    values = [None] * size()
    with _in_touch():
        distributed.all_gather_object(values, value)
    return values


def add_up(*tensors: torch.Tensor) -> None:
    """Replace each by its sum over the processes."""
    with _in_touch():
        for tensor in tensors:
            distributed.all_reduce(tensor)


@contextmanager
def _in_touch() -> Iterator[None]:
    try:
        with memory_errors():
            yield
    except RuntimeError as error:
        message = f"process {os.environ['RANK']} lost touch with the others"
        raise RunError("lost-process", message, note=first_line(error), help="go on with resume=DIR") from None
