"""`label`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option, Typer

from ssdc import api
from ssdc.cli.options import Command, Json, Model, Tiles, paths_and_overrides, words_as
from ssdc.cli.terminal import print_json
from ssdc.cli.views import labelling as views

app = Typer()


@app.command(cls=Command)
def label(
    model: Model,
    words: Annotated[list[str], words_as("IMAGES... [KEY=VALUE]...")],
    to: Annotated[
        Literal["coco", "yolo", "voc", "cvat", "labelstudio", "labelme"], Option(help="The format to write.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the images and their labels.")],
    pick: Annotated[
        int | None, Option(min=1, metavar="N", help="Keep only the N images that are most worth correcting.")
    ] = None,
    threshold: Annotated[
        float | None,
        Option(min=0, max=1, metavar="SCORE", help="The lowest score to keep; by default the model's own."),
    ] = None,
    tiles: Tiles = None,
    json: Json = False,
) -> None:
    """Label new images with a model, for you to correct.

    MODEL is a .safetensors or .onnx file. IMAGES are files or folders.

    \b
    ssdc label runs/a/best.safetensors photos/ --to labelme --out data/round2 --pick 50
    """
    paths, overrides = paths_and_overrides(words)
    labelled = api.label(model, paths, *overrides, to=to, out=out, pick=pick, threshold=threshold, tiles=tiles)
    if json:
        print_json(labelled.to_json())
    else:
        views.labelled(labelled)
