"""The commands."""

import os
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Context, Exit, Option, Typer

from ssdc import __version__, api
from ssdc.cli import terminal, views
from ssdc.cli.options import (
    Command,
    Config,
    ConfigDir,
    Json,
    Model,
    ModelAndOverrides,
    Multirun,
    Overrides,
    Tiles,
    as_overrides,
    at_most,
    paths_and_overrides,
    sources,
    words_as,
)
from ssdc.cli.terminal import print_json, print_table, say
from ssdc.diagnostics import RunError
from ssdc.ir.text import to_text

STYLE: dict[str, Any] = {
    "no_args_is_help": True,
    "rich_markup_mode": None,
    "context_settings": {"help_option_names": ["-h", "--help"]},
}
app = Typer(add_completion=False, pretty_exceptions_enable=False, **STYLE)
data = Typer(help="Check, preview or convert a dataset.", **STYLE)
app.add_typer(data, name="data")
ResultFormat = Annotated[Literal["coco", "voc", "ilsvrc"], Option(help="The format of saved detections.")]


@app.callback(invoke_without_command=True)
def main(version: Annotated[bool, Option("--version", help="Print the version.")] = False) -> None:
    """A compiler for SSD object detectors. Start with: ssdc train dataset.root=DIR"""
    if version:
        say(f"ssdc {__version__}")
        raise Exit


@app.command(cls=Command)
def train(
    context: Context,
    overrides: Overrides = None,
    multirun: Multirun = False,
    config_dir: ConfigDir = None,
    config: Config = None,
    json: Json = False,
) -> None:
    """Train a detector on dataset.root=DIR.

    The usual keys follow; docs/keys.md has them all.

    \b
    dataset.root=DIR     a folder of labelled images
    out=DIR              where to write; a new folder under runs/ by default
    network=NAME         resnet18_fpn, mobilenet_v3, ... or a .yaml file
    train.minutes=N      the best model that fits this time
    data_shape=512       the input size; follows from the data by default
    device=gpu           or backend=torch, on the CPU
    init=MODEL           fine-tune a model
    resume=DIR           continue a stopped run
    """
    if multirun:
        return _sweep("train", overrides, config_dir, config, json)
    leads = os.environ.get("RANK", "0") == "0"
    if not leads:
        terminal.silence()
    run = api.train(*overrides or (), **sources(config_dir, config), started=context.obj)
    return print_json(run.to_json()) if json and leads else views.run(run)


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
def compile(
    overrides: Overrides = None,
    multirun: Multirun = False,
    config_dir: ConfigDir = None,
    config: Config = None,
    json: Json = False,
) -> None:
    """Write a network's MXNet symbols, anchors and config.

    \b
    ssdc compile network=vgg16_reduced data_shape=512 num_classes=20 out=DIR
    """
    if multirun:
        return _sweep("compile", overrides, config_dir, config, json)
    network = api.compile(*overrides or (), **sources(config_dir, config))
    facts = network.to_json() | {"out": str(network.save())}
    if json:
        return print_json(facts)
    views.network(facts)
    return say(f"Wrote deploy-symbol.json, train-symbol.json, anchors.npy and config.yaml to {facts['out']}")


@app.command(cls=Command)
def inspect(
    words: ModelAndOverrides = None,
    layers: Annotated[bool, Option("--layers", help="List the layers that can be tapped.")] = False,
    ir: Annotated[bool, Option("--ir", help="Print the graph.")] = False,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the anchors.")] = None,
    graph: Annotated[Path | None, Option(metavar="FILE", help="Draw the graph.")] = None,
    multirun: Multirun = False,
    config_dir: ConfigDir = None,
    config: Config = None,
    json: Json = False,
) -> None:
    """Show a network, and the plan for training it on a dataset.

    \b
    ssdc inspect network=mobilenet data_shape=[300,500] --layers
    ssdc inspect dataset.root=DIR --plot anchors.png
    ssdc inspect runs/a/best.safetensors
    """
    if multirun:
        return _sweep("inspect", words, config_dir, config, json)
    paths, overrides = paths_and_overrides(words)
    network = api.inspect(*overrides, **sources(config_dir, at_most(paths, 1)[0] or config))
    facts = network.to_json(layers) | ({"ir": to_text(network.compiled.graph)} if ir else {})
    for path, draw in ((plot, network.plot_anchors), (graph, network.plot_graph)):
        if path:
            draw(path)
            say(f"Wrote {path}", console=terminal.err)
    if json:
        return print_json(facts)
    return say(facts["ir"]) if ir else views.layers(facts) if layers else views.network(facts)


