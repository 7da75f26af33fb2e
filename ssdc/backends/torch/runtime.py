"""Run a graph on PyTorch."""

from contextlib import nullcontext

import numpy as np
import torch

from ssdc.backends.protocol import Course, Device, Learner, Predictor
from ssdc.backends.torch.learner import TorchLearner
from ssdc.backends.torch.module import ModuleWriter
from ssdc.backends.torch.transfer import Transfer
from ssdc.ir.graph import Graph, Weights


def start(threads: int | None) -> None:
    if threads:
        torch.set_num_threads(threads)


def gpu_count() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def predictor(graph: Graph, weights: Weights, device: Device) -> Predictor:
    transfer = Transfer(device)
    module = transfer.module(ModuleWriter(graph).module(weights)).eval()

    @torch.inference_mode()
    def predict(images: np.ndarray) -> list[np.ndarray]:
        # Each thread has a current GPU of its own.
        with torch.cuda.device(transfer.device) if device.kind == "gpu" else nullcontext():
            return [output.cpu().numpy() for output in module(transfer.images(images))]

    return predict


def learner(course: Course) -> Learner:
    return TorchLearner(course)
