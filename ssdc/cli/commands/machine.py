"""`doctor`."""

from typer import Typer

from ssdc import api
from ssdc.cli.options import Command, Json
from ssdc.cli.terminal import print_json, print_table

app = Typer()


@app.command(cls=Command)
def doctor(json: Json = False) -> None:
    """Say which backends, devices and extras work here."""
    findings = api.doctor()
    if json:
        print_json([finding._asdict() for finding in findings])
    else:
        rows = [
            [name, "yes" if works else "no", f"{detail}\n{remedy}".strip()] for name, works, detail, remedy in findings
        ]
        print_table(["Part", "Works", "Detail and remedy"], rows)
