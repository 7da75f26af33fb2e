"""Optimiser steps over lists of tensors, with their state kept by the caller under the graph's names."""

import torch
from torch.optim.adamw import adamw as fused_adamw

from ssdc.backends.protocol import ADAM_BETA2, ADAM_EPS

Tensors = list[torch.Tensor]


def sgd(weights: Tensors, gradients: Tensors, state: list[Tensors], rate: float, decay: float, momentum: float) -> None:
    """Caffe's and MXNet's form: the rate goes into the momentum, unlike in torch.optim.SGD."""
    (momenta,) = state
    torch._foreach_add_(gradients, weights, alpha=decay)
    torch._foreach_mul_(momenta, momentum)
    torch._foreach_add_(momenta, gradients, alpha=-rate)
    torch._foreach_add_(weights, momenta)


def adamw(
    weights: Tensors, gradients: Tensors, state: list[Tensors], rate: float, decay: float, momentum: float, step: int
) -> None:
    weights, gradients, momenta, variances = (list(map(_flat, tensors)) for tensors in (weights, gradients, *state))
    fused_adamw(
        weights,
        gradients,
        momenta,
        variances,
        max_exp_avg_sqs=[],
        state_steps=list(torch.full((len(weights),), step - 1.0, device=weights[0].device)),
        fused=True,
        amsgrad=False,
        beta1=momentum,
        beta2=ADAM_BETA2,
        lr=rate,
        weight_decay=decay,
        eps=ADAM_EPS,
        maximize=False,
    )


def _flat(tensor: torch.Tensor) -> torch.Tensor:
    """A view in memory order. The CPU's kernel would copy a channels-last tensor there and back."""
    return (tensor.movedim(1, -1) if tensor.dim() == 4 else tensor).view(-1)
