"""Choose the anchors that enter the loss."""

import numpy as np
from array_api_compat import array_namespace, device, to_device

from ssdc.boxes import geometry
from ssdc.boxes.suppression import ranked, suppress
from ssdc.config.loss import MiningNms
from ssdc.loss.codec import Codec
from ssdc.loss.targets import LEFT_OUT, NEGATIVE, Array, Targets

SMALLEST_AREA = 1e-5


def mine(conf_loss: Array, loc_loss: Array, offsets: Array, targets: Targets, codec: Codec) -> Array:
    """A mask, image x anchor, of the positives and negatives that count."""
    settings, xp = codec.settings, array_namespace(conf_loss)
    if settings.mining_type == "NONE":
        return targets.labels != LEFT_OUT
    positives = xp.sum(targets.matches, axis=1, keepdims=True)
    if settings.mining_type == "MAX_NEGATIVE":
        eligible, loss, quota = targets.labels == NEGATIVE, conf_loss, xp.floor(settings.neg_pos_ratio * positives)
    else:
        eligible, loss = targets.labels != LEFT_OUT, conf_loss + loc_loss
        quota = xp.full_like(positives, settings.sample_size)
    quota = xp.astype(quota + (positives == 0) * (settings.min_negatives - quota), xp.int64)
    if settings.nms_param and settings.nms_param.nms_threshold > 0:
        images = zip(*map(on_host, (eligible, loss, offsets)), strict=True)
        survivors = np.stack([_survivors(*image, codec=codec, nms=settings.nms_param) for image in images])
        eligible = xp.asarray(survivors, device=device(loss))
    taken = eligible & _highest(xp.where(eligible, loss, -xp.ones_like(loss)), quota)
    return taken | (targets.labels >= 0) if settings.mining_type == "MAX_NEGATIVE" else taken


def on_host(array: Array) -> np.ndarray:
    return np.asarray(to_device(array, "cpu"))


def _highest(scores: Array, quota: Array) -> Array:
    """A mask of each row's `quota` highest scores; of equal ones, the earlier. Shapes never depend on the data."""
    xp, count = array_namespace(scores), scores.shape[1]
    cut = xp.take_along_axis(xp.sort(scores, axis=1, stable=False), (count - quota).clip(0, count - 1), axis=1)
    above, tied = scores > cut, scores == cut
    return above | (tied & (tied.cumsum(1) <= quota - xp.sum(above, axis=1, keepdims=True)))


def _survivors(
    eligible: np.ndarray, loss: np.ndarray, offsets: np.ndarray, *, codec: Codec, nms: MiningNms
) -> np.ndarray:
    rows = np.flatnonzero(eligible)
    rows = rows[ranked(loss[rows])][: nms.top_k]
    boxes = codec.anchors[rows] if codec.settings.use_prior_for_nms else codec.decode(offsets[rows, 0], rows)
    large = geometry.area(boxes) >= SMALLEST_AREA
    mask = np.zeros_like(eligible)
    mask[rows[large][suppress(boxes[large], nms.nms_threshold)]] = True
    return mask
