"""Move arrays to a device without making the host wait."""

from typing import Any

import numpy as np
import torch

from ssdc.backends.protocol import Device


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

    def images(self, images: np.ndarray) -> torch.Tensor:
        """Bytes travel, and become floats on the device, already in channels-last order."""
        return self(images).permute(0, 3, 1, 2).float()
