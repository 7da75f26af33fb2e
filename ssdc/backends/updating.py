"""How each parameter is updated, as far as that is the same on every backend."""

from collections.abc import Callable
from typing import NamedTuple

from ssdc.boxes.geometry import Array
from ssdc.config.settings import Train
from ssdc.ir.graph import Parameter
from ssdc.ir.ops import Kind

ADAM_BETA2, ADAM_EPS = 0.999, 1e-8
# What each method remembers about a parameter. It is stored as `PARAMETER.SLOT`.
STATE_SLOTS = {"sgd": ("momentum",), "adamw": ("momentum", "variance"), "muon": ("momentum",)}

NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)  # Keller Jordan's polynomial, which lifts small singular values fastest
NEWTON_SCHULZ_STEPS = 5
ADAMW_STEP_SIZE = 0.2  # the root mean square of a usual AdamW step, in rates
WIDEST_WHOLE_LAYER, BAND = 128, 128
SMALLEST_SQUARE = 1e-24


class Rule(NamedTuple):
    """The method that updates a parameter, and what its rate and its decay are multiplied by."""

    method: str
    rate: float
    decay: float


def rule_for(parameter: Parameter, settings: Train) -> Rule:
    in_backbone = parameter.node.part == "backbone"
    rate = settings.backbone_lr_mult if in_backbone and settings.backbone_lr_mult is not None else 1
    if parameter.kind is Kind.BIAS:
        rate *= settings.backbone_bias_lr_mult if in_backbone else settings.bias_lr_mult
    decays = {Kind.WEIGHT: 1, Kind.GAIN: settings.gamma_wd_mult, Kind.SCALE: settings.scale_wd_mult}
    method = (in_backbone and settings.backbone_optimizer) or settings.optimizer
    if method == "muon" and not _is_hidden_matrix(parameter):
        method = "adamw"
    return Rule(method, rate, decays.get(parameter.kind, 0))


def share_of_newest(step: int, settings: Train) -> float:
    """How far the average moves to the weights after step number `step`, from 1. Its memory grows with the run."""
    return 1 / (1 + settings.average * (step - 1))


class Algebra(NamedTuple):
    """A backend's matrix products."""

    multiply: Callable[[Array, Array], Array]
    multiply_by_transpose: Callable[[Array, Array], Array]
    identity: Callable[[int], Array]


def split_filters(filters: int, inputs: int) -> list[slice]:
    """The bands of filters that Muon takes one at a time. A wide layer as a whole would cost more than its gradient."""
    if min(filters, inputs) <= WIDEST_WHOLE_LAYER:
        return [slice(0, filters)]
    return [slice(start, min(start + BAND, filters)) for start in range(0, filters, BAND)]


def orthogonalise(direction: Array, algebra: Algebra) -> Array:
    """Muon's step for a matrix of filters x inputs: the direction with its singular values evened out.

    Every factor of the Newton-Schulz iteration is a polynomial in one small symmetric matrix. So the factors are
    multiplied up among themselves, and the large matrix is multiplied only twice.
    """
    rows, columns = direction.shape
    if rows > columns:
        return orthogonalise(direction.T, algebra).T
    times = algebra.multiply_by_transpose  # the quicker product, and a symmetric matrix is its own transpose
    constant, linear, quadratic = NEWTON_SCHULZ
    identity = algebra.identity(rows)
    scaled_identity = constant * identity

    whole_gram = times(direction, direction)
    gram, product = whole_gram / ((whole_gram * identity).sum() + SMALLEST_SQUARE), None
    for step in range(1, NEWTON_SCHULZ_STEPS + 1):
        factor = scaled_identity + linear * gram + quadratic * times(gram, gram)
        product = factor if product is None else times(factor, product)
        if step < NEWTON_SCHULZ_STEPS:
            gram = times(times(factor, gram), factor)
    # Sums of squares of the large matrix, before and after, are traces of small ones.
    squares = (times(product, whole_gram) * product).sum()
    scale = ADAMW_STEP_SIZE * (rows * columns / (squares + SMALLEST_SQUARE)) ** 0.5
    return algebra.multiply(product * scale, direction)


def _is_hidden_matrix(parameter: Parameter) -> bool:
    """Not a predictor, whose rows are unlike each other, nor a depthwise filter, which mixes no channels."""
    return parameter.kind is Kind.WEIGHT and not parameter.node.predicts and parameter.shape[1] > 1
