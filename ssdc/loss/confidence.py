"""Loss terms for scores. Each gives the loss of every anchor, and its slope along every logit.

An anchor that is not a positive is measured against background.
"""

from array_api_compat import array_namespace, device

from ssdc.boxes import geometry
from ssdc.boxes.geometry import Array
from ssdc.loss.location import Term
from ssdc.loss.targets import Predicted, Targets

# The papers' own values, unless `loss.focal_alpha` is set.
FOCAL_ALPHA, VARIFOCAL_ALPHA = 0.25, 0.75


def softmax(predicted: Predicted, targets: Targets) -> tuple[Array, Array]:
    xp, logits = array_namespace(predicted.logits), predicted.logits
    shifted = logits - xp.max(logits, axis=-1, keepdims=True)
    odds = xp.exp(shifted)
    total = xp.sum(odds, axis=-1, keepdims=True)
    loss = xp.log(total) - xp.take_along_axis(shifted, _find_columns(targets), axis=-1)
    return loss[..., 0], odds / total - _mark_classes(predicted, targets)


def logistic(predicted: Predicted, targets: Targets) -> tuple[Array, Array]:
    truth = _mark_classes(predicted, targets)
    return _sum_columns(_cross_entropy(predicted.logits, truth)), predicted.scores - truth


def focal(predicted: Predicted, targets: Targets) -> tuple[Array, Array]:
    """Cross-entropy that fades where the score is nearly right already (Lin et al., 2017)."""
    settings, truth = predicted.coder.settings, _mark_classes(predicted, targets)
    alpha, gamma = settings.focal_alpha or FOCAL_ALPHA, settings.focal_gamma
    entropy = _cross_entropy(predicted.logits, truth)
    miss = abs(truth - predicted.scores)
    weight = (alpha * truth + (1 - alpha) * (1 - truth)) * miss**gamma
    slope = weight * (miss + gamma * (1 - miss) * entropy) * (1 - 2 * truth)
    return _sum_columns(weight * entropy), slope


def varifocal(predicted: Predicted, targets: Targets) -> tuple[Array, Array]:
    """A positive's score learns how well its box overlaps the object, and easy negatives fade (Zhang et al., 2021).

    The overlap and the weights are targets, so no gradient flows through them.
    """
    settings, truth = predicted.coder.settings, _mark_classes(predicted, targets)
    alpha, gamma = settings.focal_alpha or VARIFOCAL_ALPHA, settings.focal_gamma
    overlap = geometry.paired_iou(predicted.boxes[:, :, 0], predicted.coder.decode(targets.offsets[:, :, 0]))
    wanted = truth * overlap[:, :, None]
    weight = wanted + (1 - truth) * alpha * predicted.scores**gamma
    return _sum_columns(weight * _cross_entropy(predicted.logits, wanted)), weight * (predicted.scores - wanted)


CONFIDENCE_TERMS: dict[str, Term] = {"SOFTMAX": softmax, "LOGISTIC": logistic, "FOCAL": focal, "VARIFOCAL": varifocal}


def _find_columns(targets: Targets) -> Array:
    xp = array_namespace(targets.labels)
    return xp.astype(targets.labels.clip(0, None), xp.int64)[..., None]


def _mark_classes(predicted: Predicted, targets: Targets) -> Array:
    """1 in the column that each anchor should score, which for a negative is the background's, if there is one."""
    xp, logits = array_namespace(predicted.logits), predicted.logits
    marked = _find_columns(targets) == xp.arange(logits.shape[-1], device=device(logits))
    if not predicted.coder.settings.has_background:
        marked &= targets.labels[..., None] >= 0
    return xp.astype(marked, logits.dtype)


def _cross_entropy(logits: Array, wanted: Array) -> Array:
    xp = array_namespace(logits)
    softplus = logits.clip(0, None) + xp.log1p(xp.exp(-abs(logits)))  # NumPy's logaddexp is ten times as slow
    return softplus - wanted * logits


def _sum_columns(loss: Array) -> Array:
    return array_namespace(loss).sum(loss, axis=-1)
