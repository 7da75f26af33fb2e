"""`detect` and `bench`."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from ssdc import api
from ssdc.cli.options import (
    Command,
    Json,
    Model,
    Overrides,
    ResultFormat,
    Tiles,
    as_overrides,
    paths_and_overrides,
    words_as,
)
from ssdc.cli.terminal import print_json
from ssdc.cli.views import detection as views

app = Typer()


@app.command(cls=Command)
def detect(
    model: Model,
    words: Annotated[list[str], words_as("PATH... [KEY=VALUE]...")],
    threshold: Annotated[
        float | None,
        Option(min=0, max=1, metavar="SCORE", help="The lowest score to report; by default the model's own."),
    ] = None,
    draw: Annotated[Path | None, Option(metavar="DIR", help="Write copies with the boxes drawn.")] = None,
    save: Annotated[Path | None, Option(metavar="DIR", help="Write the detections here.")] = None,
    format: ResultFormat = "coco",
    tiles: Tiles = None,
    json: Json = False,
) -> None:
    """Find objects in images, folders and videos.

    MODEL is a .safetensors or .onnx file.

    \b
    ssdc detect runs/a/best.safetensors photos/ --draw drawn/
    ssdc detect runs/a/best.safetensors survey.tif --tiles
    ssdc detect model.onnx clip.mp4 --threshold 0.3 --json
    """
    paths, overrides = paths_and_overrides(words)
    results = list(
        api.detect(model, paths, *overrides, threshold=threshold, draw=draw, save=save, format=format, tiles=tiles)
    )
    print_json([result.to_json() for result in results]) if json else views.detections(results)


@app.command(cls=Command)
def bench(
    model: Model,
    overrides: Overrides = None,
    batch_size: Annotated[int, Option(metavar="N", min=1, max=1024, help="Images a batch.")] = 1,
    threads: Annotated[int | None, Option(metavar="N", min=1, help="All cores by default.")] = None,
    image: Annotated[Path | None, Option(metavar="FILE", help="Time on this image, not a generated one.")] = None,
    json: Json = False,
) -> None:
    """Time preprocessing, the network and suppression.

    MODEL is a .safetensors or .onnx file. The figures are medians, after warm-up.
    """
    facts = api.bench(model, *overrides or (), *as_overrides(threads=threads), batch_size=batch_size, image=image)
    print_json(facts) if json else views.timing(facts)