@app.command(cls=Command)
def export(
    model: Model,
    overrides: Overrides = None,
    to: Annotated[Literal["onnx", "mxnet"], Option(help="The format to write.")] = "onnx",
    int8: Annotated[bool, Option("--int8", help="Quantize, calibrating on the training data.")] = False,
    raw: Annotated[bool, Option("--raw", help="Leave out decoding and suppression.")] = False,
    out: Annotated[
        Path | None, Option(metavar="PATH", help="The file, or MXNet's prefix; beside the model by default.")
    ] = None,
) -> None:
    """Write a model as files that run without ssdc.

    \b
    ssdc export runs/a/best.safetensors --int8 --out model.onnx
    """
    views.exported(api.export(model, *overrides or (), to=to, out=out, int8=int8, raw=raw))


@app.command("import", cls=Command)
def import_(
    words: Annotated[list[str], words_as("SYMBOL [PARAMS] [KEY=VALUE]...")],
    data_shape: Annotated[str | None, Option(metavar="SIDE", help="The input size that it was trained at.")] = None,
    classes: Annotated[str | None, Option(metavar="A,B|FILE", help="The class names.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The folder to write.")] = None,
) -> None:
    """Bring in an mxnet-ssd or SageMaker SSD model.

    \b
    ssdc import ssd-symbol.json ssd-0000.params --data-shape 512 --out DIR
    """
    paths, overrides = paths_and_overrides(words)
    overrides += as_overrides(data_shape=data_shape, out=out)
    names = classes if not classes or os.path.isfile(classes) else [name.strip() for name in classes.split(",")]
    symbol, params = at_most(paths, 2)
    imported = api.import_model(symbol or "", params, *overrides, classes=names)
    views.network(api.Network(imported.compiled).to_json())
    say(f"Wrote {', '.join(map(str, imported.files))}")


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


@app.command(cls=Command)
def doctor(json: Json = False) -> None:
    """Say which backends, devices and extras work here."""
    findings = api.doctor()
    if json:
        return print_json([finding._asdict() for finding in findings])
    rows = [[f.name, "yes" if f.works else "no", f"{f.detail}\n{f.remedy}".strip()] for f in findings]
    return print_table(["Part", "Works", "Detail and remedy"], rows)


@data.command(cls=Command)
def check(overrides: Overrides = None, config_dir: ConfigDir = None, json: Json = False) -> None:
    """List the splits, classes and problems of dataset.root=DIR."""
    facts = api.check_data(*overrides or (), config_dir=config_dir)
    print_json(facts) if json else views.data(facts)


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
    to: Annotated[Literal["voc", "coco", "yolo", "caffe", "lst", "rec"], Option(help="The format to write.")],
    overrides: Overrides = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="A new folder.")] = None,
    resize: Annotated[int | None, Option(min=1, metavar="SIDE", help="Shrink images to this longer side.")] = None,
    shuffle: Annotated[bool, Option("--shuffle", help="Shuffle each split, by the seed.")] = False,
    json: Json = False,
) -> None:
    """Write a dataset and its images in another format."""
    _wrote(api.convert_data(*overrides or (), to=to, out=out, resize=resize, shuffle=shuffle), json)


def _wrote(path: Path, json: bool) -> None:
    print_json({"out": str(path)}) if json else say(f"Wrote {path}")


def _sweep(command: str, overrides: list[str] | None, config_dir: Path | None, config: Path | None, json: bool) -> None:
    words = overrides or []
    kept = command != "inspect" or any(word.startswith("out=") for word in words)
    with nullcontext() if kept else tempfile.TemporaryDirectory() as scratch:
        result = api.sweep(*words, *as_overrides(out=scratch), command=command, **sources(config_dir, config))
    print_json([vars(trial) for trial in result.trials]) if json else views.sweep(result, kept)
    if result.failed:
        shown = [f"{trial.label}: {trial.reason}" for trial in result.failed]
        remedy = "each has a log.txt; the same command tries only these again" if kept else ""
        raise RunError(
            "trials-failed", f"{len(result.failed)} of {len(result.trials)} trials failed", shown=shown, help=remedy
        )
