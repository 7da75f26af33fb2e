"""Train a graph on PyTorch: one device a process, joined by DistributedDataParallel."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import distributed

from ssdc.backends.protocol import Multipliers, Plan, state_slots
from ssdc.backends.torch import optimizers
from ssdc.backends.torch.module import ModuleWriter
from ssdc.backends.torch.transfer import Transfer
from ssdc.diagnostics import SsdcError
from ssdc.ir.graph import Weights
from ssdc.loss.multibox import Terms
from ssdc.loss.targets import Targets

STEPS_THAT_REPAY_COMPILING = 10_000


class TorchLearner:
    def __init__(self, plan: Plan) -> None:
        if plan.loss.settings.native:
            raise SsdcError(
                "conflict", "MultiBoxTarget exists only in MXNet", "loss.native", help="set loss.native=false"
            )
        self._plan, self._transfer = plan, Transfer(plan.devices[0])
        settings, on_gpu = plan.settings, self._transfer.device.type == "cuda"
        torch.backends.cudnn.benchmark = True

        writer = ModuleWriter(plan.graph)
        module = self._transfer.module(writer.module(plan.weights)).requires_grad_(False)
        self._tensors = writer.tensors()
        self._groups: dict[Multipliers, list[str]] = {}
        for name, multipliers in plan.trained.items():
            self._tensors[name].requires_grad_(True)
            self._groups.setdefault(multipliers, []).append(name)
        self._state = {
            f"{name}.{slot}": torch.zeros_like(self._tensors[name])
            for name in plan.trained
            for slot in state_slots(settings)
        }
        for name, value in plan.optimizer_state.items():
            self._state[name].copy_(torch.tensor(value))

        in_a_group = distributed.is_available() and distributed.is_initialized()
        self._processes = distributed.get_world_size() if in_a_group else 1
        if self._processes > 1:
            module = torch.nn.parallel.DistributedDataParallel(module, broadcast_buffers=False)
        worth_compiling = on_gpu and plan.total_steps >= STEPS_THAT_REPAY_COMPILING
        compiles = worth_compiling if settings.compile is None else settings.compile
        self._module = torch.compile(module) if compiles else module
        # On a CPU bfloat16 saves about a third of the time, and was measured to cost accuracy.
        suits_bfloat16 = on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)
        self._mixed = suits_bfloat16 if settings.precision == "auto" else settings.precision == "bfloat16"

    def backpropagate(self, images: np.ndarray, targets: Targets) -> Terms:
        with _memory_errors():
            with torch.autocast(self._transfer.device.type, torch.bfloat16, self._mixed):
                outputs = [output.float() for output in self._module(self._transfer.images(images))]
            offsets, logits = (output.detach() for output in outputs)
            terms, gradients = self._plan.loss(offsets, logits, targets.moved(self._transfer))
            live = [index for index, output in enumerate(outputs) if output.requires_grad]
            torch.autograd.backward([outputs[index] for index in live], [gradients[index] for index in live])
        return terms

    @torch.no_grad()
    def update(self, rate: float, terms: Terms, step: int) -> Terms:
        settings, processes = self._plan.settings, self._processes
        if processes > 1:
            summed = torch.stack(terms)
            distributed.all_reduce(summed)
            terms = Terms(*summed)
        for multipliers, names in self._groups.items():
            weights = [self._tensors[name] for name in names]
            gradients: list[Any] = [weight.grad for weight in weights]
            state = [[self._state[f"{name}.{slot}"] for name in names] for slot in state_slots(settings)]
            lr, decay = rate * multipliers.rate, settings.weight_decay * multipliers.decay
            torch._foreach_mul_(gradients, processes / terms.count.clip(1, None))  # DDP averaged; the sum is wanted
            if settings.optimizer == "sgd":
                optimizers.sgd(weights, gradients, state, lr, decay, settings.momentum)
            else:
                optimizers.adamw(weights, gradients, state, lr, decay, settings.momentum, step)
            for weight in weights:
                weight.grad = None
        return terms

    def weights(self) -> Weights:
        if self._processes > 1:
            self._share_statistics()
        return _copied(self._tensors)

    def optimizer_state(self) -> Weights:
        return _copied(self._state)

    def _share_statistics(self) -> None:
        """Each process has gathered its own batch statistics; all go on from their mean."""
        for name, parameter in self._plan.graph.parameters().items():
            if parameter.is_statistic and not getattr(parameter.node.op, "use_global_stats", False):
                distributed.all_reduce(self._tensors[name])
                self._tensors[name] /= self._processes


def _copied(tensors: dict[str, torch.Tensor]) -> Weights:
    return {name: tensor.detach().cpu().numpy().copy(order="C") for name, tensor in tensors.items()}


@contextmanager
def _memory_errors() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if isinstance(error, torch.OutOfMemoryError) or "can't allocate memory" in str(error):
            raise MemoryError(str(error)) from None
        raise
