"""`doctor`."""

from typer import Typer

from ssdc import api
from ssdc.cli.options import (
    Command,
    Json,
)
from ssdc.cli.terminal import print_json, print_table

app = Typer()


@app.command(cls=Command)
def doctor(json: Json = False) -> None:
    """Say which backends, devices and extras work here."""
    findings = api.doctor()
    if json:
        return print_json([finding._asdict() for finding in findings])
    rows = [[f.name, "yes" if f.works else "no", f"{f.detail}\n{f.remedy}".strip()] for f in findings]
    return print_table(["Part", "Works", "Detail and remedy"], rows)
