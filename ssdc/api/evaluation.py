"""Score models, and compare runs."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ssdc import outputs
from ssdc.api.detection import load
from ssdc.api.requests import File, as_override
from ssdc.config.load import Request
from ssdc.diagnostics import SsdcError

if TYPE_CHECKING:
    from ssdc.compare.job import Comparison
    from ssdc.evaluate.results import ResultFormat
    from ssdc.evaluate.score import Evaluation


log = logging.getLogger(__name__)


def evaluate(
    model: File | None = None,
    *overrides: str,
    detections: File | None = None,
    save: File | None = None,
    format: ResultFormat = "coco",
    tiles: bool | None = None,
    report: File | None = None,
) -> Evaluation:
    """Score a model, or a file of detections.

    `save` is a folder for the figures, plots and detections. `report` is an HTML file, whose facts join the result.
    """
    from ssdc.evaluate import job
    from ssdc.report import job as reports
    from ssdc.report.facts import Context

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
        if report:
            outputs.Output(Path(report).parent, settings.overwrite).check([Path(report).name])
        dataset = job.dataset_for(detector)
        evaluation = job.evaluate(detector, dataset)
        for notice in detector.list_notices():
            log.info("%s", notice)
    if save:
        job.save(evaluation, dataset, outputs.Output(Path(save), settings.overwrite), format)
    if report:
        if model is None:
            context = Context(Path(detections or "").name)
        else:
            context = reports.context_of_model(Path(model), detector, dataset)
        with outputs.writing(Path(report), settings.overwrite) as scratch:
            evaluation = replace(evaluation, report=reports.write(evaluation, context, scratch))
    return evaluation


def compare(*runs: File, plot: File | None = None, overwrite: bool = False) -> Comparison:
    """Set training runs side by side. `plot` is a picture to draw their curves in."""
    from ssdc.compare import job

    return job.compare([Path(run).expanduser() for run in runs], Path(plot) if plot else None, overwrite)
