"""Train a graph on PyTorch: one device a process, joined by DistributedDataParallel."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import distributed

from ssdc.backends.protocol import Course
from ssdc.backends.torch import optimizers
from ssdc.backends.torch.module import ModuleWriter
from ssdc.backends.torch.transfer import Transfer
from ssdc.backends.updating import Rule, share_of_newest
from ssdc.diagnostics import SsdcError
from ssdc.ir.graph import Weights
from ssdc.loss.multibox import Terms
from ssdc.loss.targets import Truth

STEPS_THAT_REPAY_COMPILING = 10_000


class TorchLearner:
    def __init__(self, course: Course) -> None:
        if course.loss.settings.native:
            raise SsdcError(
                "conflict", "MultiBoxTarget exists only in MXNet", "loss.native", help="set loss.native=false"
            )
        self._course, self._transfer = course, Transfer(course.devices[0])
        settings, on_gpu = course.settings, self._transfer.device.type == "cuda"
        torch.backends.cudnn.benchmark = True

        writer = ModuleWriter(course.graph)
        module = self._transfer.module(writer.module(course.weights)).requires_grad_(False)
        self._tensors = writer.tensors()
        self._groups: dict[Rule, list[str]] = {}
        for name, rule in course.trained.items():
            self._tensors[name].requires_grad_(True)
            self._groups.setdefault(rule, []).append(name)
        self._state = {
            key: torch.zeros_like(self._tensors[name]) for name in course.trained for key in course.state_names(name)
        }
        self._averages = {name: torch.zeros_like(self._tensors[name]) for name in course.averages}
        for tensors, values in ((self._state, course.optimizer_state), (self._averages, course.averages)):
            for name, value in values.items():
                tensors[name].copy_(torch.tensor(value))
        course.loss.move(self._transfer)

        in_a_group = distributed.is_available() and distributed.is_initialized()
        self._processes = distributed.get_world_size() if in_a_group else 1
        if self._processes > 1:
            module = torch.nn.parallel.DistributedDataParallel(module, broadcast_buffers=False)
        worth_compiling = on_gpu and course.total_steps >= STEPS_THAT_REPAY_COMPILING
        compiles = worth_compiling if settings.compile is None else settings.compile
        self._module = torch.compile(module) if compiles else module
        suits_bfloat16 = on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)
        self._mixed = suits_bfloat16 if settings.precision == "auto" else settings.precision == "bfloat16"

    def backpropagate(self, images: np.ndarray, truth: Truth) -> Terms:
        with _memory_errors():
            with torch.autocast(self._transfer.device.type, torch.bfloat16, self._mixed):
                outputs = [output.float() for output in self._module(self._transfer.images(images))]
            offsets, logits = (output.detach() for output in outputs)
            terms, gradients = self._course.loss(offsets, logits, truth.move(self._transfer))
            live = [index for index, output in enumerate(outputs) if output.requires_grad]
            torch.autograd.backward([outputs[index] for index in live], [gradients[index] for index in live])
        return terms

    @torch.no_grad()
    def update(self, rate: float, terms: Terms, step: int) -> Terms:
        settings, processes = self._course.settings, self._processes
        if processes > 1:
            summed = torch.stack(terms)
            distributed.all_reduce(summed)
            terms = Terms(*summed)
        for rule, names in self._groups.items():
            weights = [self._tensors[name] for name in names]
            gradients: list[Any] = [weight.grad for weight in weights]
            by_parameter = [[self._state[key] for key in self._course.state_names(name)] for name in names]
            by_slot = [list(tensors) for tensors in zip(*by_parameter, strict=True)]
            torch._foreach_mul_(gradients, processes / terms.count.clip(1, None))  # DDP averaged; the sum is wanted
            own = optimizers.Step(step, rate * rule.rate, settings.weight_decay * rule.decay, settings.momentum)
            optimizers.METHODS[rule.method](weights, gradients, by_slot, own)
            for weight in weights:
                weight.grad = None
        if self._averages:
            newest = [self._tensors[name] for name in self._averages]
            torch._foreach_lerp_(list(self._averages.values()), newest, share_of_newest(step, settings))
        return terms

    def weights(self) -> Weights:
        self._share_statistics(self._tensors)
        return _copy_to_host(self._tensors)

    def averages(self) -> Weights:
        self._share_statistics(self._averages)
        return _copy_to_host(self._averages)

    def optimizer_state(self) -> Weights:
        return _copy_to_host(self._state)

    def _share_statistics(self, tensors: dict[str, torch.Tensor]) -> None:
        """Each process has gathered its own batch statistics; all go on from their mean."""
        if self._processes == 1:
            return
        for name, parameter in self._course.graph.parameters().items():
            if name in tensors and parameter.is_statistic and not getattr(parameter.node.op, "use_global_stats", False):
                distributed.all_reduce(tensors[name])
                tensors[name] /= self._processes


def _copy_to_host(tensors: dict[str, torch.Tensor]) -> Weights:
    return {name: tensor.detach().cpu().numpy().copy(order="C") for name, tensor in tensors.items()}


@contextmanager
def _memory_errors() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if isinstance(error, torch.OutOfMemoryError) or "can't allocate memory" in str(error):
            raise MemoryError(str(error)) from None
        raise
