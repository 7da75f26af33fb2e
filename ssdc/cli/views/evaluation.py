"""The results of `eval`."""

from pathlib import Path

from rich.columns import Columns

from ssdc.cli.terminal import out, print_table, say
from ssdc.cli.views.figures import Facts
from ssdc.diagnostics import count


def evaluation(facts: Facts, report: Path | None) -> None:
    def figure(value: float | None) -> str:
        return "-" if value is None or value < 0 else f"{value:.3f}"

    print_table(
        ["Class", ">Objects", ">AP", ">Precision", ">Recall", ">F1", ">Threshold"],
        [
            [name, row["objects"], *(figure(row[key]) for key in ("ap", "precision", "recall", "f1", "threshold"))]
            for name, row in facts["classes"].items()
        ],
    )
    say("Precision, recall and F1 are at the score threshold that gives the best F1.", "dim")
    if more := [f"{key} {figure(value)}" for key, value in facts.items() if key.startswith("ma") and key != "map"]:
        out.print(Columns(more, equal=True, padding=(0, 3)))
    if report:
        say("")
        for finding in facts["findings"]:
            say(f"- {finding['text']} {finding['remedy']}".rstrip())
        say(f"Report: {report}")
    say(f"mAP {facts['map']:.4f} ({facts['metric']}) on {count(facts['images'], 'image')}", "bold")
