"""The results of `detect` and `bench`."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from ssdc.cli.terminal import print_table, say
from ssdc.diagnostics import count

if TYPE_CHECKING:
    from ssdc.detect.job import Result

from ssdc.cli.views.figures import Facts


def detections(results: list[Result]) -> None:
    if len(results) == 1 and results[0].detections:
        rows = [
            [found.name, f"{found.score:.2f}", *(f"{value:.0f}" for value in found.box)]
            for found in results[0].detections
        ]
        print_table(["Class", ">Score", ">x1", ">y1", ">x2", ">y2"], rows)
    totals: dict[str, Counter[str]] = {}
    frames = Counter(str(result.image) for result in results if result.frame is not None)
    for result in results:
        totals.setdefault(str(result.image), Counter()).update(found.name for found in result.detections)
    for path, names in totals.items():
        found = ", ".join(f"{number} {name}" for name, number in names.most_common()) or "nothing"
        say(f"{path}: {found}" + (f" in {count(frames[path], 'frame')}" if path in frames else ""))
    if not any(totals.values()):
        say("No score reached the threshold. A lower --threshold shows the model's weaker guesses.", "dim")


def timing(facts: Facts) -> None:
    say(f"{facts['backend']}, {count(facts['threads'], 'thread')}, batch of {facts['batch_size']}", "bold")
    print_table(
        ["Stage", ">Median ms"], [[key[:-3], f"{value:.2f}"] for key, value in facts.items() if key.endswith("_ms")]
    )
    say(f"{1000 * facts['batch_size'] / facts['total_ms']:.1f} images a second")
