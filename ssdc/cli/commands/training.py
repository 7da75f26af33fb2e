"""`train`."""

import os

from typer import Context, Typer

from ssdc import api
from ssdc.cli import terminal
from ssdc.cli.commands.sweeps import run_sweep
from ssdc.cli.options import Command, Config, ConfigDir, Json, Multirun, Overrides, sources
from ssdc.cli.terminal import print_json
from ssdc.cli.views import training as views

app = Typer()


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
        run_sweep("train", overrides, config_dir, config, json)
        return
    leads = os.environ.get("RANK", "0") == "0"
    if not leads:
        terminal.silence()
    run = api.train(*overrides or (), **sources(config_dir, config), started=context.obj)
    if json and leads:
        print_json(run.to_json())
    else:
        views.run(run)
