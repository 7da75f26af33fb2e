"""The whole loss and its gradient: assign, measure, mine and normalise.

It is spelt in the array API, so it runs on whatever arrays a backend hands it, on that backend's device. Its gradient
is written out too, so a backend only has to carry that back through the network.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from array_api_compat import array_namespace, device

from ssdc.boxes.anchors import Grid
from ssdc.boxes.geometry import Array
from ssdc.boxes.objects import Objects
from ssdc.coder import Coder
from ssdc.config.loss import Loss
from ssdc.ir.graph import OFFSETS, Graph
from ssdc.loss.assigners import ASSIGNERS
from ssdc.loss.assigners.base import Assigner
from ssdc.loss.confidence import CONFIDENCE_TERMS
from ssdc.loss.location import LOCATION_TERMS
from ssdc.loss.mining import MINERS, AnchorLosses
from ssdc.loss.targets import NEGATIVE_BUT_FOR, Predicted, Truth

SILENT_LOGIT = -60  # its exponential is still a normal float32


class Terms(NamedTuple):
    """The loss is `total / max(1, count)`. They are kept apart so that slices of a batch add up to the whole."""

    total: Array
    count: Array


class Gradients(NamedTuple):
    """Of `Terms.total`."""

    offsets: Array
    logits: Array


class MultiboxLoss:
    def __init__(self, coder: Coder, grids: Sequence[Grid], slots: int = 1) -> None:
        self.settings = coder.settings
        self._assigner = ASSIGNERS[self.settings.assigner](coder, grids, slots)
        self._coder = coder
        # The work that can be done in the loader. Its workers get a copy, so it holds nothing that `move` moves.
        self.prepare = partial(_prepare, self._assigner)

    @classmethod
    def of(cls, graph: Graph, settings: Loss) -> Self:
        grids = [level.grid for level in graph.levels]
        return cls(Coder.of(graph, settings), grids, slots=graph[OFFSETS].shape.width // 4)

    def move(self, to_device: Callable[[np.ndarray], Array]) -> None:
        """Put the anchors where the outputs will be, once and not at every step."""
        self._coder = self._assigner.coder.move(to_device)

    def __call__(self, offsets: Array, logits: Array, truth: Truth) -> tuple[Terms, Gradients]:
        settings, xp = self.settings, array_namespace(logits)
        predicted = Predicted(xp.reshape(offsets, (*offsets.shape[:2], -1, 4)), logits, self._coder)
        targets = self._assigner.assign(truth, predicted)
        predicted = replace(predicted, logits=_silence_left_out(logits, targets.labels))

        by_offset, location_slope = LOCATION_TERMS[settings.loc_loss_type](predicted, targets)
        by_offset, location_slope = xp.reshape(by_offset, offsets.shape), xp.reshape(location_slope, offsets.shape)
        confidence, confidence_slope = CONFIDENCE_TERMS[settings.conf_loss_type](predicted, targets)
        losses = AnchorLosses(confidence, xp.sum(by_offset, axis=2))
        taken = xp.astype(MINERS[settings.mining_type](losses, predicted, targets), logits.dtype)

        if settings.normalization == "EACH_TERM":
            # The count is that of the offsets, so the scores are reweighted to be over their own.
            count = xp.sum((by_offset > 0) * taken[:, :, None]).clip(1, None)
            confidence_weight = taken * count / xp.sum(taken).clip(1, None)
        else:
            count, confidence_weight = self._count(xp.sum(targets.matches * taken), *taken.shape), taken
        location_weight = settings.loc_weight * taken

        total = xp.sum(losses.confidence * confidence_weight + losses.location * location_weight)
        gradients = Gradients(
            location_slope * location_weight[:, :, None], confidence_slope * confidence_weight[:, :, None]
        )
        return Terms(total, count), gradients

    def _count(self, positives: Array, images: int, anchors: int) -> Array:
        counts = {"VALID": positives, "FULL": images * anchors, "BATCH_SIZE": images, "NONE": 0}
        return array_namespace(positives).zeros_like(positives) + counts[self.settings.normalization]


def _silence_left_out(logits: Array, labels: Array) -> Array:
    """A score of nothing has neither loss nor slope."""
    xp = array_namespace(logits)
    is_left_out = labels[..., None] == NEGATIVE_BUT_FOR - xp.arange(logits.shape[-1], device=device(logits))
    return xp.where(is_left_out, xp.full_like(logits, SILENT_LOGIT), logits)


def _prepare(assigner: Assigner, images: Sequence[Objects]) -> Truth:
    return Truth(images, assigner.prepare(images))
