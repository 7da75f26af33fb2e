"""The results of `export`."""

from typing import TYPE_CHECKING

from ssdc.cli.terminal import say
from ssdc.cli.views.figures import shorten
from ssdc.diagnostics import listing

if TYPE_CHECKING:
    from ssdc.export.job import Exported


def exported(result: Exported) -> None:
    if result.is_model_labelled:
        say(f"The images have no labels. Against the float model's detections, int8 has mAP {result.map_after:.4f}")
    elif result.map_before is not None:
        say(f"mAP {result.map_before:.4f} in float, {result.map_after:.4f} in int8")
    if result.kept_in_float:
        say(f"Kept in float, to lose at most a point: {listing(result.kept_in_float, 8)}")
    for path in result.files:
        say(f"Wrote {path} ({shorten(path.stat().st_size)}B)")
    if constants := result.constants:
        threshold = f", and its threshold is {constants['threshold']:g}" if constants["threshold"] else ""
        say(f"It takes width {constants['width']} and height {constants['height']}{threshold}")
        say(f"Its classes, from 0: {listing(constants['classes'], 100)}")
