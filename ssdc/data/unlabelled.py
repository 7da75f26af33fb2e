"""Images that come without labels, for a model to label."""

import logging
from collections.abc import Collection
from pathlib import Path

from ssdc import progress
from ssdc.data import images
from ssdc.data.records import Picture, Record
from ssdc.diagnostics import SsdcError

log = logging.getLogger(__name__)


def measure_all(paths: Collection[Path], named: Collection[Path] = ()) -> list[Record]:
    """A bad image is skipped with a warning, unless the user `named` that very file."""
    records = []
    for path in progress.each("Checking images", len(paths), paths):
        try:
            records.append(Record(Picture(path), (), path, images.measure(Picture(path))))
        except SsdcError as error:
            if path in named:
                raise
            log.warning("%s: %s; skipped it", path, error.message)
    return records
