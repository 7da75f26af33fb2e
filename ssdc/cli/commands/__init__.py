"""The commands."""

from typing import Annotated

from typer import Exit, Option, Typer

from ssdc import __version__
from ssdc.cli.commands import (
    datasets,
    detection,
    evaluation,
    exporting,
    importing,
    labelling,
    machine,
    networks,
    training,
)
from ssdc.cli.options import STYLE
from ssdc.cli.terminal import say

app = Typer(add_completion=False, pretty_exceptions_enable=False, **STYLE)
for group in (training, evaluation, detection, labelling, networks, exporting, importing, machine, datasets):
    app.add_typer(group.app)


@app.callback(invoke_without_command=True)
def main(version: Annotated[bool, Option("--version", help="Print the version.")] = False) -> None:
    """A compiler for SSD object detectors. Start with: ssdc train dataset.root=DIR"""
    if version:
        say(f"ssdc {__version__}")
        raise Exit
