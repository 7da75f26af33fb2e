"""Run a graph on MXNet."""

import threading
import weakref
from functools import lru_cache
from typing import Any

import numpy as np

from ssdc.backends.mxnet.executor import bind, failures_explained, symbol_json
from ssdc.backends.mxnet.learner import MxLearner, NativeLearner
from ssdc.backends.mxnet.library import mx
from ssdc.backends.protocol import Course, Device, Gpu, Learner, Predictor, Stem, planes
from ssdc.ir.graph import INPUT, Graph, Weights

# MXNet's engine takes calls from one thread at a time, whichever executor they are for. Freeing an array is one.
ENGINE = threading.RLock()


def start(threads: int | None) -> None:
    """The first operation starts MXNet's engine, which takes its thread count from the environment."""
    with ENGINE:
        mx.nd.zeros(1).wait_to_read()


def count_threads() -> int:
    return int(mx.base._LIB.omp_get_max_threads())


def use_threads(threads: int) -> None:
    mx.base.check_call(mx.base._LIB.MXSetNumOMPThreads(threads))


def gpu_count() -> int:
    try:
        return int(mx.context.num_gpus())
    except mx.MXNetError:  # a CUDA build with no driver
        return 0


def describe_gpu(device: Device) -> Gpu:
    """MXNet does not tell a GPU's speed, and with the loss on the host it makes little of a fast one."""
    _, memory = mx.context.gpu_memory_info(device.number)
    return Gpu(memory, processors=0)


def predictor(graph: Graph, weights: Weights, device: Device, stem: Stem | None = None) -> Predictor:
    inputs = stem.outputs if stem else (INPUT,)
    symbol = symbol_json(graph, inputs)

    @lru_cache(maxsize=2)
    def executor_for(batch: int) -> Any:
        return bind(symbol, weights, device, {name: (batch, *graph[name].shape) for name in inputs})

    @failures_explained()
    def predict(images: np.ndarray) -> list[np.ndarray]:
        maps = stem.predict(images) if stem else [planes(images)]
        with ENGINE:
            return _forward(executor_for(len(images)), dict(zip(inputs, maps, strict=True)))

    def free_executors() -> None:
        with ENGINE:
            executor_for.cache_clear()

    weakref.finalize(predict, free_executors)
    return predict


def _forward(executor: Any, maps: dict[str, np.ndarray]) -> list[np.ndarray]:
    return [output.asnumpy() for output in executor.forward(is_train=False, **maps)]


def learner(course: Course) -> Learner:
    return NativeLearner(course) if course.loss.settings.native else MxLearner(course)
