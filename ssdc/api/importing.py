"""Bring in other tools' models."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from ssdc.api.requests import File
from ssdc.config.load import Request

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ssdc.importers.job import Imported


def import_model(
    symbol: File, params: File | None = None, *overrides: str, classes: Sequence[str] | File | None = None
) -> Imported:
    """Import a Caffe prototxt and its caffemodel, or an mxnet-ssd symbol and its params.

    A symbol needs `data_shape=`. `classes` is a list of names, or a file of them.
    """
    from ssdc.data import names
    from ssdc.importers import job

    if isinstance(classes, str | PathLike):
        classes = [name for _, name in sorted(names.read(Path(classes)).items())]
    return job.import_model(Path(symbol), Path(params) if params else None, Request(overrides), list(classes or ()))
