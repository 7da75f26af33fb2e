"""Move arrays to a device without making the host wait."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from ssdc.backends.protocol import Device, Stem

OUT_OF_MEMORY = "can't allocate memory|not enough memory|out of memory|ALLOC_FAILED|ALLOCATION_FAILED"


class Transfer:
    def __init__(self, device: Device) -> None:
        self.device = torch.device("cuda", device.number) if device.kind == "gpu" else torch.device("cpu")
        self._stream = None
        if device.kind == "gpu":
            torch.cuda.set_device(self.device)
            self._stream = torch.cuda.Stream(self.device)

    def __call__(self, array: np.ndarray) -> torch.Tensor:
        tensor = torch.from_numpy(array)
        if self._stream is None:
            return tensor
        # A stream of its own lets the copy overlap the step that is still running.
        with torch.cuda.stream(self._stream):
            tensor = tensor.pin_memory().to(self.device, non_blocking=True)
        torch.cuda.current_stream().wait_stream(self._stream)
        tensor.record_stream(torch.cuda.current_stream())
        return tensor

    def module(self, module: Any) -> Any:
        return module.to(self.device, memory_format=torch.channels_last)

    def inputs(self, images: np.ndarray, stem: Stem | None) -> list[torch.Tensor]:
        """What a module starts from, with channels on the second axis. Images travel as bytes."""
        return list(map(self, stem.predict(images))) if stem else [self(images).permute(0, 3, 1, 2)]


def as_maps(inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    return [each.to(torch.float32, memory_format=torch.channels_last) for each in inputs]


@contextmanager
def memory_errors() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if isinstance(error, torch.OutOfMemoryError) or re.search(OUT_OF_MEMORY, str(error)):
            raise MemoryError(str(error)) from None
        raise
