"""Optimiser steps on MXNet's arrays. Each changes the weight and its state in place."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ssdc.backends.mxnet.library import mx
from ssdc.backends.updating import ADAM_BETA2, ADAM_EPS, Algebra, orthogonalise, split_filters


class Step(NamedTuple):
    number: int  # from 1
    rate: float
    decay: float
    momentum: float
    rescale: float  # what the gradient is yet to be multiplied by


def sgd(weight: Any, gradient: Any, state: list[Any], step: Step) -> None:
    options = {"lr": step.rate, "momentum": step.momentum, "wd": step.decay, "rescale_grad": step.rescale}
    mx.nd.sgd_mom_update(weight, gradient, *state, **options, out=weight)


def adamw(weight: Any, gradient: Any, state: list[Any], step: Step) -> None:
    # The kernel has no decoupled decay and no bias correction; the latter goes into its rate and epsilon.
    _decay(weight, step)
    spread = math.sqrt(1 - ADAM_BETA2**step.number)
    mx.nd.adam_update(
        weight,
        gradient,
        *state,
        lr=step.rate * spread / (1 - step.momentum**step.number),
        beta1=step.momentum,
        beta2=ADAM_BETA2,
        epsilon=ADAM_EPS * spread,
        rescale_grad=step.rescale,
        out=weight,
    )


def muon(weight: Any, gradient: Any, state: list[Any], step: Step) -> None:
    (momentum,) = state
    # From zero at a rate of -1, the kernel for Nesterov's momentum leaves just the direction of its step.
    direction = mx.nd.zeros_like(weight)
    options = {"lr": -1, "momentum": step.momentum, "rescale_grad": step.rescale}
    mx.nd.nag_mom_update(direction, gradient, momentum, **options, out=direction)

    algebra = Algebra(mx.nd.dot, _multiply_by_transpose, lambda size: mx.nd.eye(size, ctx=weight.context))
    matrix, directions = (array.reshape(len(weight), -1) for array in (weight, direction))
    for band in split_filters(*matrix.shape):
        view = matrix[band]
        mx.nd.sgd_update(view, orthogonalise(directions[band], algebra), lr=step.rate, wd=step.decay, out=view)


METHODS: dict[str, Callable[[Any, Any, list[Any], Step], None]] = {"sgd": sgd, "adamw": adamw, "muon": muon}


def move_towards(average: Any, newest: Any, share: float) -> None:
    """One kernel: a step of `share` down a gradient of `-newest`, with a decay of 1."""
    mx.nd.sgd_update(average, newest, lr=share, wd=1, rescale_grad=-1, out=average)


def _decay(weight: Any, step: Step) -> None:
    if step.decay:
        weight *= 1 - step.rate * step.decay


def _multiply_by_transpose(a: Any, b: Any) -> Any:
    """As a layer it runs on oneDNN, at about twice the speed of `dot`."""
    return mx.nd.FullyConnected(a, b, num_hidden=len(b), no_bias=True)
