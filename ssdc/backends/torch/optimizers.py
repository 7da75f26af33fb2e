"""Optimiser steps over lists of tensors, with their state kept by the caller under the graph's names."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch.optim.adamw import adamw as fused_adamw

from ssdc.backends.muon import Algebra, orthogonalise, split_into_bands
from ssdc.backends.updating import ADAM_BETA2, ADAM_EPS

Tensors = list[torch.Tensor]


class Step(NamedTuple):
    number: torch.Tensor  # from 1
    rate: torch.Tensor
    decay: float
    momentum: float


def sgd(weights: Tensors, gradients: Tensors, state: list[Tensors], step: Step) -> None:
    """Caffe's and MXNet's form: the rate goes into the momentum, unlike in torch.optim.SGD."""
    (momenta,) = state
    torch._foreach_add_(gradients, weights, alpha=step.decay)
    torch._foreach_mul_(momenta, step.momentum)
    torch._foreach_mul_(gradients, step.rate)
    torch._foreach_sub_(momenta, gradients)
    torch._foreach_add_(weights, momenta)


def adamw(weights: Tensors, gradients: Tensors, state: list[Tensors], step: Step) -> None:
    weights, gradients, momenta, variances = (list(map(_flatten, tensors)) for tensors in (weights, gradients, *state))
    fused_adamw(
        weights,
        gradients,
        momenta,
        variances,
        max_exp_avg_sqs=[],
        state_steps=list((step.number - 1).repeat(len(weights))),
        fused=True,
        amsgrad=False,
        beta1=step.momentum,
        beta2=ADAM_BETA2,
        lr=step.rate,
        weight_decay=step.decay,
        eps=ADAM_EPS,
        maximize=False,
    )


def muon(weights: Tensors, gradients: Tensors, state: list[Tensors], step: Step) -> None:
    (momenta,) = state
    torch._foreach_mul_(momenta, step.momentum)
    torch._foreach_add_(momenta, gradients)
    torch._foreach_add_(gradients, momenta, alpha=step.momentum)  # Nesterov's look ahead
    torch._foreach_mul_(weights, 1 - step.rate * step.decay)

    moves = orthogonalise(_list_bands(gradients), algebra_on(weights[0].device))
    for band, move in zip(_list_bands(weights), moves, strict=True):
        band.addcmul_(move, step.rate, value=-1)


METHODS: dict[str, Callable[[Tensors, Tensors, list[Tensors], Step], None]] = {"sgd": sgd, "adamw": adamw, "muon": muon}


def algebra_on(device: torch.device) -> Algebra:
    identity = partial(torch.eye, device=device)
    return Algebra(torch.mm, lambda matrix: matrix @ matrix.T, identity, torch.stack, torch.bmm)


def _list_bands(tensors: Tensors) -> Tensors:
    return [band for tensor in tensors for band in split_into_bands(_flatten(tensor).view(len(tensor), -1))]


def _flatten(tensor: torch.Tensor) -> torch.Tensor:
    """A view in memory order. The CPU's kernel would copy a channels-last tensor there and back."""
    return (tensor.movedim(1, -1) if tensor.dim() == 4 else tensor).view(-1)
