"""Score models."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from ssdc import outputs
from ssdc.config.load import Request
from ssdc.diagnostics import SsdcError

if TYPE_CHECKING:
    from ssdc.evaluate.results import ResultFormat
    from ssdc.evaluate.score import Evaluation

from ssdc.api.detection import load
from ssdc.api.requests import File, as_override

log = logging.getLogger(__name__)


def evaluate(
    model: File | None = None,
    *overrides: str,
    detections: File | None = None,
    save: File | None = None,
    format: ResultFormat = "coco",
    tiles: bool | None = None,
) -> Evaluation:
    """Score a model, or a file of detections. `save` is a folder for the figures, plots and detections."""
    from ssdc.evaluate import job

    request = Request(overrides)
    if (model is None) == (detections is None):
        raise SsdcError(
            "usage", "give a model, or --detections, and not both", help="as in: ssdc eval runs/a/best.safetensors"
        )
    if model is None:
        settings = request.alone()
        evaluation, dataset = job.evaluate_file(Path(detections or ""), settings)
    else:
        detector = load(model, *overrides, *as_override(tiles))
        settings = detector.settings
        if save:
            job.check_saving(outputs.Output(Path(save), settings.overwrite), format, detector.classes)
        dataset = job.dataset_for(detector)
        evaluation = job.evaluate(detector, dataset)
        for notice in detector.list_notices():
            log.info("%s", notice)
    if save:
        job.save(evaluation, dataset, outputs.Output(Path(save), settings.overwrite), format)
    return evaluation
