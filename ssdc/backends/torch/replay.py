"""Record a step's kernels as a CUDA graph, since a GPU runs them sooner than the host can launch them one by one."""

import logging
from collections.abc import Callable, Sequence

import torch

from ssdc.diagnostics import first_line

log = logging.getLogger(__name__)
Tensors = Sequence[torch.Tensor]
CALLS_BEFORE_RECORDING = 3  # in which cuDNN chooses its kernels


class Replayed:
    """A function of tensors that never waits for the host, and changes only tensors that outlive it."""

    def __init__(self, function: Callable[..., Tensors]) -> None:
        self._function = function
        self._graph: torch.cuda.CUDAGraph | None = None
        self._inputs: Tensors = ()
        self._outputs: Tensors = ()
        self._calls_alike, self._can_record = 0, True

    def __call__(self, *inputs: torch.Tensor) -> Tensors:
        is_alike = [each.shape for each in inputs] == [each.shape for each in self._inputs]
        if self._graph is None:
            self._inputs, self._calls_alike = inputs, self._calls_alike + 1 if is_alike else 0
            if self._calls_alike == CALLS_BEFORE_RECORDING and self._can_record:
                self._record()
        if self._graph is None or not is_alike:
            return self._function(*inputs)
        for recorded, newest in zip(self._inputs, inputs, strict=True):
            recorded.copy_(newest)
        self._graph.replay()
        return [output.clone() for output in self._outputs]

    def _record(self) -> None:
        self._inputs = [each.clone() for each in self._inputs]
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
        try:
            with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                self._outputs = self._function(*self._inputs)
            self._graph = graph
        except RuntimeError as error:  # a recording runs nothing, so nothing is half done
            log.warning("The step cannot be recorded, so training goes on more slowly: %s", first_line(error))
            torch.cuda.set_stream(stream)
            self._can_record = False
