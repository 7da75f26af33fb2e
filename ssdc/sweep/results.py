"""What a sweep has found. Each trial keeps its own record, and the table is made again from all of them."""

import csv
import io
import json
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from ssdc import files, runs
from ssdc.compare.trials import NUMBER, Trial, pareto_front, select_scored, swept_keys
from ssdc.config.schema import typed
from ssdc.diagnostics import SsdcError
from ssdc.outputs import Output
from ssdc.pictures.figure import figure, log_scale

RECORD, TABLE, PLOT = "trial.json", "results.csv", "results.png"
RECORD_MB = 1
FIGURES = ("map", "macs", "parameters", "anchors", "coverage", "epochs", "seconds")


def record(trial: Trial, sweep: Path) -> None:
    files.write(Path(trial.folder, RECORD), json.dumps(asdict(trial), indent=2))
    write_table(sweep)


def write_table(sweep: Path) -> None:
    with FileLock(sweep / ".results.lock"):
        Output(sweep, overwrite=True).write({TABLE: _table(read_all(sweep))})  # the sweep has claimed this name


def read(folder: Path) -> Trial | None:
    """A trial's record, with the paths of where it lies now."""
    path = folder / RECORD
    if not path.is_file():
        return None
    try:
        trial = replace(typed(Trial, files.read_json(path, RECORD_MB), ""), folder=str(folder))
    except SsdcError:
        trial = None
    if trial is None or not _is_sound(trial):
        remedy = "remove it, and the same command does that trial again"
        raise SsdcError("syntax", "this is not the record of a trial", path, help=remedy)
    if "model" in trial.figures:
        trial.figures["model"] = str(folder / runs.BEST)
    return trial


def read_all(sweep: Path) -> list[Trial]:
    return [trial for folder in sorted(sweep.iterdir()) if (trial := read(folder))]


def plot(trials: list[Trial], path: Path) -> None:
    """mAP against each swept key, and against MACs where those differ."""
    keys, trials = swept_keys(trials), select_scored(trials)
    front = pareto_front(trials)
    scores, panels = [trial.figures["map"] for trial in trials], max(1, len(keys) + bool(front))
    with figure(path, 4 * panels, 3.8, panels) as row:
        for axes, key in zip(row, keys, strict=False):
            values: list[Any] = [trial.swept.get(key, "") for trial in trials]
            if all(map(NUMBER.fullmatch, values)):
                values = [float(value) for value in values]
                if min(values) > 0 and max(values) >= 10 * min(values):
                    log_scale(axes, "x")
            axes.scatter(values, scores)
            axes.set(xlabel=key, ylabel="mAP")
            axes.tick_params(axis="x", labelrotation=30)
        if front:
            row[-1].scatter([trial.figures["macs"] / 1e9 for trial in trials], scores, color="0.7")
            costs = [trial.figures["macs"] / 1e9 for trial in front]
            row[-1].step(costs, [trial.figures["map"] for trial in front], "o-", where="post")
            row[-1].set(xlabel="GMACs", ylabel="mAP", title="Pareto front")


def _is_sound(trial: Trial) -> bool:
    """The table and the plot need each swept value, numbers for figures, and the cost that goes with a score."""
    stated = {name: value for name in FIGURES if (value := trial.figures.get(name)) is not None}
    are_numbers = all(isinstance(value, int | float) and abs(value) <= sys.float_info.max for value in stated.values())
    return are_numbers and None not in trial.swept.values() and ("macs" in stated or "map" not in stated)


def _table(trials: list[Trial]) -> str:
    keys = swept_keys(trials)
    figures = [name for name in FIGURES[1:] if any(name in trial.figures for trial in trials)]
    rows = [[*keys, "map", "status", "folder", *figures, "reason"]]
    for trial in trials:
        known = {"map": trial.figures.get("map"), **trial.figures, **asdict(trial)} | trial.swept
        rows.append(["" if known.get(column) is None else str(known[column]) for column in rows[0]])
    csv.writer(text := io.StringIO()).writerows([_inert(cell) for cell in row] for row in rows)
    return text.getvalue()


def _inert(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) and not NUMBER.fullmatch(cell) else cell
