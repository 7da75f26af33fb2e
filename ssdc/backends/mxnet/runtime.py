"""Run a graph on MXNet."""

import threading
import weakref
from functools import lru_cache
from typing import Any

import numpy as np

from ssdc.backends.mxnet.executor import bind, failures_explained, symbol_json
from ssdc.backends.mxnet.learner import MxLearner, NativeLearner
from ssdc.backends.mxnet.library import mx
from ssdc.backends.protocol import Course, Device, Learner, Predictor, planes
from ssdc.ir.graph import INPUT, Graph, Weights

# MXNet's engine takes calls from one thread at a time, whichever executor they are for. Freeing an array is one.
ENGINE = threading.RLock()


def start(threads: int | None) -> None:
    """The first operation starts MXNet's engine, which takes its thread count from the environment."""
    with ENGINE:
        mx.nd.zeros(1).wait_to_read()


def gpu_count() -> int:
    try:
        return int(mx.context.num_gpus())
    except mx.MXNetError:  # a CUDA build with no driver
        return 0


def predictor(graph: Graph, weights: Weights, device: Device) -> Predictor:
    symbol = symbol_json(graph)

    @lru_cache(maxsize=2)
    def executor_for(batch: int) -> Any:
        return bind(symbol, weights, device, {INPUT: (batch, *graph[INPUT].shape)})

    @failures_explained()
    def predict(images: np.ndarray) -> list[np.ndarray]:
        batch = planes(images)
        with ENGINE:
            return _forward(executor_for(len(batch)), batch)

    def free_executors() -> None:
        with ENGINE:
            executor_for.cache_clear()

    weakref.finalize(predict, free_executors)
    return predict


def _forward(executor: Any, batch: np.ndarray) -> list[np.ndarray]:
    executor.arg_dict[INPUT][:] = batch
    return [output.asnumpy() for output in executor.forward(is_train=False)]


def learner(course: Course) -> Learner:
    return NativeLearner(course) if course.loss.settings.native else MxLearner(course)
