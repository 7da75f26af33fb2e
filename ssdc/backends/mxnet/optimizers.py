"""Optimiser steps on MXNet's arrays. Each changes the weights and their state in place."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from ssdc.backends.muon import Algebra, orthogonalise, split_into_bands
from ssdc.backends.mxnet.library import mx
from ssdc.backends.updating import ADAM_BETA2, ADAM_EPS


class Step(NamedTuple):
    number: int  # from 1
    rate: float
    decay: float
    momentum: float
    rescale: float  # what the gradient is yet to be multiplied by


class Learning(NamedTuple):
    """The arrays of one parameter."""

    weight: Any
    gradient: Any
    state: list[Any]


def sgd(parameters: list[Learning], step: Step) -> None:
    options = {"lr": step.rate, "momentum": step.momentum, "wd": step.decay, "rescale_grad": step.rescale}
    for weight, gradient, state in parameters:
        mx.nd.sgd_mom_update(weight, gradient, *state, **options, out=weight)


def adamw(parameters: list[Learning], step: Step) -> None:
    # The kernel has no decoupled decay and no bias correction; the latter goes into its rate and epsilon.
    spread = math.sqrt(1 - ADAM_BETA2**step.number)
    for weight, gradient, state in parameters:
        if step.decay:
            weight *= 1 - step.rate * step.decay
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


def muon(parameters: list[Learning], step: Step) -> None:
    # From zero at a rate of -1, the kernel for Nesterov's momentum leaves just the direction of its step.
    options = {"lr": -1, "momentum": step.momentum, "rescale_grad": step.rescale}
    bands, directions = [], []
    for weight, gradient, state in parameters:
        direction = mx.nd.zeros_like(weight)
        mx.nd.nag_mom_update(direction, gradient, *state, **options, out=direction)
        bands += split_into_bands(weight.reshape(len(weight), -1))
        directions += split_into_bands(direction.reshape(len(weight), -1))

    identity = partial(mx.nd.eye, ctx=bands[0].context)
    algebra = Algebra(mx.nd.dot, _gram, identity, lambda matrices: mx.nd.stack(*matrices), mx.nd.linalg.gemm2)
    for band, move in zip(bands, orthogonalise(directions, algebra), strict=True):
        mx.nd.sgd_update(band, move, lr=step.rate, wd=step.decay, out=band)


METHODS: dict[str, Callable[[list[Learning], Step], None]] = {"sgd": sgd, "adamw": adamw, "muon": muon}


def move_towards(average: Any, newest: Any, share: float) -> None:
    """One kernel: a step of `share` down a gradient of `-newest`, with a decay of 1."""
    mx.nd.sgd_update(average, newest, lr=share, wd=1, rescale_grad=-1, out=average)


def _gram(matrix: Any) -> Any:
    """As a layer it runs on oneDNN, which is quicker than `dot`."""
    return mx.nd.FullyConnected(matrix, matrix, num_hidden=len(matrix), no_bias=True)
