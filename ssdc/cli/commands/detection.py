"""`detect` and `bench`."""

import threading
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from ssdc import api
from ssdc.cli import interrupts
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
from ssdc.diagnostics import SsdcError

app = Typer()


@app.command(cls=Command)
def detect(
    model: Model,
    words: Annotated[list[str], words_as("SOURCE... [KEY=VALUE]...")],
    threshold: Annotated[
        float | None,
        Option(min=0, max=1, metavar="SCORE", help="The lowest score to report; by default the model's own."),
    ] = None,
    classes: Annotated[str | None, Option(metavar="A,B", help="Report only these classes.")] = None,
    track: Annotated[bool, Option("--track", help="Number the objects in video, and count each once.")] = False,
    draw: Annotated[Path | None, Option(metavar="DIR", help="Write copies with the boxes drawn.")] = None,
    crops: Annotated[Path | None, Option(metavar="DIR", help="Write a picture of each object.")] = None,
    save: Annotated[Path | None, Option(metavar="DIR", help="Write the detections here.")] = None,
    format: ResultFormat = "coco",
    tiles: Tiles = None,
    json: Json = False,
    jsonl: Annotated[bool, Option("--jsonl", help="Print a line of JSON for each image or frame, at once.")] = False,
) -> None:
    """Find objects in images, videos and live streams.

    MODEL is a .safetensors or .onnx file. A SOURCE is an image, a folder, a video, camera:0, a stream's URL, or - for
    standard input. Ctrl-C stops, and keeps what is done.

    \b
    ssdc detect runs/a/best.safetensors photos/ --draw drawn/
    ssdc detect runs/a/best.safetensors survey.tif --tiles
    ssdc detect model.onnx clip.mp4 --track --classes fish,shark
    ssdc detect model.onnx camera:0 --jsonl
    """
    if json and jsonl:
        raise SsdcError("conflict", "--json and --jsonl both print to standard output", "--jsonl", help="choose one")
    _, overrides = paths_and_overrides(words)
    sources = [word for word in words if word not in overrides]  # as text, since a path would spoil a URL
    stop = threading.Event()
    results = api.detect(
        model,
        sources,
        *overrides,
        threshold=threshold,
        classes=classes,
        track=track,
        draw=draw,
        crops=crops,
        save=save,
        format=format,
        tiles=tiles,
        stop=stop,
    )
    show = views.json_list if json else views.json_lines if jsonl else views.summary
    with interrupts.deferred(stop), closing(results):
        show(results)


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
    if json:
        print_json(facts)
    else:
        views.timing(facts)
