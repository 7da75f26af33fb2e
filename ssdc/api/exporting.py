"""Write models for other runtimes."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ssdc.config.load import Request

if TYPE_CHECKING:
    from ssdc.export.job import Exported

from ssdc.api.requests import File


def export(
    model: File, *overrides: str, to: str = "onnx", out: File | None = None, int8: bool = False, raw: bool = False
) -> Exported:
    """Write a model for ONNX or MXNet. `raw` leaves decoding and suppression out."""
    from ssdc.export import job
    from ssdc.model import opening

    opened = opening.open_model(Path(model), Request(overrides))
    return job.export(opened, Path(model), to, Path(out) if out else None, int8, raw)
