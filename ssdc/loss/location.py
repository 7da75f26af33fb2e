"""Loss terms for boxes. Each gives the loss of every offset, and its slope; both are zero where none is trained."""

from collections.abc import Callable

from array_api_compat import array_namespace

from ssdc.boxes import geometry
from ssdc.boxes.geometry import TINY, Array
from ssdc.coder import EVERY_SLOT
from ssdc.loss.targets import Predicted, Targets

Term = Callable[[Predicted, Targets], tuple[Array, Array]]


def smooth_l1(predicted: Predicted, targets: Targets) -> tuple[Array, Array]:
    error, unit = _measure_error(predicted, targets)
    slope = error.clip(-1, 1)
    return slope * (error - slope / 2), slope / unit


def l2(predicted: Predicted, targets: Targets) -> tuple[Array, Array]:
    error, unit = _measure_error(predicted, targets)
    return error * error / 2, error / unit


def giou(predicted: Predicted, targets: Targets) -> tuple[Array, Array]:
    """1 - IoU, plus the share of the smallest box around both that neither fills (Rezatofighi et al., 2019)."""
    xp, coder = array_namespace(predicted.offsets), predicted.coder
    boxes, wanted = predicted.boxes, coder.decode(targets.offsets, EVERY_SLOT)
    near, far, wanted_near, wanted_far = boxes[..., :2], boxes[..., 2:], wanted[..., :2], wanted[..., 2:]

    own_sides = far - near
    shared_sides = (xp.minimum(far, wanted_far) - xp.maximum(near, wanted_near)).clip(0, None)
    hull_sides = xp.maximum(far, wanted_far) - xp.minimum(near, wanted_near)
    shared, hull = _area(shared_sides), _area(hull_sides) + TINY
    union = _area(own_sides) + _area(geometry.sides(wanted)) - shared + TINY
    loss = 2 - shared / union - union / hull

    # The slope along each of the three areas that the predicted box moves, and from there along their sides.
    along_own = shared / union**2 - 1 / hull
    along_own_sides = along_own * _swap(own_sides)
    along_shared_sides = (-1 / union - along_own) * _swap(shared_sides) * (shared_sides > 0)
    along_hull_sides = union / hull**2 * _swap(hull_sides)

    # An edge that lies inside the wanted box bounds the shared part, and one outside it bounds the hull.
    along_near = -along_own_sides - xp.where(near > wanted_near, along_shared_sides, along_hull_sides)
    along_far = along_own_sides + xp.where(far < wanted_far, along_shared_sides, along_hull_sides)
    slope = coder.pull_back(xp.concat([along_near, along_far], axis=-1), predicted.offsets, EVERY_SLOT)
    return loss / 4 * targets.trained, slope * targets.trained


LOCATION_TERMS: dict[str, Term] = {"SMOOTH_L1": smooth_l1, "L2": l2, "GIOU": giou}


def _measure_error(predicted: Predicted, targets: Targets) -> tuple[Array, Array]:
    """The error in variances, and the size of one of those in the network's own offsets."""
    coder = predicted.coder
    unit = coder.variances[EVERY_SLOT] if coder.settings.encode_variance_in_target else 1
    return (predicted.offsets - targets.offsets) * targets.trained / unit, unit


def _area(sides: Array) -> Array:
    return sides[..., :1] * sides[..., 1:]


def _swap(sides: Array) -> Array:
    """An area's slope along its width is its height, and the reverse."""
    return array_namespace(sides).flip(sides, axis=-1)
