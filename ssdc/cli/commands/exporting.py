"""`export`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option, Typer

from ssdc import api
from ssdc.cli.options import Command, Model, Overrides
from ssdc.cli.views import exporting as views

app = Typer()


@app.command(cls=Command)
def export(
    model: Model,
    overrides: Overrides = None,
    to: Annotated[Literal["onnx", "mxnet"], Option(help="The format to write.")] = "onnx",
    int8: Annotated[
        bool, Option("--int8", help="Quantize, calibrating on the training data or dataset.root=DIR.")
    ] = False,
    no_nms: Annotated[bool, Option("--no-nms", help="Leave out suppression, for OpenCV, TensorRT and phones.")] = False,
    raw: Annotated[bool, Option("--raw", help="Leave out decoding and suppression.")] = False,
    out: Annotated[
        Path | None, Option(metavar="PATH", help="The file, or MXNet's prefix; beside the model by default.")
    ] = None,
) -> None:
    """Write a model as files that run without ssdc.

    \b
    ssdc export runs/a/best.safetensors --int8 --out model.onnx
    ssdc export runs/a/best.safetensors --int8 dataset.root=photos/
    ssdc export runs/a/best.safetensors --no-nms
    """
    views.exported(api.export(model, *overrides or (), to=to, out=out, int8=int8, no_nms=no_nms, raw=raw))
