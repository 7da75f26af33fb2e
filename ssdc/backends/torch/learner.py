"""Train a graph on PyTorch, with one device a process. On a GPU, a step never makes the host wait."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch

from ssdc.backends.protocol import Course
from ssdc.backends.torch import group, optimizers
from ssdc.backends.torch.module import ModuleWriter
from ssdc.backends.torch.replay import Replayed, Tensors
from ssdc.backends.torch.transfer import Transfer, as_maps, memory_errors
from ssdc.backends.updating import share_of_newest
from ssdc.diagnostics import SsdcError, first_line
from ssdc.ir.graph import Weights
from ssdc.loss.multibox import Terms
from ssdc.loss.targets import Truth

log = logging.getLogger(__name__)
STEPS_THAT_REPAY_COMPILING = 30_000


class TorchLearner:
    @memory_errors()
    def __init__(self, course: Course) -> None:
        if course.loss.settings.native:
            raise SsdcError(
                "conflict", "MultiBoxTarget exists only in MXNet", "loss.native", help="set loss.native=false"
            )
        self._course, self._transfer = course, Transfer(course.devices[0])
        settings, on_gpu = course.settings, self._transfer.device.type == "cuda"

        writer = ModuleWriter(course.graph)
        self._plain_module = self._transfer.module(writer.module(course.weights, course.stem)).requires_grad_(False)
        self._tensors = writer.tensors()
        self._gradients = _share_one_gradient(self._tensors[name] for name in course.trained)
        self._state = {
            key: torch.zeros_like(self._tensors[name]) for name in course.trained for key in course.state_names(name)
        }
        self._averages = {name: torch.zeros_like(self._tensors[name]) for name in course.averages}
        for tensors, values in ((self._state, course.optimizer_state), (self._averages, course.averages)):
            for name, value in values.items():
                tensors[name].copy_(torch.tensor(value))
        course.loss.move(self._transfer)

        worth_compiling = on_gpu and course.total_steps >= STEPS_THAT_REPAY_COMPILING
        compiles = worth_compiling if settings.compile is None else settings.compile
        self._module = torch.compile(self._plain_module) if compiles else self._plain_module
        suits_bfloat16 = on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)
        self._mixed = suits_bfloat16 if settings.precision == "auto" else settings.precision == "bfloat16"

        self._truth: Truth  # of the slice at hand
        self._run_slice: Callable[..., Tensors] = self._add_gradients
        self._run_update: Callable[..., Tensors] = self._move_weights
        if on_gpu:
            self._run_update = Replayed(self._move_weights)
            if not course.loss.settings.needs_the_host:
                self._run_slice = Replayed(self._add_gradients)

    @memory_errors()
    def backpropagate(self, images: np.ndarray, truth: Truth) -> Terms:
        self._truth = truth
        inputs = self._transfer.inputs(images, self._course.stem)
        # TF32 keeps ten bits. That is more than a predictor's bfloat16 input has, but float32 is to mean float32.
        with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=self._mixed):
            return Terms(*self._run_slice(*inputs, *map(self._transfer, truth.arrays)))

    @memory_errors()
    def update(self, rate: float, terms: Terms, step: int) -> Terms:
        if group.size() > 1:  # once for a batch, however many slices it has
            summed = torch.stack(terms)
            group.add_up(summed, self._gradients)
            terms = Terms(*summed)
        numbers = np.array([step, rate, share_of_newest(step, self._course.settings)], np.float32)
        self._run_update(terms.count, self._transfer(numbers))
        return terms

    def weights(self) -> Weights:
        self._share_statistics(self._tensors)
        return _copy_to_host(self._tensors)

    def averages(self) -> Weights:
        self._share_statistics(self._averages)
        return _copy_to_host(self._averages)

    def optimizer_state(self) -> Weights:
        return _copy_to_host(self._state)

    def _add_gradients(self, *tensors: torch.Tensor) -> Tensors:
        """The network's inputs come first, and then the truth's arrays."""
        first_array = len(tensors) - len(self._truth.arrays)
        truth = self._truth.with_arrays(tensors[first_array:])
        with torch.autocast(self._transfer.device.type, torch.bfloat16, self._mixed):
            outputs = [output.float() for output in self._forward(as_maps(tensors[:first_array]))]
        offsets, logits = (output.detach() for output in outputs)
        terms, gradients = self._course.loss(offsets, logits, truth)
        live = [index for index, output in enumerate(outputs) if output.requires_grad]
        torch.autograd.backward([outputs[index] for index in live], [gradients[index] for index in live])
        return terms

    def _forward(self, maps: Tensors) -> Tensors:
        if self._module is self._plain_module:
            return self._module(*maps)
        try:
            return self._module(*maps)
        except torch._dynamo.exc.TorchDynamoException as error:  # Triton or a C++ compiler is missing
            log.warning("torch.compile does not work here, so training goes on without it: %s", first_line(error))
            self._module = self._plain_module
            return self._module(*maps)

    @torch.no_grad()
    def _move_weights(self, count: torch.Tensor, numbers: torch.Tensor) -> Tensors:
        """What changes from step to step comes in tensors, so that this can be replayed."""
        settings, (step, rate, share) = self._course.settings, numbers
        self._gradients /= count.clip(1, None)
        for rule, names in self._course.group_by_rule().items():
            weights = [self._tensors[name] for name in names]
            gradients: list[Any] = [weight.grad for weight in weights]
            by_parameter = [[self._state[key] for key in self._course.state_names(name)] for name in names]
            by_slot = [list(tensors) for tensors in zip(*by_parameter, strict=True)]
            own = optimizers.Step(step, rate * rule.rate, settings.weight_decay * rule.decay, settings.momentum)
            optimizers.METHODS[rule.method](weights, gradients, by_slot, own)
        self._gradients.zero_()
        for name, average in self._averages.items():
            average.lerp_(self._tensors[name], share)
        return ()

    def _share_statistics(self, tensors: dict[str, torch.Tensor]) -> None:
        """Each process has gathered its own batch statistics; all go on from their mean."""
        if group.size() == 1:
            return
        for name, parameter in self._course.graph.parameters().items():
            if name in tensors and parameter.is_statistic and not getattr(parameter.node.op, "use_global_stats", False):
                group.add_up(tensors[name])
                tensors[name] /= group.size()


def _share_one_gradient(weights: Iterable[torch.Tensor]) -> torch.Tensor:
    """Give the weights gradients that are parts of one tensor, which is exchanged, scaled and cleared as a whole."""
    weights = list(weights)
    sizes = [weight.numel() for weight in weights]
    whole = weights[0].new_zeros(sum(sizes))
    for weight, part in zip(weights, whole.split(sizes), strict=True):
        weight.requires_grad_(True).grad = part.as_strided(weight.shape, weight.stride())
    return whole


def _copy_to_host(tensors: dict[str, torch.Tensor]) -> Weights:
    return {name: tensor.detach().cpu().numpy().copy(order="C") for name, tensor in tensors.items()}
