"""`import`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from ssdc import api
from ssdc.cli.options import Command, as_overrides, at_most, paths_and_overrides, words_as
from ssdc.cli.terminal import say
from ssdc.cli.views import networks as views

CLASS_FILES = (".txt", ".names", ".prototxt", ".pbtxt", ".yaml", ".yml")

app = Typer()


@app.command("import", cls=Command)
def import_(
    words: Annotated[list[str], words_as("NETWORK [WEIGHTS] [KEY=VALUE]...")],
    data_shape: Annotated[str | None, Option(metavar="SIDE", help="The input size, if the file has none.")] = None,
    classes: Annotated[str | None, Option(metavar="A,B|FILE", help="The class names.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The folder to write.")] = None,
) -> None:
    """Bring in a Caffe, mxnet-ssd or SageMaker SSD model.

    \b
    ssdc import deploy.prototxt ssd.caffemodel --classes map.prototxt --out DIR
    ssdc import ssd-symbol.json ssd-0000.params --data-shape 512 --out DIR
    """
    paths, overrides = paths_and_overrides(words)
    overrides += as_overrides(data_shape=data_shape, out=out)
    network, weights = at_most(paths, 2)
    imported = api.import_model(
        network or "", weights, *overrides, classes=_file_or_names(classes) if classes else None
    )
    views.network(api.Network(imported.compiled).to_json())
    say(f"Wrote {', '.join(map(str, imported.files))}")


def _file_or_names(classes: str) -> str | list[str]:
    """A mistyped path is not to become the name of a class."""
    is_file = os.path.isfile(classes) or classes.lower().endswith(CLASS_FILES)
    return classes if is_file else [name.strip() for name in classes.split(",")]
