"""`eval`."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from ssdc import api
from ssdc.cli.options import (
    Command,
    Json,
    ModelAndOverrides,
    ResultFormat,
    Tiles,
    at_most,
    paths_and_overrides,
)
from ssdc.cli.terminal import print_json
from ssdc.cli.views import evaluation as views

app = Typer()


@app.command("eval", cls=Command)
def evaluate(
    words: ModelAndOverrides = None,
    detections: Annotated[
        Path | None, Option(metavar="FILE", help="Score this file of COCO results, not a model.")
    ] = None,
    save: Annotated[Path | None, Option(metavar="DIR", help="Write figures, plots and detections here.")] = None,
    format: ResultFormat = "coco",
    tiles: Tiles = None,
    json: Json = False,
) -> None:
    """Score a model, by default on the data it was validated on.

    MODEL is a .safetensors or .onnx file.

    \b
    ssdc eval runs/a/best.safetensors eval.metric=coco
    ssdc eval runs/a/best.safetensors dataset.root=DIR dataset.val=test
    ssdc eval --detections results.json dataset.val=truth.json
    """
    paths, overrides = paths_and_overrides(words)
    facts = api.evaluate(
        at_most(paths, 1)[0], *overrides, detections=detections, save=save, format=format, tiles=tiles
    ).to_json()
    print_json(facts) if json else views.evaluation(facts)
