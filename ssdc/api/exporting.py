"""Write models for other runtimes."""

from pathlib import Path
from typing import TYPE_CHECKING

from ssdc.api.requests import File
from ssdc.config.load import Request

if TYPE_CHECKING:
    from ssdc.export.job import Exported


def export(
    model: File,
    *overrides: str,
    to: str = "onnx",
    out: File | None = None,
    int8: bool = False,
    no_nms: bool = False,
    raw: bool = False,
) -> Exported:
    """Write a model for ONNX or MXNet. `no_nms` leaves suppression out, and `raw` decoding too."""
    from ssdc.export import job
    from ssdc.model import opening

    ending: job.Ending = "offsets" if raw else "boxes" if no_nms else "detections"
    opened = opening.open_model(Path(model), Request(overrides))
    return job.export(opened, Path(model), to, Path(out) if out else None, int8, ending)
