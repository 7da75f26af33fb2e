"""Label new images with a model."""

from pathlib import Path
from typing import TYPE_CHECKING

from ssdc.api.detection import load
from ssdc.api.requests import File, as_override

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ssdc.label.job import Labelled


def label(
    model: File,
    inputs: Sequence[File],
    *overrides: str,
    to: str,
    out: File,
    pick: int | None = None,
    threshold: float | None = None,
    tiles: bool | None = None,
) -> Labelled:
    """Write images with a model's boxes as a dataset to correct. `pick` keeps only that many, the most worthwhile."""
    from ssdc.label import job

    detector = load(model, *overrides, *as_override(tiles))
    threshold = detector.threshold if threshold is None else threshold
    return job.label(detector, Path(model), [Path(path) for path in inputs], to, Path(out), pick, threshold)
