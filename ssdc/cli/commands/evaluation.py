"""`eval` and `compare`."""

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
    words_as,
)
from ssdc.cli.terminal import print_json
from ssdc.cli.views import evaluation as views
from ssdc.cli.views import sweeps as tables
from ssdc.config.load import Request

app = Typer()


@app.command("eval", cls=Command)
def evaluate(
    words: ModelAndOverrides = None,
    detections: Annotated[
        Path | None, Option(metavar="FILE", help="Score this file of COCO results, not a model.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Write an HTML page of the errors and the suspect labels.")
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
    ssdc eval runs/a/best.safetensors --report report.html
    ssdc eval runs/a/best.safetensors dataset.root=DIR dataset.val=test
    ssdc eval --detections results.json dataset.val=truth.json
    """
    paths, overrides = paths_and_overrides(words)
    facts = api.evaluate(
        at_most(paths, 1)[0], *overrides, detections=detections, save=save, format=format, tiles=tiles, report=report
    ).to_json()
    if json:
        print_json(facts)
    else:
        views.evaluation(facts, report)


@app.command(cls=Command)
def compare(
    words: Annotated[list[str] | None, words_as("RUN...")] = None,
    plot: Annotated[Path, Option(metavar="FILE", help="Draw the curves here.")] = Path("compare.png"),
    json: Json = False,
) -> None:
    """Set training runs side by side.

    Prints the settings that differ beside mAP, MACs and time, and overlays the curves. RUN is the folder of a run,
    or one that holds several.

    \b
    ssdc compare runs/a runs/b
    """
    paths, overrides = paths_and_overrides(words)
    result = api.compare(*paths, plot=plot, overwrite=Request(overrides).alone().overwrite)
    if json:
        print_json(result.to_json())
    else:
        tables.comparison(result)
