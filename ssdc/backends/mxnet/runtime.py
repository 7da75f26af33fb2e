"""Run a graph on MXNet."""

from functools import lru_cache
from typing import Any

import numpy as np

from ssdc.backends.mxnet.executor import bind, failures_explained, symbol_json
from ssdc.backends.mxnet.learner import MxLearner, NativeLearner
from ssdc.backends.mxnet.library import mx
from ssdc.backends.protocol import Device, Learner, Plan, Predictor, planes
from ssdc.ir.graph import INPUT, Graph, Weights


def start(threads: int) -> None:
    """The first operation starts MXNet's engine, which takes its thread count from the environment."""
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
        executor = executor_for(len(images))
        executor.arg_dict[INPUT][:] = planes(images)
        return [output.asnumpy() for output in executor.forward(is_train=False)]

    return predict


def learner(plan: Plan) -> Learner:
    return NativeLearner(plan) if plan.loss.settings.native else MxLearner(plan)
