"""Each command's result, as tables and lines for people."""

from __future__ import annotations

from collections import Counter
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from rich.columns import Columns

from ssdc.cli.terminal import out, print_table, say
from ssdc.config.schema import spell
from ssdc.diagnostics import count, listing

if TYPE_CHECKING:
    from collections.abc import Callable

    from ssdc.detect.job import Result
    from ssdc.export.job import Exported
    from ssdc.sweep.job import Sweep
    from ssdc.train.job import Run

Facts = dict[str, Any]
PROBLEMS_SHOWN = 200


def network(facts: Facts) -> None:
    height, width = facts["data_shape"]
    say(f"{facts['network']} at {height}x{width}, {count(facts['num_classes'], 'class')}", "bold")
    print_table(
        ["Tap", ">Map", ">Stride", "Sizes (px)", "Ratios", ">Cell", ">Anchors", ">Params", ">MACs"],
        [
            [
                level["tap"],
                f"{level['height']}x{level['width']}",
                _pair(level["stride"]),
                " ".join(f"{size * height:.0f}" for size in level["sizes"]),
                " ".join(map(_ratio, level["ratios"])),
                level["anchors_per_cell"],
                level["anchors"],
                _short(level["parameters"]),
                _short(level["macs"]),
            ]
            for level in facts["levels"]
        ],
    )
    cost = f"{_short(facts['parameters'])} parameters, {_short(facts['macs'])} MACs"
    say(f"In all, with the backbone: {facts['anchors']:,} anchors, {cost}")
    if facts["plan"]:
        say("\nFrom the data", "bold")
    for choice in facts["plan"]:
        say(f"  {choice['key']}={spell(choice['value'])}: {choice['reason']}")
    if "coverage" in facts:
        meaning = "are as large as a cell" if facts["anchor_free"] else "have an anchor at IoU 0.5 or more"
        say(f"\n{facts['coverage']:.1%} of the training boxes {meaning}", "bold")
        for heading, key in (("Class", "coverage_by_class"), ("Size", "coverage_by_size")):
            print_table(
                [heading, ">Boxes", ">Covered"],
                [[name, row["boxes"], f"{row['coverage']:.1%}"] for name, row in facts[key].items()],
            )
            say("")


def layers(facts: Facts) -> None:
    print_table(
        ["Layer", "Key", "Op", ">Shape", ">Stride", ">Field", "Head"],
        [
            [
                row["name"],
                row["key"] or "",
                row["op"],
                "x".join(map(str, row["shape"])),
                _pair(row["stride"]),
                _pair(row["receptive_field"]),
                "yes" if row["tapped"] else "",
            ]
            for row in facts["layers"]
        ],
    )
    say("Tap a layer by its name or key: network.taps.NAME.sizes=[0.1]")


def run(result: Run) -> None:
    score = "" if result.map is None else f" (mAP {result.map:.3f})"
    say(f"Best model{score}: {result.best}", "bold")


def evaluation(facts: Facts) -> None:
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
    say(f"mAP {facts['map']:.4f} ({facts['metric']}) on {count(facts['images'], 'image')}", "bold")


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


def data(facts: Facts) -> None:
    splits, sizes = facts["splits"], facts["box_sizes"]
    say(f"{facts['format']} labels, {count(len(facts['classes']), 'class')}", "bold")
    keys = ("name", "images", "background_images", "boxes", "dropped")
    print_table(
        ["Role", "Split", ">Images", ">Background", ">Boxes", ">Dropped"],
        [[role, *map(row.get, keys)] for role, row in splits.items()],
    )
    say("")
    print_table(
        ["Class", *(f">{role}" for role in splits)],
        [[name, *(row["classes"][name] for row in splits.values())] for name in facts["classes"]],
    )
    say(
        f"\nAt data_shape {_pair(sizes['data_shape'])}, the boxes' shorter sides run from "
        f"{sizes['smallest']:.0f} to {sizes['largest']:.0f} px (median {sizes['median']:.0f}).\n"
        f"The finest stride is {sizes['finest_stride']}."
    )
    say(f"\n{count(len(facts['problems']), 'problem')}", "bold")
    for problem in facts["problems"][:PROBLEMS_SHOWN]:
        say(f"{problem['file']}\n  {problem['problem']}; {problem['action']}")
    if facts["problems"][PROBLEMS_SHOWN:]:
        say("--json lists the rest")


def exported(result: Exported) -> None:
    if result.map_before is not None:
        say(f"mAP {result.map_before:.4f} in float, {result.map_after:.4f} in int8")
    if result.kept_in_float:
        say(f"Kept in float, to lose at most a point: {listing(result.kept_in_float, 8)}")
    for path in result.files:
        say(f"Wrote {path} ({_short(path.stat().st_size)}B)")


def timing(facts: Facts) -> None:
    say(f"{facts['backend']}, {count(facts['threads'], 'thread')}, batch of {facts['batch_size']}", "bold")
    print_table(
        ["Stage", ">Median ms"], [[key[:-3], f"{value:.2f}"] for key, value in facts.items() if key.endswith("_ms")]
    )
    say(f"{1000 * facts['batch_size'] / facts['total_ms']:.1f} images a second")


def sweep(result: Sweep, kept: bool) -> None:
    from ssdc.sweep import results

    keys, front = results.swept_keys(result.trials), results.pareto_front(result.trials)
    formats: dict[str, Callable[[Any], object]] = {
        "map": "{:.3f}".format,
        "macs": _short,
        "parameters": _short,
        "coverage": "{:.1%}".format,
        "anchors": int,
        "seconds": round,
    }
    shown = [name for name in formats if any(trial.figures.get(name) is not None for trial in result.trials)]
    headings = {"map": "mAP", "macs": "MACs", "parameters": "Params"}
    print_table(
        [*keys, *(f">{headings.get(name, name.title())}" for name in shown), "Status"],
        [
            [
                *(trial.shown(key) for key in keys),
                *("" if trial.figures.get(name) is None else formats[name](trial.figures[name]) for name in shown),
                "Pareto" if trial in front else trial.status,
            ]
            for trial in result.trials
        ],
    )
    if kept:
        say(f"Results: {result.folder / results.TABLE}")
    for best in results.select_scored(result.trials)[:1]:
        say(f"Plot: {result.folder / results.PLOT}")
        say(f"Best model (mAP {best.figures['map']:.3f}): {best.figures['model']}", "bold")
        say(f"To repeat it: {result.repeat(best)}")


def _pair(pair: list[int]) -> str:
    return str(pair[0]) if pair[0] == pair[1] else f"{pair[0]}x{pair[1]}"


def _ratio(ratio: float) -> str:
    simple = Fraction(ratio).limit_denominator(4)
    return str(simple) if abs(simple - ratio) < 1e-4 else f"{ratio:.2f}"


def _short(number: float) -> str:
    for prefix, scale in {"G": 1e9, "M": 1e6, "k": 1e3}.items():
        if round(number / scale, 3) >= 1:
            return f"{number / scale:.3g} {prefix}"
    return f"{number:.0f} "
