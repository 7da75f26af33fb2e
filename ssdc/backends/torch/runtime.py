"""Run a graph on PyTorch."""

from contextlib import nullcontext

import numpy as np
import torch

from ssdc.backends.protocol import Course, Device, Gpu, Learner, Predictor, Stem
from ssdc.backends.torch.learner import TorchLearner
from ssdc.backends.torch.module import ModuleWriter
from ssdc.backends.torch.transfer import Transfer, as_maps, memory_errors
from ssdc.ir.graph import Graph, Weights


def start(threads: int | None) -> None:
    torch.backends.cudnn.allow_tf32 = False  # or float32 would keep only ten bits on a recent GPU
    if threads:
        use_threads(threads)


def count_threads() -> int:
    return torch.get_num_threads()


def use_threads(threads: int) -> None:
    torch.set_num_threads(threads)


def gpu_count() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def describe_gpu(device: Device) -> Gpu:
    properties = torch.cuda.get_device_properties(device.number)
    return Gpu(properties.total_memory, properties.multi_processor_count)


@memory_errors()
def predictor(graph: Graph, weights: Weights, device: Device, stem: Stem | None = None) -> Predictor:
    transfer = Transfer(device)
    module = transfer.module(ModuleWriter(graph).module(weights, stem)).eval()

    @memory_errors()
    @torch.inference_mode()
    def predict(images: np.ndarray) -> list[np.ndarray]:
        # Each thread has a current GPU of its own.
        with torch.cuda.device(transfer.device) if device.kind == "gpu" else nullcontext():
            return [output.cpu().numpy() for output in module(*as_maps(transfer.inputs(images, stem)))]

    return predict


def learner(course: Course) -> Learner:
    return TorchLearner(course)
