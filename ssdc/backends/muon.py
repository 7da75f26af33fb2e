"""The algebra of Muon, which evens out the singular values of each step, on any backend's arrays."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ssdc.boxes.geometry import Array

NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)  # Keller Jordan's polynomial, which lifts small singular values fastest
NEWTON_SCHULZ_STEPS = 5
ADAMW_STEP_SIZE = 0.2  # the root mean square of a usual AdamW step, in rates
BAND = 128  # filters
SMALLEST_SQUARE = 1e-24


class Algebra(NamedTuple):
    """What a backend does with matrices."""

    multiply: Callable[[Array, Array], Array]
    gram: Callable[[Array], Array]  # a matrix times its own transpose
    identity: Callable[[int], Array]
    stack: Callable[[list[Array]], Array]
    multiply_stacks: Callable[[Array, Array], Array]


def split_into_bands(matrix: Array) -> list[Array]:
    """Views of filters x inputs, which Muon takes one by one. A wide layer whole would cost more than its gradient."""
    if min(matrix.shape) <= BAND:
        return [matrix]
    return [matrix[start : min(start + BAND, len(matrix))] for start in range(0, len(matrix), BAND)]


def orthogonalise(directions: Sequence[Array], algebra: Algebra) -> Iterator[Array]:
    """Muon's step for each direction.

    Every factor of the Newton-Schulz iteration is a polynomial in one small Gram matrix. So the factors are multiplied
    up among themselves, all those of one size at once, and each large matrix is multiplied only twice.
    """
    grams = defaultdict(list)
    for direction in directions:
        grams[min(direction.shape)].append(algebra.gram(direction.T if _is_tall(direction) else direction))
    factors = {side: iter(_find_factors(algebra.stack(alike), algebra)) for side, alike in grams.items()}
    for direction in directions:
        factor = next(factors[min(direction.shape)]) * (ADAMW_STEP_SIZE * math.prod(direction.shape) ** 0.5)
        yield algebra.multiply(direction, factor) if _is_tall(direction) else algebra.multiply(factor, direction)


def _find_factors(grams: Array, algebra: Algebra) -> Array:
    """For a stack of Gram matrices, what gives each direction even singular values and a sum of squares of 1."""
    times, identity = algebra.multiply_stacks, algebra.identity(grams.shape[-1])
    constant, linear, quadratic = NEWTON_SCHULZ
    scaled_identity = constant * identity

    gram, product = grams / _sum_each(grams * identity), None
    for step in range(1, NEWTON_SCHULZ_STEPS + 1):
        factor = scaled_identity + linear * gram + quadratic * times(gram, gram)
        product = factor if product is None else times(factor, product)
        if step < NEWTON_SCHULZ_STEPS:
            gram = times(times(factor, gram), factor)
    # Sums of squares of the large matrices, before and after, are traces of small ones.
    return product / _sum_each(times(product, grams) * product) ** 0.5


def _sum_each(stack: Array) -> Array:
    return stack.sum(axis=(1, 2), keepdims=True) + SMALLEST_SQUARE


def _is_tall(matrix: Array) -> bool:
    return bool(matrix.shape[0] > matrix.shape[1])
