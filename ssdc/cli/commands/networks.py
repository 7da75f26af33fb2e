"""`compile` and `inspect`."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from ssdc import api
from ssdc.cli import terminal
from ssdc.cli.commands.sweeps import run_sweep
from ssdc.cli.options import (
    Command,
    Config,
    ConfigDir,
    Json,
    ModelAndOverrides,
    Multirun,
    Overrides,
    at_most,
    paths_and_overrides,
    sources,
)
from ssdc.cli.terminal import print_json, say
from ssdc.cli.views import networks as views
from ssdc.ir.text import to_text

app = Typer()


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
        run_sweep("compile", overrides, config_dir, config, json)
        return
    network = api.compile(*overrides or (), **sources(config_dir, config))
    facts = network.to_json() | {"out": str(network.save())}
    if json:
        print_json(facts)
    else:
        views.network(facts)
        say(f"Wrote deploy-symbol.json, train-symbol.json, anchors.npy and config.yaml to {facts['out']}")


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
        run_sweep("inspect", words, config_dir, config, json)
        return
    paths, overrides = paths_and_overrides(words)
    network = api.inspect(*overrides, **sources(config_dir, at_most(paths, 1)[0] or config))
    facts = network.to_json(layers) | ({"ir": to_text(network.compiled.graph)} if ir else {})
    for path, draw in ((plot, network.plot_anchors), (graph, network.plot_graph)):
        if path:
            draw(path)
            say(f"Wrote {path}", console=terminal.err)
    if json:
        print_json(facts)
    elif ir:
        say(facts["ir"])
    elif layers:
        views.layers(facts)
    else:
        views.network(facts)
