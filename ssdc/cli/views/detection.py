"""The results of `detect` and `bench`."""

import json
import sys
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ssdc.cli.terminal import print_table, say
from ssdc.cli.views.figures import Facts
from ssdc.diagnostics import count

if TYPE_CHECKING:
    from ssdc.detect.result import Result


def json_lines(results: Iterable[Result]) -> None:
    for result in results:
        print(json.dumps(result.to_json()), flush=True)


def json_list(results: Iterable[Result]) -> None:
    """Item by item, so that a long video fills no memory. A list that was begun is closed whatever happens."""
    indent, line_end = (2, "\n") if sys.stdout.isatty() else (None, "")
    is_begun = False
    try:
        for result in results:
            item = textwrap.indent(json.dumps(result.to_json(), indent=indent), " " * (indent or 0))
            print(f"{',' if is_begun else '['}{line_end}{item}", end="")
            is_begun = True
    finally:
        if is_begun:
            print(f"{line_end}]")
    if not is_begun:
        print("[]")


class Tally:
    """What one image or video held."""

    def __init__(self) -> None:
        self.frames = 0
        self.totals: Counter[str] = Counter()
        self._most: Counter[str] = Counter()
        self._names_by_track: dict[int, Counter[str]] = defaultdict(Counter)
        self._is_tracked = False

    def add(self, result: Result) -> None:
        names = [detection.name for detection in result.detections]
        self.frames += result.frame is not None
        self.totals.update(names)
        self._most |= Counter(names)
        if result.tracks is not None:
            self._is_tracked = True
            for name, number in zip(names, result.tracks.tolist(), strict=True):
                if number > 0:
                    self._names_by_track[number][name] += 1

    def __str__(self) -> str:
        frames = count(self.frames, "frame")
        if not self.frames:
            return _list_counts(self.totals)
        if self._is_tracked:
            objects = Counter(names.most_common(1)[0][0] for names in self._names_by_track.values())
            return f"{_list_counts(objects)} tracked in {frames}"
        if not self.totals:
            return f"nothing in {frames}"
        means = [
            f"{_round(total / self.frames)} {name} (at most {self._most[name]})"
            for name, total in self.totals.most_common()
        ]
        return f"{', '.join(means)} per frame, over {frames}"


def summary(results: Iterable[Result]) -> None:
    tallies: dict[str, Tally] = defaultdict(Tally)
    try:
        for result in results:
            tallies[str(result.image)].add(result)
        if len(tallies) == 1 and result.frame is None and result.detections:
            _print_detections(result)
    finally:  # a stream that broke off has its figures too
        for name, tally in tallies.items():
            say(f"{name}: {tally}")
    if not any(tally.totals for tally in tallies.values()):
        say("No score reached the threshold. A lower --threshold shows the model's weaker guesses.", "dim")


def _print_detections(result: Result) -> None:
    rows = [[name, f"{score:.2f}", *(f"{value:.0f}" for value in box)] for name, score, box in result.detections]
    print_table(["Class", ">Score", ">x1", ">y1", ">x2", ">y2"], rows)


def _list_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{number} {name}" for name, number in counts.most_common()) or "nothing"


def _round(mean: float) -> str:
    return f"{mean:.1f}" if mean >= 0.1 else "under 0.1"


def timing(facts: Facts) -> None:
    say(f"{facts['backend']}, {count(facts['threads'], 'thread')}, batch of {facts['batch_size']}", "bold")
    print_table(
        ["Stage", ">Median ms"], [[key[:-3], f"{value:.2f}"] for key, value in facts.items() if key.endswith("_ms")]
    )
    say(f"{1000 * facts['batch_size'] / facts['total_ms']:.1f} images a second")
