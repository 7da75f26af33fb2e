"""`data`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option, Typer

from ssdc import api
from ssdc.cli.options import STYLE, Command, ConfigDir, Json, Overrides
from ssdc.cli.terminal import print_json, say
from ssdc.cli.views import datasets as views

Target = Literal["voc", "coco", "yolo", "caffe", "lst", "rec", "cvat", "labelstudio", "labelme"]

app = Typer()
data = Typer(help="Check, preview or convert a dataset.", **STYLE)
app.add_typer(data, name="data")


@data.command(cls=Command)
def check(overrides: Overrides = None, config_dir: ConfigDir = None, json: Json = False) -> None:
    """List the splits, classes and problems of dataset.root=DIR."""
    facts = api.check_data(*overrides or (), config_dir=config_dir)
    if json:
        print_json(facts)
    else:
        views.data(facts)


@data.command(cls=Command)
def preview(
    overrides: Overrides = None,
    out: Annotated[Path, Option(metavar="FILE", help="The picture to write.")] = Path("preview.jpg"),
    images: Annotated[int, Option(metavar="N", min=1, max=400, help="How many to draw.")] = 16,
    config_dir: ConfigDir = None,
    json: Json = False,
) -> None:
    """Draw augmented training images with their boxes."""
    _wrote(api.preview_data(*overrides or (), out=out, images=images, config_dir=config_dir), json)


@data.command(cls=Command)
def convert(
    to: Annotated[Target, Option(help="The format to write.")],
    overrides: Overrides = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="A new folder.")] = None,
    resize: Annotated[int | None, Option(min=1, metavar="SIDE", help="Shrink images to this longer side.")] = None,
    shuffle: Annotated[bool, Option("--shuffle", help="Shuffle each split, by the seed.")] = False,
    json: Json = False,
) -> None:
    """Write a dataset and its images in another format."""
    _wrote(api.convert_data(*overrides or (), to=to, out=out, resize=resize, shuffle=shuffle), json)


def _wrote(path: Path, json: bool) -> None:
    if json:
        print_json({"out": str(path)})
    else:
        say(f"Wrote {path}")
