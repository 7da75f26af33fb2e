"""The multibox loss and its gradient.

It is spelt in the array API, so it runs on whatever arrays a backend hands it, on that backend's device. Its gradient
is written out too, so a backend only has to carry that back through the network.
"""

from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace, device

from ssdc.boxes.objects import Objects
from ssdc.config.loss import Loss
from ssdc.loss.codec import Codec
from ssdc.loss.mining import mine, on_host
from ssdc.loss.targets import Array, Targets, assign


class Terms(NamedTuple):
    """The loss is `total / max(1, count)`. They are kept apart so that slices of a batch add up to the whole."""

    total: Array
    count: Array


class Gradients(NamedTuple):
    """Of `Terms.total`."""

    offsets: Array
    logits: Array


class MultiboxLoss:
    def __init__(self, codec: Codec, classes: int) -> None:
        self.codec = codec
        self.settings = codec.settings
        self._slots = self.settings.head_widths(classes)[0] // 4

    def targets(self, objects: Objects, predicted: np.ndarray | None = None) -> Targets:
        return assign(objects, self.codec, self._slots, predicted)

    def __call__(self, offsets: Array, logits: Array, targets: Targets) -> tuple[Terms, Gradients]:
        settings, xp = self.settings, array_namespace(logits)
        slots = xp.reshape(offsets, (*offsets.shape[:2], self._slots, 4))

        def on_device(array: np.ndarray) -> Array:
            return xp.asarray(array, device=device(logits))

        if not settings.use_prior_for_matching:
            images = zip(targets.objects, on_host(slots), strict=True)
            targets = Targets.join([self.targets(*image) for image in images]).moved(on_device)

        unit = on_device(self.codec.variances[:, None]) if settings.encode_variance_in_target else 1
        loc, loc_slope = location_loss((slots - targets.offsets) * targets.trained / unit, settings)
        conf, conf_slope = confidence_loss(logits, targets.labels, settings)
        loc_by_anchor = xp.sum(xp.reshape(loc, offsets.shape), axis=2)
        taken = xp.astype(mine(conf, loc_by_anchor, slots, targets, self.codec), logits.dtype)

        count = xp.sum(targets.matches * taken)
        conf_weight = taken
        if settings.normalization == "EACH_TERM":
            count = xp.sum((loc > 0) * taken[:, :, None, None]).clip(1, None)
            conf_weight = taken * count / xp.sum(taken).clip(1, None)
        elif settings.normalization != "VALID":
            images_in_batch, anchors = taken.shape
            fixed = {"FULL": images_in_batch * anchors, "BATCH_SIZE": images_in_batch, "NONE": 0}
            count = xp.full_like(count, fixed[settings.normalization])
        loc_weight = settings.loc_weight * taken

        total = xp.sum(conf * conf_weight + loc_by_anchor * loc_weight)
        offsets_gradient = xp.reshape(loc_slope / unit, offsets.shape) * loc_weight[:, :, None]
        return Terms(total, count), Gradients(offsets_gradient, conf_slope * conf_weight[:, :, None])


def location_loss(error: Array, settings: Loss) -> tuple[Array, Array]:
    """The loss of each error, and its slope."""
    slope = error if settings.loc_loss_type == "L2" else error.clip(-1, 1)
    return slope * (error - slope / 2), slope


def confidence_loss(logits: Array, labels: Array, settings: Loss) -> tuple[Array, Array]:
    """Each anchor's loss, against background where its label is negative, and the slope for each logit."""
    xp = array_namespace(logits)
    columns = xp.astype(labels.clip(0, None), xp.int64)[..., None]
    wanted = columns == xp.arange(logits.shape[-1], device=device(logits))
    if settings.conf_loss_type == "SOFTMAX":
        shifted = logits - xp.max(logits, axis=-1, keepdims=True)
        odds = xp.exp(shifted)
        total = xp.sum(odds, axis=-1, keepdims=True)
        loss = (xp.log(total) - xp.take_along_axis(shifted, columns, axis=-1))[..., 0]
        return loss, odds / total - xp.astype(wanted, logits.dtype)
    if not settings.has_background:
        wanted &= labels[..., None] >= 0
    truth = xp.astype(wanted, logits.dtype)
    softplus = xp.logaddexp(logits, xp.zeros_like(logits))
    return xp.sum(softplus - truth * logits, axis=-1), xp.exp(logits - softplus) - truth
