"""The results of `export`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ssdc.cli.terminal import say
from ssdc.diagnostics import listing

if TYPE_CHECKING:
    from ssdc.export.job import Exported

from ssdc.cli.views.figures import shorten


def exported(result: Exported) -> None:
    if result.map_before is not None:
        say(f"mAP {result.map_before:.4f} in float, {result.map_after:.4f} in int8")
    if result.kept_in_float:
        say(f"Kept in float, to lose at most a point: {listing(result.kept_in_float, 8)}")
    for path in result.files:
        say(f"Wrote {path} ({shorten(path.stat().st_size)}B)")
